from datetime import UTC, datetime

import pytest

from oncegate.domain.access.id_tokens import (
    IdToken,
    IdTokenRefused,
    is_safe_url,
    issuer_url,
    provider_error,
)
from oncegate.domain.errors import Invalid, InvalidToken
from oncegate.domain.secret import Secret, base64url
from tests.support.id_tokens import AUDIENCE, ISSUER, id_token, reason, token_text
from tests.support.refusals import refused

NOW = 1_800_000_000


def test_a_token_is_read_whatever_padding_its_claims_lack():
    for subject in "a", "ab", "abc", "a" * 1024:
        token = IdToken.read(text := token_text(sub=subject))
        assert (token.text, token.issuer, token.subject) == (text, ISSUER, subject)


def test_a_token_has_at_most_32_kib():
    room = 32 * 1024 - len(token_text("").value)
    assert reason(IdToken.read, token_text("k" * room)) is None
    assert reason(IdToken.read, token_text("k" * (room + 1))) == "malformed"


def test_a_token_needs_three_parts_and_a_printable_issuer_and_subject():
    payloads = b"[]", b"{", b"\xff", b"[" * 20_000
    texts = [Secret(""), token_text(""), *(Secret(f"e30.{base64url(p)}.k") for p in payloads)]
    for wrong in None, 7, "", "\0", "a" * 1025:
        texts += token_text(iss=wrong), token_text(sub=wrong)
    assert {reason(IdToken.read, text) for text in texts} == {"malformed"}


def test_the_caller_is_not_told_why_a_token_is_refused():
    with pytest.raises(InvalidToken) as caught:
        IdToken.read(Secret(""))
    assert str(caught.value) == InvalidToken.detail


@pytest.mark.parametrize(
    ("claims", "fault"),
    [
        ({"aud": [AUDIENCE]}, None),
        ({"aud": [AUDIENCE, "another"]}, "audience"),
        ({"aud": f"{AUDIENCE}/"}, "audience"),
        ({"aud": None}, "audience"),
        ({"exp": NOW - 29.5}, None),
        ({"exp": NOW - 30}, "expired"),
        ({"exp": float("nan")}, "expired"),
        ({"exp": float("inf")}, "expired"),
        ({"exp": None}, "no_exp"),
        ({"exp": "never"}, "no_exp"),
        ({"nbf": NOW + 30, "iat": NOW + 30}, None),
        ({"nbf": NOW + 31}, "early"),
        ({"iat": NOW + 31}, "early"),
        ({"nbf": float("nan")}, "early"),
        ({"nbf": True}, "no_nbf"),
    ],
    ids=str,
)
def test_a_token_is_for_this_audience_alone_and_for_now_give_or_take_30_seconds(claims, fault):
    now = datetime.fromtimestamp(NOW, UTC)
    assert reason(id_token(**claims).require_valid, AUDIENCE, now) == fault


@pytest.mark.parametrize(
    ("claims", "fault"),
    [
        ({}, None),
        ({"azp": AUDIENCE}, None),
        ({"azp": "another"}, "audience"),
        ({"aud": [AUDIENCE, "another"]}, "audience"),
        ({"aud": [AUDIENCE, "another"], "azp": AUDIENCE}, None),
        ({"aud": [AUDIENCE, "another"], "azp": AUDIENCE, "exp": NOW - 30}, "expired"),
        ({"aud": ["another"], "azp": AUDIENCE}, "audience"),
        ({"aud": f"{AUDIENCE}.example.org", "azp": AUDIENCE}, "audience"),
    ],
    ids=str,
)
def test_a_sign_in_may_have_other_audiences_only_if_it_was_issued_to_this_client(claims, fault):
    now = datetime.fromtimestamp(NOW, UTC)
    assert reason(id_token(**claims).require_issued_to, AUDIENCE, now) == fault


def test_the_log_is_told_why_a_token_is_refused_and_whose_it_is():
    token = id_token(aud="another")
    with pytest.raises(IdTokenRefused) as caught, token.named_in_refusals():
        token.require_valid(AUDIENCE, datetime.fromtimestamp(NOW, UTC))
    assert caught.value.facts == {"refused": "audience", "issuer": ISSUER, "subject": "7"}


def test_of_a_providers_error_only_a_code_is_logged():
    assert provider_error("access_denied").reason == "provider:access_denied"
    for other in None, 7, "", "wrong secret hunter2", "a" * 41:
        assert provider_error(other).reason == "provider:unknown"


def test_a_claim_is_read_as_text():
    token = id_token(one="a", id=74, flag=True, many=["a", 1, None, 1.5, ["b"]], table={"a": "b"})
    read = [token.values(name) for name in ("one", "id", "flag", "many", "table", "absent")]
    assert read == [{"a"}, {"74"}, {"true"}, {"a", "1"}, set(), set()]


def test_dots_lead_into_objects_and_may_be_part_of_a_name():
    token = id_token(**{"k8s": {"io": "a"}, "k8s.io": {"pod": {"name": "web"}}, "text": "name"})
    assert token.values("k8s.io.pod.name") == {"web"}
    for absent in "k8s.io", "k8s.io.pod.id", "k8s/io", "text.name":
        assert token.values(absent) == set()


def test_keys_and_codes_travel_over_tls_or_on_loopback():
    for url in "https://id.example.com", "https://id.example.com:8443/a?b=c":
        assert is_safe_url(url, loopback_too=False), url
    for url in "http://localhost:8080", "http://127.0.0.2/a", "http://[::1]":
        assert (is_safe_url(url), is_safe_url(url, loopback_too=False)) == (True, False), url
    for url in [
        "http://id.example.com",
        "http://192.0.2.7",
        "http://localhost.example.com",
        "https://me@id.example.com",
        "https://id.example.com#a",
        "https://id.example.com:port",
        "https://:443",
        "https://íd.example.com",
        "https://id.example.com/a b",
        "https://id.example.com/\0",
        "ftp://localhost",
    ]:
        assert not is_safe_url(url), url


def test_an_issuer_is_kept_letter_for_letter_and_has_no_query():
    assert issuer_url(" https://ID.example.com/\n") == "https://ID.example.com/"
    for wrong in "http://id.example.com", "https://id.example.com?a=b":
        with refused(
            Invalid,
            "An issuer must be a URL such as https://id.example.com, with no user, query or "
            "fragment. Plain HTTP is accepted only on loopback.",
        ):
            issuer_url(wrong)
