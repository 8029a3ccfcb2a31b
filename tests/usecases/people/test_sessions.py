from dataclasses import replace
from datetime import timedelta

import pytest

from oncegate.domain.access.roles import Role
from oncegate.domain.errors import NotFound, Unauthenticated
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.people.users import User
from oncegate.domain.secret import Secret
from oncegate.usecases.people import logins, sessions
from tests.support.refusals import refused
from tests.support.stage import HERE

pytestmark = pytest.mark.both_databases

IDLE = timedelta(minutes=10)


def admit(stage, secret, **policy):
    return stage.read(sessions.admit, secret, HERE, replace(stage.policy, **policy))


def listed(stage, caller, **policy):
    page = stage.read(sessions.page, caller, replace(stage.policy, **policy), EVERYTHING)
    return {session.digest for session in page.records}


@pytest.fixture
def ada(stage):
    return stage.user()


def test_a_session_ends_when_it_has_been_idle_for_too_long(stage, ada, clock):
    active, idle = stage.session(ada), stage.session(ada)
    assert admit(stage, active).caller.origin == HERE
    clock.advance("30s")
    due = [admit(stage, active, session_idle=each).should_record_activity for each in (None, IDLE)]
    assert due == [False, True]
    stage.write(sessions.record_activity, active.sha256)
    clock.advance("9m30s")
    caller = admit(stage, active, session_idle=IDLE).caller
    with refused(Unauthenticated):
        admit(stage, idle, session_idle=IDLE)
    assert listed(stage, caller, session_idle=IDLE) == {active.sha256}
    assert listed(stage, caller) == {active.sha256, idle.sha256}


def test_the_rules_for_passwords_bind_only_those_who_have_one(stage, ada, clock):
    sam = User("id-1", "default", "sso:sam", Role.VIEWER, None, frozenset(), clock.now)
    tia = stage.user("tia")
    factor = SecondFactor(tia.id, tia.tenant, clock.now, 0, frozenset())
    stage.write(lambda tx: (tx.users.add(sam), tx.second_factors.put(factor, Secret("shared"))))
    adas, tias, sams = secrets = [stage.session(user) for user in (ada, tia, sam)]
    must = [admit(stage, each, require_second_factor=True).must_enrol for each in secrets]
    assert (must, admit(stage, adas).must_enrol) == ([True, False, False], False)
    assert admit(stage, sams, passwords=False).caller.username == sam.name
    with refused(Unauthenticated):
        admit(stage, tias, passwords=False)


def test_a_session_that_ends_while_it_is_being_admitted_is_refused(stage, ada):
    def end(tx, _):
        tx.sessions.remove(secret.sha256)

    secret = stage.session(ada)
    with refused(Unauthenticated):
        stage.write_overtaken("users.get", end, sessions.admit, secret, HERE, stage.policy)


def test_a_person_whom_a_restore_took_away_is_no_user(stage):
    with refused(Unauthenticated):
        stage.read(sessions.user_of, replace(stage.admin(), username="gone"))


def test_a_person_ends_one_of_their_own_sessions_and_no_one_elses(stage, ada, clock):
    caller, bob = admit(stage, stage.session(ada)).caller, stage.admin("bob")
    other = stage.write(logins.open_session, ada, HERE).secret.sha256
    for wrong in bob.session.hex(), "0" * 64, "not an id":
        with refused(NotFound, "You have no such session; it may have ended."):
            stage.write(sessions.end, caller, wrong)
    stage.write(sessions.end, caller, other.hex())
    assert (listed(stage, caller), listed(stage, bob)) == ({caller.session}, {bob.session})
    facts = {"address": HERE.address, "startedAt": clock.now.isoformat()}
    assert stage.last_event() == ("user.end_session", "admin:ada", "ada", facts, None)


def test_a_person_ends_all_their_other_sessions(stage, ada):
    caller, other = (admit(stage, stage.session(ada)).caller for _ in range(2))
    stage.write(sessions.end_others, caller)
    assert stage.last_event() == ("user.end_other_sessions", "admin:ada", "ada", None, None)
    events = stage.events()
    stage.write(sessions.end_others, caller)
    for use_case, *details in [
        (sessions.page, stage.policy, EVERYTHING),
        (sessions.end, caller.session.hex()),
        (sessions.end_others,),
    ]:
        with refused(Unauthenticated):
            stage.write(use_case, other, *details)
    assert (listed(stage, caller), stage.events()) == ({caller.session}, events)
