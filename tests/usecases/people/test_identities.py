from dataclasses import replace

import pytest

from oncegate.domain.access.grants import Grant
from oncegate.domain.access.roles import Role
from oncegate.domain.errors import Unauthenticated
from oncegate.domain.people.sso import Denial, RoleRule, SingleSignOn, user_name
from oncegate.domain.people.users import User
from oncegate.usecases.access import authentication
from oncegate.usecases.people import identities, users
from tests.support.id_tokens import ISSUER, id_token
from tests.support.refusals import refused
from tests.support.stage import HERE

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


def admit(stage, group, **claims):
    return stage.write(identities.admit, *arrival(group, **claims))


def stored(stage, name=NAME):
    return stage.read(lambda tx: tx.users.named(name))


def changes(stage):
    return [(event.before, event.after) for event in stage.events()]


def test_the_first_sign_in_makes_a_user_without_a_password(stage, clock):
    assert (admit(stage, "guests"), stored(stage)) == (Denial.NO_RULE, None)
    user = admit(stage, "sre")
    expected = User(user.id, "default", NAME, Role.ADMIN, None, frozenset(), clock.now)
    assert user == stored(stage) == expected
    facts = AS_SRE | {"issuer": ISSUER, "subject": "7"}
    assert stage.last_event() == ("user.create", "gate:sso", NAME, None, facts)
    assert admit(stage, "sre", sub="8").id != user.id


def test_later_sign_ins_keep_the_name_and_record_each_change_of_access(stage):
    first = admit(stage, "sre")
    assert admit(stage, "sre", preferred_username="eve") == first
    assert admit(stage, "staff") == stored(stage) == STAFF.given_to(first)
    assert admit(stage, "abroad").tenant == "other"
    assert changes(stage)[1:] == [(AS_SRE, AS_STAFF), (AS_STAFF, None)]
    assert changes(stage.abroad) == [(None, AS_SRE)]
    events = *stage.events()[1:], *stage.abroad.events()
    assert {(each.action, each.address) for each in events} == {("user.update", HERE.address)}


def test_a_person_whom_no_rule_matches_any_more_loses_access_and_sessions(stage):
    session = stage.session(admit(stage, "sre"))
    assert admit(stage, "guests") is Denial.NO_RULE
    without = stored(stage)
    assert (admit(stage, "guests"), stored(stage)) == (Denial.NO_RULE, without)
    assert changes(stage)[1:] == [(AS_SRE, AS_NO_ONE)]
    assert admit(stage, "sre").role is Role.ADMIN
    with refused(Unauthenticated):
        stage.read(authentication.admit_admin, session, HERE)


def test_disabling_beats_the_provider_even_during_the_sign_in(stage):
    def disable(tx, name):
        users.set_enabled(tx, stage.local_caller, name, False)

    admit(stage, "staff")
    outcome = stage.write_overtaken("users.lock", disable, identities.admit, *arrival("sre"))
    assert outcome is Denial.DISABLED
    assert (stored(stage).role, stored(stage).enabled) == (Role.OPERATOR, False)


def test_an_account_is_never_adopted_by_its_name(stage, clock):
    namesake = User("id-1", "default", NAME, Role.ADMIN, None, frozenset(), clock.now)
    stage.write(lambda tx: tx.users.add(namesake))
    assert (admit(stage, "staff"), stored(stage)) == (Denial.NAME_TAKEN, namesake)


def test_a_first_sign_in_that_another_overtakes_gets_the_same_user(stage):
    def sign_in(tx, *_):
        return identities.admit(tx, *arrival("sre"))

    user = stage.write_overtaken("users.named", sign_in, sign_in)
    assert not isinstance(user, Denial)
    assert user == stored(stage)


def test_new_settings_withdraw_the_access_that_they_might_not_give(stage):
    def roles_under(settings):
        identities.withdraw_outdated(stage.runtime.store, settings)
        return [stored(stage, person.name).role for person in people]

    admit(stage, "staff", sub="0")
    people = [
        admit(stage, group, sub=str(n)) for n, group in enumerate(["sre"] * 2 + ["staff"] * 3)
    ]
    assert roles_under(SETTINGS) == ["admin"] * 2 + ["operator"] * 3
    assert roles_under(replace(SETTINGS, rules=(SRE,))) == ["admin"] * 2 + ["viewer"] * 3
    assert roles_under(None) == ["viewer"] * 5


def test_access_is_withdrawn_in_batches_so_that_no_one_waits_long_for_the_lock(stage, monkeypatch):
    def write(body, *batch):
        sizes.append(len(batch))
        stage.write(body, *batch)

    sizes = []
    for subject in "abc":
        admit(stage, "sre", sub=subject)
    monkeypatch.setattr(identities, "BATCH", 2)
    monkeypatch.setattr(stage.runtime.store, "write", write)
    identities.withdraw_outdated(stage.runtime.store, None)
    assert sizes == [2, 1]


def test_withdrawing_spares_a_person_who_has_signed_in_under_the_new_settings_meanwhile(stage):
    def sign_in(tx, *_):
        identities.admit(tx, *arrival("sre"))

    admit(stage, "staff")
    [seen] = stage.read(lambda tx: tx.identities.outdated([], 10))
    stage.write_overtaken("identities.lock", sign_in, identities._withdraw_unchanged, seen)
    assert stored(stage).role is Role.ADMIN
