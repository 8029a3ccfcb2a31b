"""The step between a right password and a session, for a person with a second factor."""

import asyncio
import secrets
from datetime import timedelta

import pyotp
import pytest

from oncegate.domain.errors import Unauthenticated
from oncegate.domain.people.second_factors import SecondFactor, new_recovery_codes, recovery_digests
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.access import authentication
from oncegate.usecases.people import logins
from oncegate.usecases.people.codes import WrongCode
from oncegate.usecases.people.logins import ChallengeExpired
from tests.support.driver import HERE
from tests.support.logins import PASSWORD
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases


class Ada:
    def __init__(self, driver, clock):
        self.verifier = replace(driver.runtime.verifier, offload=asyncio.to_thread)
        self.user = driver.read(lambda tx: tx.users.named("ada"))
        self.recovery_codes, secret = (
            new_recovery_codes(secrets.token_bytes),
            self.verifier.totp.new_secret(),
        )
        self.code = lambda: Secret(pyotp.TOTP(secret.value).at(clock.now))
        digests = recovery_digests(self.recovery_codes)
        factor = SecondFactor(self.user.id, self.user.tenant, clock.now, 0, digests)
        driver.write(lambda tx: tx.second_factors.put(factor, secret))

    def challenge(self):
        return asyncio.run(logins.admin(self.verifier, "ADA", Secret(PASSWORD), HERE))

    def answer(self, challenge, code=None, *browser):
        answer = challenge.ticket, code or self.code(), HERE, *browser
        return asyncio.run(logins.answer_challenge(self.verifier, *answer))


@pytest.fixture
def ada(driver, gate, clock):
    gate.users.create("ada", role="admin", password=PASSWORD)
    return Ada(driver, clock)


def test_only_the_right_code_opens_a_session_in_place_of_the_browsers_old_one(driver, ada):
    old, challenge = driver.session(ada.user), ada.challenge()
    assert challenge.username == "ada"
    with refused(WrongCode):
        ada.answer(challenge, Secret("wrong"))
    event = driver.events()[-1]
    assert (event.action, event.address) == ("user.wrong_code", HERE.address)
    login = ada.answer(challenge, None, old, "Firefox")
    session = driver.read(lambda tx: tx.sessions.get(login.secret.sha256))
    assert (session.user_id, session.user_agent) == (ada.user.id, "Firefox")
    for dead in old, challenge.ticket:
        with refused(Unauthenticated):
            driver.read(authentication.admit_admin, dead, HERE)


def test_a_challenge_works_once_and_for_five_minutes(ada, clock):
    for first, second in (None, ada.recovery_codes[0]), ada.recovery_codes[1:3]:
        challenge = ada.challenge()
        clock.advance(timedelta(minutes=5, seconds=-1))
        assert ada.answer(challenge, first).username == "ada"
        with refused(ChallengeExpired):
            ada.answer(challenge, second)
    challenge = ada.challenge()
    clock.advance("5m")
    with refused(ChallengeExpired):
        ada.answer(challenge)


def test_a_challenge_ends_with_the_password_or_the_factor(driver, gate, ada):
    for end in (
        lambda: gate.users.set_password("ada", PASSWORD),
        lambda: driver.write(lambda tx: tx.second_factors.remove(ada.user.id)),
    ):
        challenge = ada.challenge()
        end()
        with refused(ChallengeExpired):
            ada.answer(challenge)


def test_a_challenge_of_a_user_whom_a_restore_took_away_is_over(driver, runtime, ada):
    challenge = driver.read(logins._challenge, runtime.keyring, replace(ada.user, name="gone"))
    with refused(ChallengeExpired):
        ada.answer(challenge)
