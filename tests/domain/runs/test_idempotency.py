from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.errors import InvalidKey, InvalidParams, TooLarge
from oncegate.domain.runs.idempotency import fingerprint, key_digest, optional_key
from tests.support.refusals import refused

VALUES = st.sampled_from([True, False, 0, 1, 1.0, 1.5, "1", "true", "", "a", "é", '","b":"'])
PARAMS = st.dictionaries(st.sampled_from("ab"), VALUES)


@pytest.mark.parametrize("key", ["x" * 8, "x" * 128, "aZ09._:/+=@-"])
def test_a_key_is_the_same_bare_or_quoted(key):
    assert key_digest(key) == optional_key(f'"{key}"') == sha256(key.encode()).digest()


@pytest.mark.parametrize(
    "key", [None, "", "x" * 7, "x" * 129, '"order-0001', "order 0001", "order-0001\n", "ordér-0001"]
)
def test_any_other_key_is_refused(key):
    with pytest.raises(InvalidKey):
        key_digest(key)


def test_an_optional_key_may_be_absent_but_not_empty():
    assert optional_key(None) is None
    with refused(InvalidKey):
        optional_key("")


def test_the_canonical_form_never_changes_because_receipts_are_stored():
    canonical = '{"a":1,"b":"é","c":1.5,"d":true}'.encode()
    assert fingerprint({"d": True, "c": 1.5, "b": "é", "a": 1.0}) == sha256(canonical).digest()


@given(PARAMS, PARAMS)
def test_fingerprints_agree_exactly_when_the_parameters_mean_the_same(one, other):
    def meaning(params):
        return {name: (value, isinstance(value, bool)) for name, value in params.items()}

    assert (fingerprint(one) == fingerprint(other)) == (meaning(one) == meaning(other))


@pytest.mark.parametrize("value", [b"bytes", "\udce9", {1, 2}])
def test_a_value_that_json_cannot_hold_is_refused(value):
    with refused(InvalidParams, "A parameter must be valid text, a number or a boolean."):
        fingerprint({"a": value})


def test_parameters_are_at_most_64_kib():
    largest = "x" * (64 * 1024 - len('{"a":""}'))
    assert fingerprint({"a": largest})
    with refused(TooLarge, "The parameters are larger than 64 KiB."):
        fingerprint({"a": largest + "x"})


@pytest.mark.parametrize(
    ("key", "fault"),
    [(None, "required"), ("ship-1", "too short"), ("k" * 129, "too long"), ("ship it!", "only")],
)
def test_a_refused_key_is_told_its_fault(key, fault):
    with pytest.raises(InvalidKey, match=fault):
        key_digest(key)
