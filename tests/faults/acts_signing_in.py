"""The acts of second factors and sessions, for the fault sweep."""

import asyncio

import pyotp

from oncegate.adapters.limiter.memory import MemoryLimiter
from oncegate.domain.access.grants import Role
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.people.hand_overs import HandOver, challenge_of
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.access import authentication
from oncegate.usecases.people import hand_overs, logins, second_factors, sessions, users
from tests.support.driver import HERE
from tests.support.logins import PASSWORD


class Enrolled:
    """A person who has a second factor, two sessions, and a sign-in that waits for its code."""

    def __init__(self, world, password_hash):
        self.world, self.runtime, self.password = world, world.runtime, Secret(PASSWORD)
        user = world.write(users.create, world.local_caller, "tia", Role.ADMIN, [], password_hash)
        self.caller = self.admit(world.session(user))
        self.enrolment = self.run(second_factors.begin, self.caller, self.password, Secret(""))
        enrolled = self.confirm(self.enrolment, self.code(0))
        self.cookie, self.caller = enrolled.login.secret, self.admit(enrolled.login.secret)
        self.other = world.session(world.read(sessions.user_of, self.caller))
        self.next_enrolment = self.begin(enrolled.recovery_codes[0])
        self.recovery_code = enrolled.recovery_codes[1]
        self.ticket = self.run(logins.admin, "tia", self.password, HERE).ticket

    def admit(self, cookie):
        return self.world.read(authentication.admit_admin, cookie, HERE)

    def run(self, use_case, *details):
        verifier = replace(self.runtime.verifier, throttle=MemoryLimiter(10))
        return asyncio.run(use_case(verifier, *details))

    def code(self, ahead=1, enrolment=None):
        app = pyotp.TOTP((enrolment or self.enrolment).secret.value)
        return Secret(app.at(self.runtime.now(), counter_offset=ahead))

    def begin(self, code):
        return self.run(second_factors.begin, self.caller, self.password, code)

    def confirm(self, begun, code):
        totp, keyring = self.runtime.verifier.totp, self.runtime.keyring
        begun = self.world.read(second_factors.resume, self.caller, keyring, totp, begun.ticket)
        return self.world.write(second_factors.confirm, self.caller, totp, begun, code)

    def hand_over(self):
        asked = HandOver(challenge_of(verifier := Secret("verifier")), 50000)
        confirmed = self.runtime.keyring, asked, asked.confirmation
        code = self.world.read(hand_overs.confirm, self.caller, *confirmed)
        return self.run(hand_overs.redeem, code, verifier, HERE, None)

    def answer(self, code):
        return self.run(logins.answer_challenge, self.ticket, code, HERE)


READS = {
    "admit a session": lambda w: w.read(
        sessions.admit, w.cookie, HERE, replace(w.policy, require_second_factor=True)
    ),
    "list sessions": lambda w: w.read(sessions.page, w.ada, w.policy, EVERYTHING),
    "show a second factor": lambda w: w.read(second_factors.status, w.tia.caller),
    "be asked for a code": lambda w: w.tia.run(logins.admin, "tia", w.tia.password, HERE),
}
WRITES = {
    "record activity": lambda w: w.write(sessions.record_activity, w.ada.session),
    "end a session": lambda w: w.write(sessions.end, w.tia.caller, w.tia.other.sha256.hex()),
    "end the other sessions": lambda w: w.write(sessions.end_others, w.tia.caller),
    "answer with a code": lambda w: w.tia.answer(w.tia.code()),
    "answer with a recovery code": lambda w: w.tia.answer(w.tia.recovery_code),
    "replace a second factor": lambda w: w.tia.confirm(
        w.tia.next_enrolment, w.tia.code(0, w.tia.next_enrolment)
    ),
    "remove a second factor": lambda w: w.tia.run(
        second_factors.remove, w.tia.caller, w.policy, w.tia.password, w.tia.code()
    ),
    "hand a sign-in over to a command": lambda w: w.tia.hand_over(),
    "reset a second factor": lambda w: w.write(second_factors.reset, w.local_caller, "tia"),
}
UNKEYED = {
    "begin to enrol": lambda w: w.tia.begin(w.tia.code()),
}
"""Sent again, a code would count as a wrong one."""
