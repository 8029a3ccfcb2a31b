import base64
import json
import random
import re
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.jobs.secret_parts import suspected
from oncegate.domain.runs.masking import Mask, MaskedStream

SECRETS = st.text("abcXYZ019 /+&'\"~é", min_size=8, max_size=90).filter(lambda s: s == s.strip())
AROUND = st.binary(max_size=70)


def masked(secrets, data, cuts=()):
    stream = MaskedStream(Mask(secrets))
    parts = [data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])]
    return b"".join(map(stream.feed, parts)) + stream.feed(b"", final=True)


def cuts_of(data):
    return st.lists(st.integers(0, len(data)), max_size=12) | st.just(range(len(data)))


@given(SECRETS, AROUND, AROUND, st.data())
def test_however_a_secret_is_written_and_cut_it_is_masked(secret, before, after, data):
    traced, in_json = secret.replace("'", "'\\''"), json.dumps(secret)[1:-1]
    forms = secret, quote(secret), quote(secret, ""), quote_plus(secret), traced, in_json
    printed = before + b"<" + data.draw(st.sampled_from(forms)).encode() + b">" + after
    got = masked([secret.encode()], printed, data.draw(cuts_of(printed)))
    assert got == before + b"<***>" + after


@given(SECRETS, AROUND, AROUND, st.data())
def test_a_secret_cannot_be_decoded_from_base64_wherever_it_lies(secret, before, after, data):
    secret = secret.encode()
    encoders = base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes
    printed = data.draw(st.sampled_from(encoders))(before + secret + after)
    got = masked([secret], printed, data.draw(cuts_of(printed)))
    left = re.sub(rb"[*\n=]", b"", got)
    assert len(left) <= (len(before) + len(after)) * 4 / 3 + 3


@given(st.lists(st.text("ab", min_size=1, max_size=3), max_size=3), st.text("abc"), st.data())
def test_secrets_that_overlap_become_one_mask(secrets, text, data):
    found = [(at, each) for each in secrets for at in range(len(text)) if text.startswith(each, at)]
    hidden = {place for at, each in found for place in range(at, at + len(each))}
    expected = re.sub("#+", "***", "".join("#" if n in hidden else c for n, c in enumerate(text)))
    got = masked(map(str.encode, secrets), text.encode(), data.draw(cuts_of(text)))
    assert got.decode() == expected


def test_a_secret_of_several_lines_is_masked_line_by_line():
    secret = b'{\r\n  "key": "first-line",\r\n  "other": "second-line"\r\n}\r\n'
    printed = b'log: "other": "second-line"\nlog: "key": "first-line",\nlog: {}\n'
    assert masked([secret], printed) == b"log: ***\nlog: ***\nlog: {}\n"


def test_the_credential_of_a_header_is_masked_without_its_scheme():
    assert masked([b"Bearer t0ken-value"], b"no such token: t0ken-value") == b"no such token: ***"


def test_a_long_secret_is_masked_with_little_held_back():
    secret = random.Random(1).randbytes(2000).hex().encode()
    stream = MaskedStream(Mask([secret]))
    assert stream.feed(b"key=" + secret[:3000]) == b"key=***"
    assert stream.feed(secret[3000:] + b"\n") == b"\n"


def test_only_what_could_begin_a_secret_waits():
    stream = MaskedStream(Mask([b"hunter2"]))
    assert stream.feed(b"working\n") == b"working\n"
    assert stream.feed(b"the hunt") == b"the "
    assert stream.feed(b"", final=True) == b"hunt"


@pytest.mark.parametrize("secret", [b"", b" \n"])
def test_an_empty_secret_masks_nothing(secret):
    assert masked([secret], b"a b\n") == b"a b\n"


def test_a_text_with_no_secret_stays_the_same_object():
    mask, text = Mask(["clé secrète".encode()]), "nothing \ud800 here"
    assert mask.text(text) is text
    assert mask.text("la clé secrète.") == "la ***."


@pytest.mark.parametrize(
    "printed",
    [
        r"a\u0026b\u003cc/d\"é",
        r"a&b<c\/d\"\u00e9",
        r"a\\u0026b\\u003cc/d\\\"é",
        r"a&b<c\\\/d\\\"\\u00e9",
    ],
    ids=["Go", "PHP", "Go within Go", "PHP within PHP"],
)
def test_json_as_other_languages_write_it(printed):
    assert Mask(['a&b<c/d"é'.encode()]).text(f'"{printed}"') == '"***"'


@pytest.mark.parametrize(
    ("secret", "password"),
    [
        ("postgresql://shop:s3cret@db.example.com:5432/shop", "s3cret"),
        ("postgresql://shop:p%40ss%2Fword@db.example.com/shop", "p@ss/word"),
        ("postgresql://shop:p@ss/word@db.example.com/shop", "p@ss/word"),
        ("redis://:s3cret@db.example.com/0?client=a@b", "s3cret"),
        ("jdbc:mysql://db.example.com:3306/shop?user=shop&password=s3cret", "s3cret"),
        ("host=db.example.com password='s3cret' user=shop", "s3cret"),
        ('{"url": "amqp://shop:s3cret@db.example.com"}', "s3cret"),
        ('{"user": "shop", "password": "s3cret"}', "s3cret"),
    ],
)
def test_the_password_inside_a_secret_is_masked_and_the_rest_is_not(secret, password):
    said = f"shop at db.example.com: {password!r} is wrong"
    assert Mask([secret.encode()]).text(said) == "shop at db.example.com: '***' is wrong"


def test_the_long_strings_of_a_json_secret_are_masked_however_it_is_printed():
    pem = base64.encodebytes(random.Random(1).randbytes(300)).decode()
    key = {"type": "rsa", "more": [{"id": "0123456789abcdef"}], "private_key": pem}
    mask = Mask([json.dumps(key).encode()])
    assert mask.text(repr(key)) == "{'type': 'rsa', 'more': [{'id': '***'}], 'private_key': '***'}"
    for printed in json.dumps(key, indent=2), pem, pem.replace("\n", "\n    "):
        assert not re.search(r"[0-9A-Za-z+/]{8}", mask.text(printed))


def test_a_secret_that_is_not_utf_8_is_masked():
    printed = b"caf\xe9-noir $'caf\\351-noir' caf\xef\xbf\xbd-noir"
    assert masked([b"caf\xe9-noir"], printed) == b"*** $'***' ***"


def test_secrets_beyond_the_masks_room_are_masked_only_as_they_are_and_in_json(monkeypatch):
    monkeypatch.setattr("oncegate.domain.runs.masking._MASK_ROOM", 1)
    mask = Mask([b'first"one', b'later"one'])
    assert mask.text(r'first"one first\"one first%22one') == "*** *** ***"
    assert mask.text(r'later"one later\"one later%22one') == "*** *** later%22one"


def test_nested_assignments_yield_secrets_in_proportion_to_their_text():
    text = "".join(f"key={number}," for number in range(2000))
    assert len(text) < sum(map(len, set(suspected("note", text)))) < 5 * len(text)
    assert "swordfish" in suspected("note", "auth=plain,token=12345678,password=swordfish")
