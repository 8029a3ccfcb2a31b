"""A second factor's codes, raced over two server processes."""

from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

import httpx2

from tests.support.authenticator import Authenticator, post_code, ticket_for
from tests.support.logins import new_admin
from tests.support.processes import serve
from tests.support.races import at_once


def test_a_code_and_a_recovery_code_each_sign_in_once(gate, home, http, clock):
    clock.now = datetime.now(UTC)
    new_admin(gate, http)
    app = Authenticator(http, clock)
    with serve(home) as one, serve(home) as two, ExitStack() as stack:
        browsers = [
            stack.enter_context(httpx2.Client(base_url=server.url, trust_env=False, timeout=60))
            for server in (one, two) * 2
        ]

        def race(read_code):
            tickets = [ticket_for(browser) for browser in browsers]
            clock.now = datetime.now(UTC)  # The servers keep the real time.
            code = read_code()
            tries = [
                partial(post_code, *each, code) for each in zip(browsers, tickets, strict=True)
            ]
            return sorted(answer.status_code for answer in at_once(*tries))

        assert race(lambda: app.code(ahead=1)) == [303, 401, 401, 401]
        for browser in browsers:
            browser.cookies.clear()
        assert race(lambda: app.recovery_codes[0]) == [303, 401, 401, 401]
