from datetime import timedelta

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.errors import NotFound, Unauthenticated
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.people.users import User
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.people import logins, sessions
from tests.support.driver import HERE
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

IDLE = timedelta(minutes=10)


def admit(driver, secret, **policy):
    return driver.read(sessions.admit, secret, HERE, replace(driver.policy, **policy))


def listed(driver, caller, **policy):
    page = driver.read(sessions.page, caller, replace(driver.policy, **policy), EVERYTHING)
    return {session.digest for session in page.records}


@pytest.fixture
def ada(driver):
    return driver.user()


def test_a_session_ends_when_it_has_been_idle_for_too_long(driver, ada, clock):
    active, idle = driver.session(ada), driver.session(ada)
    assert admit(driver, active).caller.origin == HERE
    clock.advance("30s")
    due = [admit(driver, active, session_idle=each).should_record_activity for each in (None, IDLE)]
    assert due == [False, True]
    driver.write(sessions.record_activity, active.sha256)
    clock.advance("9m30s")
    caller = admit(driver, active, session_idle=IDLE).caller
    with refused(Unauthenticated):
        admit(driver, idle, session_idle=IDLE)
    assert listed(driver, caller, session_idle=IDLE) == {active.sha256}
    assert listed(driver, caller) == {active.sha256, idle.sha256}


def test_the_rules_for_passwords_bind_only_those_who_have_one(driver, ada, clock):
    sam = User("id-1", "default", "sso:sam", Role.VIEWER, None, frozenset(), clock.now)
    tia = driver.user("tia")
    factor = SecondFactor(tia.id, tia.tenant, clock.now, 0, frozenset())
    driver.write(lambda tx: (tx.users.add(sam), tx.second_factors.put(factor, Secret("shared"))))
    adas, tias, sams = secrets = [driver.session(user) for user in (ada, tia, sam)]
    must = [admit(driver, each, require_second_factor=True).must_enrol for each in secrets]
    assert (must, admit(driver, adas).must_enrol) == ([True, False, False], False)
    assert admit(driver, sams, passwords=False).caller.username == sam.name
    with refused(Unauthenticated):
        admit(driver, tias, passwords=False)


def test_a_session_that_ends_while_it_is_being_admitted_is_refused(driver, ada):
    def end(tx, _):
        tx.sessions.remove(secret.sha256)

    secret = driver.session(ada)
    with refused(Unauthenticated):
        driver.write_overtaken("users.get", end, sessions.admit, secret, HERE, driver.policy)


def test_a_person_whom_a_restore_took_away_is_no_user(driver):
    with refused(Unauthenticated):
        driver.read(sessions.user_of, replace(driver.admin(), username="gone"))


def test_a_person_ends_one_of_their_own_sessions_and_no_one_elses(driver, ada, clock):
    caller, bob = admit(driver, driver.session(ada)).caller, driver.admin("bob")
    other = driver.write(logins.open_session, ada, HERE).secret.sha256
    for wrong in bob.session.hex(), "0" * 64, "not an id":
        with refused(NotFound, "You have no such session; it may have ended."):
            driver.write(sessions.end, caller, wrong)
    driver.write(sessions.end, caller, other.hex())
    assert (listed(driver, caller), listed(driver, bob)) == ({caller.session}, {bob.session})
    facts = {"address": HERE.address, "startedAt": clock.now.isoformat()}
    assert driver.last_event() == ("user.end_session", "admin:ada", "ada", facts, None)


def test_a_person_ends_all_their_other_sessions(driver, ada):
    caller, other = (admit(driver, driver.session(ada)).caller for _ in range(2))
    driver.write(sessions.end_others, caller)
    assert driver.last_event() == ("user.end_other_sessions", "admin:ada", "ada", None, None)
    events = driver.events()
    driver.write(sessions.end_others, caller)
    for use_case, *details in [
        (sessions.page, driver.policy, EVERYTHING),
        (sessions.end, caller.session.hex()),
        (sessions.end_others,),
    ]:
        with refused(Unauthenticated):
            driver.write(use_case, other, *details)
    assert (listed(driver, caller), driver.events()) == ({caller.session}, events)
