import pytest

from oncegate.domain.access.grants import Grant, Role
from oncegate.domain.errors import Unauthenticated
from oncegate.domain.people.sso import Denial, RoleRule, SingleSignOn, user_name
from oncegate.domain.people.users import User
from oncegate.domain.values import replace
from oncegate.usecases.access import authentication
from oncegate.usecases.people import identities, users
from tests.support.driver import HERE, definition
from tests.support.id_tokens import ISSUER, id_token
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

SRE = RoleRule("groups", "sre", "default", Role.ADMIN, None, frozenset(), frozenset())
STAFF = replace(SRE, value="staff", role=Role.OPERATOR, grant=Grant.of([], ["billing"]))
ABROAD = replace(SRE, value="abroad", tenant="other")
SETTINGS = SingleSignOn(ISSUER, "gate", None, (SRE, STAFF, ABROAD), (), passwords=True)

NAME = user_name(id_token())
AS_SRE = {"role": "admin", "enabled": True, "permissions": []}
AS_STAFF = AS_SRE | {"role": "operator", "jobs": [], "groups": ["billing"]}
AS_NO_ONE = AS_STAFF | {"role": "viewer", "groups": []}


def arrival(group, **claims):
    return SETTINGS, id_token(groups=group, **claims), HERE


def admit(driver, group, **claims):
    return driver.write(identities.admit, *arrival(group, **claims))


def stored(driver, name=NAME):
    return driver.read(lambda tx: tx.users.named(name))


def changes(driver):
    return [(event.before, event.after) for event in driver.events()]


def test_the_first_sign_in_makes_a_user_without_a_password(driver, clock):
    assert (admit(driver, "guests"), stored(driver)) == (Denial.NO_RULE, None)
    user = admit(driver, "sre")
    expected = User(user.id, "default", NAME, Role.ADMIN, None, frozenset(), clock.now)
    assert user == stored(driver) == expected
    facts = AS_SRE | {"issuer": ISSUER, "subject": "7"}
    assert driver.last_event() == ("user.create", "gate:sso", NAME, None, facts)
    assert admit(driver, "sre", sub="8").id != user.id


def test_later_sign_ins_keep_the_name_and_record_each_change_of_access(driver):
    first = admit(driver, "sre")
    assert admit(driver, "sre", preferred_username="eve") == first
    assert admit(driver, "staff") == stored(driver) == STAFF.given_to(first)
    assert admit(driver, "abroad").tenant == "other"
    assert changes(driver)[1:] == [(AS_SRE, AS_STAFF), (AS_STAFF, None)]
    assert changes(driver.abroad) == [(None, AS_SRE)]
    events = *driver.events()[1:], *driver.abroad.events()
    assert {(each.action, each.address) for each in events} == {("user.update", HERE.address)}


def test_a_rule_follows_a_renamed_job_and_not_the_next_job_of_that_name(driver):
    driver.job("report")
    driver.apply(replace(definition("summary"), renamed_from="report"))
    driver.job("report")
    settings = replace(SETTINGS, rules=(replace(STAFF, grant=Grant.of(["report"], [])),))
    user = driver.write(identities.admit, settings, id_token(groups="staff"), HERE)
    assert user.grant == Grant.of(["summary"], [])


def test_a_person_whom_no_rule_matches_any_more_loses_access_and_sessions(driver):
    session = driver.session(admit(driver, "sre"))
    assert admit(driver, "guests") is Denial.NO_RULE
    without = stored(driver)
    assert (admit(driver, "guests"), stored(driver)) == (Denial.NO_RULE, without)
    assert changes(driver)[1:] == [(AS_SRE, AS_NO_ONE)]
    assert admit(driver, "sre").role is Role.ADMIN
    with refused(Unauthenticated):
        driver.read(authentication.admit_admin, session, HERE)


def test_disabling_beats_the_provider_even_during_the_sign_in(driver):
    def disable(tx, name):
        users.set_enabled(tx, driver.local_caller, name, False)

    admit(driver, "staff")
    outcome = driver.write_overtaken("users.lock", disable, identities.admit, *arrival("sre"))
    assert outcome is Denial.DISABLED
    assert (stored(driver).role, stored(driver).enabled) == (Role.OPERATOR, False)


def test_an_account_is_never_adopted_by_its_name(driver, clock):
    namesake = User("id-1", "default", NAME, Role.ADMIN, None, frozenset(), clock.now)
    driver.write(lambda tx: tx.users.add(namesake))
    assert (admit(driver, "staff"), stored(driver)) == (Denial.NAME_TAKEN, namesake)


def test_a_first_sign_in_that_another_overtakes_gets_the_same_user(driver):
    def sign_in(tx, *_):
        return identities.admit(tx, *arrival("sre"))

    user = driver.write_overtaken("users.named", sign_in, sign_in)
    assert not isinstance(user, Denial)
    assert user == stored(driver)


def test_new_settings_withdraw_the_access_that_they_might_not_give(driver):
    def roles_under(settings):
        identities.withdraw_outdated(driver.runtime.store, settings)
        return [stored(driver, person.name).role for person in people]

    admit(driver, "staff", sub="0")
    people = [
        admit(driver, group, sub=str(n)) for n, group in enumerate(["sre"] * 2 + ["staff"] * 3)
    ]
    assert roles_under(SETTINGS) == ["admin"] * 2 + ["operator"] * 3
    assert roles_under(replace(SETTINGS, rules=(SRE,))) == ["admin"] * 2 + ["viewer"] * 3
    assert roles_under(None) == ["viewer"] * 5


def test_access_is_withdrawn_in_batches_so_that_no_one_waits_long_for_the_lock(driver, monkeypatch):
    def write(body, *batch):
        sizes.append(len(batch))
        driver.write(body, *batch)

    sizes = []
    for subject in "abc":
        admit(driver, "sre", sub=subject)
    monkeypatch.setattr(identities, "BATCH", 2)
    monkeypatch.setattr(driver.runtime.store, "write", write)
    identities.withdraw_outdated(driver.runtime.store, None)
    assert sizes == [2, 1]


def test_withdrawing_spares_a_person_who_has_signed_in_under_the_new_settings_meanwhile(driver):
    def sign_in(tx, *_):
        identities.admit(tx, *arrival("sre"))

    admit(driver, "staff")
    [seen] = driver.read(lambda tx: tx.identities.outdated([], 10))
    driver.write_overtaken("identities.lock", sign_in, identities._withdraw_unchanged, seen)
    assert stored(driver).role is Role.ADMIN
