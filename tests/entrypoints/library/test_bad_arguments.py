"""A wrong type or a lone surrogate raises `Invalid`, which is also what Python would raise."""

import asyncio
import pickle
import traceback

import pytest

from oncegate import Client, Invalid

TOKEN = f"fja_{'a' * 22}_{'b' * 43}"
URL = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("call", "argument", "also"),
    [
        (lambda gate: gate.tokens.create("ci", scopes=5), "scopes", TypeError),
        (lambda gate: gate.tokens.create("ci", scopes=[5]), "scopes", AttributeError),
        (lambda gate: gate.tokens.create(None, scopes="metrics:read"), "name", AttributeError),
        (lambda gate: gate.executions.list(limit="5"), "limit", TypeError),
        (lambda gate: list(gate.executions.follow(5)), "execution_id", AttributeError),
        (lambda gate: gate.audit.list(actor=["ada"]), "actor", TypeError),
        (lambda gate: gate.jobs.apply(None), "file", TypeError),
        (lambda gate: asyncio.run(gate.aio.tokens.list(status=5)), "status", AttributeError),
        (lambda gate: gate.tokens.list(name="\ud800"), "name", UnicodeEncodeError),
        (lambda gate: Client(URL, None), "token", AttributeError),
        (lambda gate: Client(URL, TOKEN, timeout=None), "timeout", TypeError),
        (lambda gate: Client(URL, TOKEN).trigger("report", key=12345678), "key", TypeError),
        (lambda gate: Client(URL, TOKEN).trigger("report", params="day"), "params", ValueError),
        (lambda gate: Client(URL, TOKEN).cancel(5), "execution_id", AttributeError),
    ],
)
def test_the_argument_is_named(gate, call, argument, also):
    with pytest.raises(Invalid, match=f"The argument '{argument}' ") as raised:
        call(gate)
    assert isinstance(raised.value, also)
    assert str(pickle.loads(pickle.dumps(raised.value))) == raised.value.detail


def test_the_text_is_not_kept_as_it_may_be_a_secret(gate):
    secret = "s3cret\ud800"
    with pytest.raises(UnicodeEncodeError) as raised:
        gate.tokens.list(name=secret)
    shown = [repr(raised.value), raised.value.object, *traceback.format_exception(raised.value)]
    assert "s3cret" not in "".join(shown)


def test_an_error_that_no_argument_explains_is_left_alone(gate):
    def broken_names():
        yield len(5)

    with pytest.raises(TypeError, match="has no len") as raised:
        gate.tokens.create("ci", scopes=broken_names())
    assert not isinstance(raised.value, Invalid)
