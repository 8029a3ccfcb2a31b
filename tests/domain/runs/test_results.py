import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.errors import Invalid
from oncegate.domain.runs import results
from oncegate.domain.runs.masking import Mask

TEXT = st.text('ab 1é😀"\\\n\0{}', max_size=5)
SCALARS = st.none() | st.booleans() | st.integers() | TEXT
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(TEXT, VALUES, max_size=4)
SECRETS = st.text('QZ9é日"\\/{}:,\n', min_size=2, max_size=50).map(lambda text: f"X{text}X")


@given(OBJECTS, st.booleans())
def test_a_result_without_secrets_is_kept_as_it_is(value, ascii_only):
    written = json.dumps(value, ensure_ascii=ascii_only, indent=1).encode()
    assert results.decode(results.parse(written, Mask([b"not-in-there"]))) == value


@given(OBJECTS, SECRETS, TEXT, st.booleans())
def test_no_secret_is_left_in_a_key_or_a_value(rest, secret, around, ascii_only):
    encoded = base64.b64encode(secret.encode()).decode()
    value = {"rest": rest, secret: [{"deep": around + secret + around}], "encoded": encoded}
    written = json.dumps(value, ensure_ascii=ascii_only).encode()
    stored = results.parse(written, Mask([secret.encode()]))
    for form in secret, json.dumps(secret, ensure_ascii=False)[1:-1], encoded:
        assert form not in stored
    assert results.decode(stored)["rest"] == rest


@pytest.mark.parametrize(
    ("secret", "written", "kept"),
    [
        (b"48151623", b'{"pin": 48151623, "n": 1}', {"pin": "***", "n": 1}),
        (b"hunter2", b'{"a": "x \\u0068unter2 y"}', {"a": "x *** y"}),
        (b"100000.0", b'{"a": 1e5}', {"a": "***"}),
        (b'{"key": "abc"}', b'{"a": {"key": "abc"}, "b": 2}', {"a": {"***": "***"}, "b": 2}),
    ],
)
def test_a_secret_is_found_however_the_json_spells_it(secret, written, kept):
    assert results.decode(results.parse(written, Mask([secret]))) == kept


@pytest.mark.parametrize(
    ("written", "code"),
    [
        (b"[1]", "result_not_object"),
        (b'{"a": 1} {"b": 2}', "result_not_object"),
        (b'{"a": NaN}', "result_not_object"),
        (b'{"a": 1e999}', "result_not_object"),
        (b'{"a": "\\ud800"}', "result_not_object"),
        (b'{"a": "\xff"}', "result_not_object"),
        (b'{"a":' * 33 + b"1" + b"}" * 33, "result_too_deep"),
        (b"[" * 60_000, "result_too_deep"),
        (b'{"a":"' + b"x" * (results.MAX_BYTES - 7) + b'"}', "result_too_large"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_bad_content_is_refused_by_its_cause(written, code):
    with pytest.raises(Invalid) as refusal:
        results.parse(written)
    assert refusal.value.detail.code == code


def test_the_largest_result_and_one_that_an_editor_saved_are_taken():
    assert len(results.parse(b'{"a":"' + b"x" * (results.MAX_BYTES - 8) + b'"}')) == 64 * 1024
    assert results.parse(b'\xef\xbb\xbf{\r\n "a": 1\r\n}\r\n') == '{"a":1}'
