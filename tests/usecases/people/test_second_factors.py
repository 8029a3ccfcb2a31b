import asyncio
from functools import partial

import pyotp
import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.errors import (
    Conflict,
    Forbidden,
    Invalid,
    InvalidCredentials,
    NotFound,
    RateLimited,
    Unauthenticated,
)
from oncegate.domain.people.second_factors import SecondFactor, recovery_digests
from oncegate.domain.people.users import User
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.access import authentication
from oncegate.usecases.people import second_factors, sessions, users
from oncegate.usecases.people.codes import WrongCode
from oncegate.usecases.people.second_factors import Status
from tests.support.driver import HERE
from tests.support.logins import PASSWORD
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

NO_CODE, WRONG = Secret(""), Secret("wrong")


class Person:
    """Ada, signed in, with an authenticator app."""

    def __init__(self, driver):
        self.driver, self.verifier = driver, driver.runtime.verifier
        hashed = self.verifier.passwords.hash(Secret(PASSWORD))
        driver.write(users.create, driver.local_caller, "ada", Role.ADMIN, [], hashed)
        self.caller = self.another_session()

    def another_session(self):
        user = self.driver.read(lambda tx: tx.users.named("ada"))
        return self.admit(self.driver.session(user))

    def admit(self, secret):
        return self.driver.read(authentication.admit_admin, secret, HERE)

    def code(self, ahead=0):
        return Secret(self.app.at(self.driver.runtime.now(), counter_offset=ahead))

    def begin(self, code=NO_CODE, password=PASSWORD):
        return asyncio.run(second_factors.begin(self.verifier, self.caller, Secret(password), code))

    def resume(self, ticket, caller=None):
        ports = self.verifier.keyring, self.verifier.totp
        return self.driver.read(second_factors.resume, caller or self.caller, *ports, ticket)

    def confirm(self, begun, code=None):
        self.app = pyotp.parse_uri(begun.uri.value)
        details = self.verifier.totp, begun, code or self.code(), "Firefox"
        enrolled = self.driver.write(second_factors.confirm, self.caller, *details)
        self.caller, self.recovery_codes = (
            self.admit(enrolled.login.secret),
            enrolled.recovery_codes,
        )

    def remove(self, code, password=PASSWORD, **policy):
        details = replace(self.driver.policy, **policy), Secret(password), code, "Firefox"
        login = asyncio.run(second_factors.remove(self.verifier, self.caller, *details))
        self.caller = self.admit(login.secret)

    def spends(self, code):
        try:
            return bool(self.begin(code))
        except WrongCode:
            return False

    @property
    def factor(self):
        return self.driver.read(second_factors.status, self.caller).factor

    @property
    def browser(self):
        session = self.driver.read(lambda tx: tx.sessions.get(self.caller.session))
        return session.address, session.user_agent


@pytest.fixture
def newcomer(driver):
    return Person(driver)


@pytest.fixture
def ada(newcomer, clock):
    newcomer.confirm(newcomer.begin())
    clock.advance("2m")
    return newcomer


def require_ended(driver, *callers):
    for caller in callers:
        with refused(Unauthenticated):
            driver.read(second_factors.status, caller)


def test_enrolling_takes_the_password_and_a_code_and_ends_every_session(driver, newcomer, clock):
    with refused(InvalidCredentials, "The current password is wrong."):
        newcomer.begin(password="not the password")
    begun, before = newcomer.begin(), [newcomer.caller, newcomer.another_session()]
    app = pyotp.parse_uri(begun.uri.value)
    assert (app.secret, app.name) == (begun.secret.value, "ada")
    with refused(
        WrongCode, "The code is wrong. Check that the clock of the device with the app is right."
    ):
        newcomer.confirm(begun, WRONG)
    assert driver.read(second_factors.status, newcomer.caller) == Status(None, available=True)
    newcomer.confirm(begun)
    require_ended(driver, *before)
    user = driver.read(sessions.user_of, newcomer.caller)
    step, digests = app.timecode(clock.now), recovery_digests(newcomer.recovery_codes)
    assert newcomer.factor == SecondFactor(user.id, "default", clock.now, step, digests)
    event = driver.events()[-2]
    assert (event.action, event.actor, event.target) == (
        "user.enrol_second_factor",
        "admin:ada",
        "ada",
    )
    assert (user.generation, newcomer.browser) == (1, (HERE.address, "Firefox"))
    assert not newcomer.spends(newcomer.code())


