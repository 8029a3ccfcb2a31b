import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.people.hand_overs import HandOver
from tests.support.refusals import refused

CHALLENGE = "0f" * 32
ASKED = HandOver(CHALLENGE, 8033)
INCOMPLETE = "This address is incomplete; open the one that 'oncegate login' prints."
UNCONFIRMED = (
    "That is not the code of the command that opened this page. Check it, or "
    "open the address that your terminal shows."
)


@pytest.mark.parametrize("port", [1024, 65535])
def test_the_code_goes_to_an_unprivileged_port_on_loopback(port):
    asked = HandOver.read(CHALLENGE, str(port))
    assert (asked, asked.listener) == (HandOver(CHALLENGE, port), f"http://127.0.0.1:{port}")


@pytest.mark.parametrize("port", ["", "1023", "65536", "+8080", "８０８０", "8080@example.com"])
def test_any_other_port_is_refused(port):
    with refused(Invalid, INCOMPLETE):
        HandOver.read(CHALLENGE, port)


@pytest.mark.parametrize("challenge", ["", CHALLENGE[1:], f"{CHALLENGE}0", CHALLENGE.upper()])
def test_a_challenge_is_a_whole_digest(challenge):
    with refused(Invalid, INCOMPLETE):
        HandOver.read(challenge, "8080")


def test_a_command_and_a_gate_of_any_version_agree_on_the_confirmation():
    assert ASKED.confirmation == "BQO6-ZOIB-7AME"


@pytest.mark.parametrize("typed", ["BQO6-ZOIB-7AME", " bqo6 zoib 7ame\n", "8Q06Z0187AME"])
def test_case_spacing_and_digits_that_look_like_letters_are_forgiven(typed):
    ASKED.require_confirmed(typed)


def test_only_the_whole_confirmation_of_this_very_request_counts():
    others = HandOver("1f" * 32, ASKED.port), HandOver(CHALLENGE, ASKED.port + 1)
    for typed in "", "é", ASKED.confirmation[:-1], *(each.confirmation for each in others):
        with refused(Invalid, UNCONFIRMED):
            ASKED.require_confirmed(typed)
