from datetime import timedelta

import pytest

from oncegate.domain.secret import Secret
from oncegate.usecases.people import tickets

pytestmark = pytest.mark.both_databases


def test_a_ticket_is_read_only_whole_for_its_purpose_and_until_it_expires(runtime, clock):
    def read(ticket, purpose="login", now=clock.now):
        return tickets.read(runtime.keyring, purpose, now, ticket)

    end = clock.now + timedelta(minutes=5)
    for content in "a", "ab", ["ada", 1], "abc":
        ticket = tickets.issue(runtime.keyring, "login", end, content)
        assert read(ticket, now=end - timedelta(milliseconds=1)) == content
    assert (read(ticket, now=end), read(ticket, "enrolment")) == (None, None)
    pepper, _, sealed = ticket.value.partition(".")
    for text in "", "é", f"{pepper}.", f"{pepper}.é", f"other.{sealed}", ticket.value[:-4]:
        assert read(Secret(text)) is None, text