def test_an_enrolment_belongs_to_its_session_for_fifteen_minutes(driver, newcomer, clock):
    begun, expired = newcomer.begin(), "That set-up has expired; start again."
    clock.advance("14m59s")
    assert newcomer.resume(begun.ticket) == begun
    with refused(Conflict, expired):
        newcomer.resume(begun.ticket, other := newcomer.another_session())
    clock.advance("1s")
    with refused(Conflict, expired):
        newcomer.resume(begun.ticket)
    driver.write(sessions.end_others, other)
    with refused(Unauthenticated):
        newcomer.resume(begun.ticket)


def test_a_session_that_ends_while_it_waits_for_the_user_enrols_nothing(driver, newcomer, clock):
    def disable(tx, name):
        users.set_enabled(tx, driver.local_caller, name, False)

    begun = newcomer.begin()
    code = Secret(pyotp.TOTP(begun.secret.value).at(clock.now))
    details = newcomer.caller, newcomer.verifier.totp, begun, code
    with refused(Unauthenticated):
        driver.write_overtaken("users.lock", disable, second_factors.confirm, *details)


def test_a_code_works_once_and_only_near_its_time(ada):
    assert [ada.spends(ada.code(ahead)) for ahead in (-2, 2, -1, -1)] == [False, False, True, False]
    assert [ada.spends(ada.code(ahead)) for ahead in (1, 0, 1)] == [True, False, False]


def test_a_recovery_code_works_once_and_is_audited_like_a_wrong_code(driver, ada):
    assert ada.spends(ada.recovery_codes[0])
    left = {"recoveryCodes": 9}
    assert driver.last_event() == ("user.use_recovery_code", "admin:ada", "ada", None, left)
    assert not ada.spends(ada.recovery_codes[0])
    assert driver.last_event() == ("user.wrong_code", "admin:ada", "ada", None, {"inARow": 1})


def test_five_wrong_codes_pause_even_the_right_ones(ada, clock):
    assert not any(ada.spends(WRONG) for _ in range(5))
    for right in ada.code(), ada.recovery_codes[0]:
        with pytest.raises(RateLimited):
            ada.spends(right)
    clock.advance("30s")
    assert ada.spends(ada.recovery_codes[0])


def test_a_new_factor_ends_the_codes_of_the_old_one(ada, clock):
    old = ada.code(1), ada.recovery_codes[0]
    ada.confirm(ada.begin(ada.code()))
    assert [ada.spends(code) for code in (*old, ada.code(1))] == [False, False, True]


def test_removing_takes_the_password_and_a_code_and_ends_every_session(driver, ada):
    before = ada.caller, ada.another_session()
    with refused(Conflict, "This gate requires a second factor."):
        ada.remove(ada.code(), require_second_factor=True)
    with refused(InvalidCredentials, "The current password is wrong."):
        ada.remove(ada.code(), "not the password")
    with refused(WrongCode):
        ada.remove(WRONG)
    assert ada.factor.wrong_codes == 1
    ada.remove(ada.code())
    require_ended(driver, *before)
    assert (ada.factor, ada.browser) == (None, (HERE.address, "Firefox"))
    assert driver.events()[-2].action == "user.remove_second_factor"
    with refused(Conflict, "You have no second factor."):
        ada.remove(ada.code(1))


def test_only_the_command_line_of_the_same_tenant_resets_a_factor(driver, ada):
    reset = partial(driver.write, second_factors.reset)
    with refused(Forbidden, "You are not allowed to do that."):
        reset(ada.caller, "ada")
    for caller, name in (driver.abroad.local_caller, "ada"), (driver.local_caller, "nobody"):
        with refused(NotFound, f"There is no user {name!r}."):
            reset(caller, name)
    with refused(Invalid, "A user's name must be 1 to 100 printable characters."):
        reset(driver.local_caller, "\0")
    user = reset(driver.local_caller, " ADA ")
    assert driver.last_event() == ("user.reset_second_factor", "olive", "ada", None, None)
    require_ended(driver, ada.caller)
    ada.caller = ada.another_session()
    assert (reset(driver.local_caller, "ada"), ada.factor) == (user, None)


def test_a_person_from_single_sign_on_is_offered_no_factor(driver, clock):
    sam = User("id-1", "default", "sso:sam", Role.VIEWER, None, frozenset(), clock.now)
    driver.write(lambda tx: tx.users.add(sam))
    caller = driver.read(authentication.admit_admin, driver.session(sam), HERE)
    assert driver.read(second_factors.status, caller) == Status(None, available=False)
