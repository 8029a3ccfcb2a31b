import re
from base64 import urlsafe_b64decode
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from oncegate.domain.access.grants import Grant
from oncegate.domain.access.tokens import (
    Limits,
    Terms,
    Token,
    checked_metadata,
    format_token,
    key_id_of,
    start_of_key_id,
)
from oncegate.domain.errors import Invalid
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import replace
from tests.support.refusals import refused

_, TOKEN = format_token(bytes(48))


@given(st.binary(min_size=48, max_size=48))
@example(b"\xff" * 48)  # all underscores
@example(b"\xfb" * 48)  # begins with a hyphen
def test_a_token_carries_all_its_randomness_and_gives_back_its_key_id(entropy):
    key_id, secret = format_token(entropy)
    parts = re.fullmatch(r"fja_([\w-]{22})_([\w-]{43})", secret.value).groups()
    assert b"".join(urlsafe_b64decode(part + "==") for part in parts) == entropy
    assert key_id_of(secret) == key_id == parts[0]


@pytest.mark.parametrize(
    "text",
    ["", f"{TOKEN.value}\n", f" {TOKEN.value}", TOKEN.value[:-1], TOKEN.value[:-1] + "\xe9"],
)
def test_a_malformed_token_has_no_key_id(text):
    assert key_id_of(Secret(text)) is None


def test_a_secret_stays_out_of_any_text():
    assert f"{TOKEN} {[TOKEN]}" == "Secret(********) [Secret(********)]"


def test_a_secret_that_is_not_valid_text_still_has_a_digest_of_its_own():
    assert Secret("\udce9").sha256 != Secret("\udcea").sha256


def terms(*scopes):
    return Terms(frozenset(scopes), Grant(), (), Limits(), timedelta(days=1))


def test_a_token_needs_a_scope():
    with refused(Invalid, "A token needs at least one scope."):
        terms()


@pytest.mark.parametrize("scope", ["jobs:read", "jobs:trigger", "executions:read"])
def test_only_a_job_scope_needs_a_grant(scope):
    assert terms("metrics:read").grant == Grant()
    with refused(Invalid, "A token with a job or execution scope needs at least one job or group."):
        terms("metrics:read", scope)


@pytest.mark.parametrize("meter", ["read", "trigger", "host"])
def test_a_limit_lets_at_least_one_request_through(meter):
    assert Limits(**{meter: 1}).of(meter) == 1
    with refused(Invalid, "A rate limit must be at least 1 request a minute."):
        Limits(**{meter: 0})
    with refused(Invalid, "A rate limit must be a whole number."):
        Limits(**{meter: 100 / 3})


def test_base64url_drops_the_padding_and_nothing_else():
    assert [base64url(data) for data in (b"\xfb\xff", b"]u\xd7")] == ["-_8", "XXXX"]


def test_metadata_may_reach_its_limits():
    most = {f"key {number}": "x" * 500 for number in range(20)}
    assert checked_metadata(most) == most


@pytest.mark.parametrize(
    ("metadata", "said"),
    [
        (dict.fromkeys(map(str, range(21)), ""), "A token's metadata may have at most 20 keys."),
        ({"": "x"}, "A key of metadata must be 1 to 100 printable characters."),
        ({"plan ": "x"}, "The key 'plan ' of the metadata begins or ends with a space."),
        ({"plan": "x" * 501}, "The metadata's 'plan' must be text of at most 500 characters."),
        ({"plan": ["x"]}, "The metadata's 'plan' must be text of at most 500 characters."),
    ],
)
def test_metadata_is_a_few_short_texts(metadata, said):
    with refused(Invalid, said):
        checked_metadata(metadata)


def test_metadata_that_cannot_be_stored_is_refused_first():
    with pytest.raises(UnicodeEncodeError):
        checked_metadata({"plan": "\udce9"})


def test_a_token_is_expiring_in_its_last_14_days_unless_it_has_a_successor():
    end, fortnight = datetime(2027, 1, 4, tzinfo=UTC), timedelta(days=14)
    token = Token("key", "a", "ci", "pepper", b"", terms("metrics:read"), end - 2 * fortnight, end)
    times = end - fortnight - timedelta(seconds=1), end - fortnight, end
    assert [token.expiring(now) for now in times] == [False, True, False]
    assert not replace(token, successor="next").expiring(end - fortnight)
    assert [token.status(now) for now in times] == ["ACTIVE", "ACTIVE", "EXPIRED"]


@pytest.mark.parametrize(
    ("sought", "start"), [("fja_Ab…", "Ab"), ("AbCd-fGh", "AbCd-fGh"), ("billing", None)]
)
def test_a_search_is_for_a_key_id_only_if_it_looks_like_one(sought, start):
    assert start_of_key_id(sought) == start
