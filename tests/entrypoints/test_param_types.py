"""Dates, lists and bounds, from each way of defining and starting a job to what it receives."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Literal

import pytest
from pydantic import Field

from oncegate.domain.errors import Invalid, InvalidParams, KeyReused
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.runs.idempotency import fingerprint
from tests.support.working import ended, working

DAY = date(2027, 1, 31)


@pytest.fixture
def job(apply):
    apply("""
        [jobs.a]
        command = 'echo "$ONCEGATE_PARAM_DAY $ONCEGATE_PARAM_HOSTS"; cat'
        params.day = { type = "date", default = 2027-01-01 }
        params.hosts = { type = "list", default = ["web"], pattern = '\\w+' }
        params.sizes = { type = "list", choices = ["s", "m"] }
        params.n = { type = "integer", min = 0, max = 10 }
        params.share = { type = "number", max = 0.5 }
    """)


def test_a_command_gets_a_date_as_text_and_a_list_as_json(gate, job):
    with working(gate):
        run = ended(gate, gate.trigger("a", params={"day": DAY, "hosts": ("db", "订单"), "n": 10}))
    variables, stdin = run.output.splitlines()
    assert variables == '2027-01-31 ["db", "订单"]'
    assert json.loads(stdin) == run.params == {"day": str(DAY), "hosts": ["db", "订单"], "n": 10}
    assert gate.executions.rerun(run.id).params == run.params


def test_defaults_and_bounds_are_stored_and_shown(gate, job):
    assert gate.trigger("a").params == {"day": "2027-01-01", "hosts": ["web"]}
    day, hosts, _, n, share = gate.jobs.show("a").params
    assert (day.default, hosts.default) == ("2027-01-01", ["web"])
    assert (n.min, n.max, share.min, share.max) == (0, 10, None, 0.5)


def test_a_wrong_value_is_refused(gate, job):
    for name, value, says in [
        ("n", -1, "at least 0"),
        ("n", 10**400, "at most 10"),
        ("share", 0.51, "at most 0.5"),
        ("day", "2027-02-30", "a date like"),
        ("day", "20270131", "a date like"),
        ("day", "01/02/2027", "a date like"),
        ("day", datetime(2027, 1, 31, tzinfo=UTC), "must be"),
        ("hosts", "web", "a list of"),
        ("hosts", [1], "a list of"),
        ("hosts", ["a\0"], "a list of"),
        ("hosts", ["a"] * 1001, "a list of at most 1000"),
        ("hosts", ["web", "; rm"], "pattern"),
        ("sizes", ["s", "xl"], "choices"),
    ]:
        with pytest.raises(InvalidParams, match=says):
            gate.trigger("a", params={name: value})
    assert gate.executions.list() == []


def test_a_key_compares_values_as_json_would_send_them(gate, job):
    first = gate.trigger("a", key="order-0001", params={"day": DAY, "hosts": ("a", "b")})
    again = gate.trigger("a", key="order-0001", params={"day": str(DAY), "hosts": ["a", "b"]})
    assert again.id == first.id
    with pytest.raises(KeyReused):
        gate.trigger("a", key="order-0001", params={"day": DAY, "hosts": ["b", "a"]})


def test_fingerprints_are_those_of_the_first_release():
    released = hashlib.sha256('{"b":true,"n":1,"s":"é","x":0.5}'.encode()).digest()
    assert fingerprint({"s": "é", "x": 0.5, "n": 1.0, "b": True}) == released


@pytest.mark.parametrize(
    ("text", "items"),
    [("a, b,", ["a", "b"]), ("", []), (' ["a,b", " c"]', ["a,b", " c"]), ("[a,b]", "[a,b]")],
)
def test_a_list_as_text_is_json_or_has_commas(text, items):
    assert Param("p", ParamType.LIST).read(text) == items


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("min = 1", "Only an integer or number"),
        ('type = "integer", min = 2, max = 1', "not be above"),
        ('type = "integer", min = 2, default = 1', "default and the choices must be at least 2"),
        ('type = "number", max = nan', "finite"),
        ('type = "number", max = "5"', "without quotes"),
        ('type = "date", default = "today"', "must be a date like"),
        ('type = "date", default = 2027-01-01T09:00:00', "or a date"),
        ('type = "list", default = "a"', "must be a list"),
        ('type = "list", default = ["b"], pattern = "a"', "must match"),
        (f'default = "{"a" * 90}!", pattern = "(a|aa)+"', "key 'params.p': The pattern takes too"),
        ('default = ["a"]', "of type string"),
    ],
)
def test_a_mistake_in_a_job_file(apply, keys, says):
    with pytest.raises(Invalid, match=says):
        apply(f'[jobs.a]\ncommand = "true"\nparams.p = {{ {keys} }}')


def test_a_signature_declares_them(gate):
    @gate.job
    def report(
        day: date = DAY,
        sizes: Sequence[Literal["s", "m"]] = ("s",),
        hosts: list[str] | None = None,
        n: Annotated[int, Field(gt=0, le=10)] | None = None,
    ): ...

    shown = [(p.type, p.default, p.choices, p.min, p.max) for p in gate.jobs.show("report").params]
    assert shown == [
        ("date", "2027-01-31", [], None, None),
        ("list", ["s"], ["s", "m"], None, None),
        ("list", None, [], None, None),
        ("integer", None, [], 1, 10),
    ]


@pytest.mark.parametrize("isolate", ["false", "true"])
def test_a_function_gets_a_date_and_a_list(gate, apply, tmp_path, isolate):
    module = f"typed_params_{isolate}"
    (tmp_path / f"{module}.py").write_text("def run(day, hosts): return repr((day, hosts))")
    apply(f"""
        [jobs.a]
        python = "{module}:run"
        isolate = {isolate}
        params = {{ day.type = "date", hosts = {{ type = "list", default = ["web"] }} }}
    """)
    with working(gate):
        run = ended(gate, gate.trigger("a", params={"day": "2027-01-31"}))
    assert run.output.strip() == "(datetime.date(2027, 1, 31), ['web'])"


def test_a_list_of_anything_but_text_is_refused(gate):
    def report(numbers: list[int]): ...

    with pytest.raises(Invalid, match="The type must be"):
        gate.job(report)
