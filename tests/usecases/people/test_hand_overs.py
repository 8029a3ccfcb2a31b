import asyncio
from functools import partial

import pytest

from oncegate.domain.errors import Invalid, InvalidCredentials, Unauthenticated
from oncegate.domain.people.hand_overs import HandOver, challenge_of
from oncegate.domain.people.sessions import LIFETIME
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.ports.limiter import Quota
from oncegate.usecases.access import authentication
from oncegate.usecases.people import hand_overs, logins, users
from tests.support.driver import HERE
from tests.support.quotas import WatchedLimiter
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

VERIFIER = Secret("what only the command knows")
ASKED = HandOver(challenge_of(VERIFIER), 8080)


def confirm(driver, caller, typed=ASKED.confirmation):
    return driver.read(hand_overs.confirm, caller, driver.runtime.keyring, ASKED, typed)


def redeem(ports, code, verifier=VERIFIER):
    return asyncio.run(hand_overs.redeem(ports, code, verifier, HERE, "oncegate/1"))


@pytest.fixture
def ada(driver):
    return driver.admin()


@pytest.fixture
def ports(runtime):
    return replace(runtime.verifier, throttle=WatchedLimiter())


def test_the_command_gets_a_session_of_its_own_that_ends_with_the_browsers(
    driver, ports, ada, clock
):
    end = clock.now + LIFETIME
    clock.advance("1h")
    login = redeem(ports, confirm(driver, ada))
    caller = driver.read(authentication.admit_admin, login.secret, HERE)
    assert (caller.username, login.expires_at) == ("ada", end)
    assert caller.session != ada.session
    session = driver.read(lambda tx: tx.sessions.get(caller.session))
    assert (session.expires_at, session.idle_since) == (end, clock.now)
    assert (session.address, session.user_agent) == (HERE.address, "oncegate/1")
    assert ports.throttle.quotas == [Quota("hand-overs:ada", 10, 300)]


def test_a_code_is_given_only_to_one_who_is_signed_in_and_types_the_confirmation(driver, ada):
    with pytest.raises(Invalid, match="not the code of the command"):
        confirm(driver, ada, "AAAA-AAAA-AAAA")
    with refused(Unauthenticated):
        confirm(driver, driver.former_admin())


def test_a_wrong_code_or_verifier_costs_the_person_nothing(driver, ports, ada):
    code = confirm(driver, ada)
    for wrong in (code, Secret("a guess")), (Secret("a guess"), VERIFIER):
        with refused(InvalidCredentials):
            redeem(ports, *wrong)
    assert ports.throttle.quotas == []
    assert redeem(ports, code).username == "ada"


def test_a_code_counts_once(driver, ports, ada, clock):
    redeem(ports, code := confirm(driver, ada))
    clock.advance("59s")
    driver.write(lambda tx: tx.spent_states.purge(10))
    with refused(InvalidCredentials):
        redeem(ports, code)


def test_racing_commands_get_one_session(driver, ports, ada):
    outcomes = at_once(*[partial(redeem, ports, confirm(driver, ada))] * 2)
    assert set(map(type, outcomes)) == {logins.Login, InvalidCredentials}


def test_a_code_counts_for_a_minute(driver, ports, ada, clock):
    late = confirm(driver, ada)
    clock.advance("1s")
    in_time = confirm(driver, ada)
    clock.advance("59s")
    with refused(InvalidCredentials):
        redeem(ports, late)
    assert redeem(ports, in_time).username == "ada"


@pytest.mark.parametrize("ending", ["logout", "new password", "expiry"])
def test_a_code_ends_with_the_session_that_confirmed_it(driver, ports, ada, clock, ending):
    clock.advance("7h59m59s")
    code = confirm(driver, ada)
    if ending == "logout":
        driver.write(logins.logout, ada)
    elif ending == "new password":
        driver.write(users.set_password, driver.local_caller, "ada", "another hash")
    else:
        clock.advance("1s")
    with refused(InvalidCredentials):
        redeem(ports, code)
