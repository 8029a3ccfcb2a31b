"""How each kind of sender proves a request. Their own libraries do the signing."""

import base64
import hmac
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.hooks.hooks import format_secret
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.domain.hooks.providers.base import Post
from oncegate.domain.secret import Secret
from tests.support import senders
from tests.support.refusals import refused
from tests.support.senders import SIGNERS

NOW, BODY = datetime(2027, 1, 4, tzinfo=UTC), b'{"n": 1}'
SECRET, OTHER = (format_secret(letter * 32).value for letter in (b"a", b"b"))
TIMED = "gitlab", "stripe", "slack", "standard"


def proves(provider, headers, body=BODY, secret=SECRET, times=1):
    sent = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    return PROVIDERS[provider].proves(Post(sent * times, body), Secret(secret), NOW)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_request_is_proven_only_by_the_secret_in_headers_that_come_once(provider):
    right = SIGNERS[provider](SECRET, BODY, NOW)
    assert proves(provider, right)
    assert not proves(provider, right, secret=OTHER)
    assert not proves(provider, right, times=2)
    assert not proves(provider, {})
    assert not proves(provider, dict.fromkeys(right, "\xff"))
    assert proves(provider, right, b'{"n": 2}') is not PROVIDERS[provider].signs_body


@pytest.mark.parametrize("provider", TIMED)
def test_a_signed_time_is_within_five_minutes_of_ours(provider):
    times = [NOW + timedelta(seconds=offset) for offset in (-301, -300, 300, 301)]
    proven = [proves(provider, SIGNERS[provider](SECRET, BODY, time)) for time in times]
    assert proven == [False, True, True, False]


def test_the_example_in_githubs_manual_is_proven():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"x-hub-signature-256": signature}
    assert proves("github", headers, b"Hello, World!", "It's a Secret to Everybody")


def test_gitea_signs_the_payload_of_a_form_and_github_the_whole_form():
    form, headers = urlencode({"payload": BODY}).encode(), senders.github(SECRET, BODY)
    assert (proves("gitea", headers, form), proves("github", headers, form)) == (True, False)


def test_stripe_counts_only_signatures_of_its_first_scheme():
    [(name, value)] = senders.stripe(SECRET, BODY, NOW).items()
    assert not proves("stripe", {name: value.replace("v1=", "v0=")})


def test_stripes_first_time_counts_and_must_be_a_number_even_if_it_is_signed():
    [(name, value)] = senders.stripe(SECRET, BODY, NOW).items()
    assert not proves("stripe", {name: f"t=1=2,{value}"})
    for time, proven in (f"{NOW.timestamp():.0f}", True), ("now", False), ("", False):
        signature = hmac.digest(SECRET.encode(), f"{time}.".encode() + BODY, "sha256").hex()
        assert proves("stripe", {name: f"t={time},v1={signature}"}) is proven


def test_a_bearers_secret_follows_its_scheme_and_may_be_any_text():
    secret = "X marks the spot é"
    sent = secret.encode().decode("latin-1")
    schemes = "bearer ", "BEARER   ", "Bearer \t", "Basic ", ""
    proven = [proves("bearer", {"authorization": each + sent}, secret=secret) for each in schemes]
    assert proven == [True, True, False, False, False]


def test_standard_webhooks_need_an_id_under_either_name():
    assert proves("standard", senders.standard(SECRET, BODY, NOW, prefix="svix"))
    assert not proves("standard", senders.standard(SECRET, BODY, NOW, sender_id=""))


def test_a_standard_secret_is_base64_with_or_without_its_prefix_and_padding():
    for size in 30, 31, 32:
        text = base64.b64encode(b"k" * size).decode()
        headers = senders.standard(f"whsec_{text}", BODY, NOW)
        assert proves("standard", headers, secret=text.rstrip("="))
    with refused(Invalid, "This provider's secret is 'whsec_' followed by base64."):
        PROVIDERS["standard"].check_secret(Secret("whsec_abcd efgh ijkl mnop "))
