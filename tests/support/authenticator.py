"""An authenticator app, and the requests that a person makes with it."""

import pyotp

from tests.support.logins import PASSWORD, post_login
from tests.support.pages import Page

FACTOR = "/api/v1/admin/me/second-factor"


def post(client, path, **body):
    return client.post(path, json=body, headers={"X-CSRF-Token": client.cookies["oncegate_csrf"]})


def ticket_for(client, name="ada"):
    """Send the password, and return the ticket of the form that asks for a code."""
    return Page(post_login(client, name)).one(name="ticket")["value"]


def post_code(client, ticket, code):
    token = client.cookies["oncegate_csrf"]
    return client.post("/login", data={"csrf_token": token, "ticket": ticket, "code": code})


class Authenticator:
    """Enrols the person who is signed in, and waits until the app shows a fresh code."""

    def __init__(self, client, clock, **proof):
        self.clock = clock
        self.begun = post(client, FACTOR, password=PASSWORD, **proof).json()["data"]
        self._totp = pyotp.parse_uri(self.begun["uri"])
        confirmed = post(client, f"{FACTOR}/confirm", ticket=self.begun["ticket"], code=self.code())
        assert confirmed.status_code == 200, confirmed.text
        self.recovery_codes = confirmed.json()["data"]["recoveryCodes"]
        clock.advance("2m")

    def code(self, ahead=0):
        return self._totp.at(self.clock(), counter_offset=ahead)
