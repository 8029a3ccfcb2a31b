"""The key `on`, in a job file and in `@gate.job`."""

import pytest

from oncegate import Invalid
from oncegate.domain.jobs.subscriptions import MAX_GLOBBED, Glob

JOB = '[jobs.a]\ncommand = "true"\nparams.n = { type = "integer", default = 0 }\n'


@pytest.mark.parametrize(
    ("when", "body", "starts"),
    [
        ('body.pull.state = "open"', '{"pull": {"state": "open"}}', True),
        ('"body.x" = true', '{"x": 1}', False),
        ('"body.x" = 1', '{"x": "1"}', False),
        ('"body.x" = [1, 2.5]', '{"x": 2.5}', True),
        ('body.x.glob = "v[0-9]*"', '{"x": "v1/a"}', True),
        ('"body.x" = { glob = "v*" }', '{"x": "V1"}', False),
        ('"body.x" = { glob = "*" }', "{}", False),
        ('"body.x" = "a b"', "x=a+b", True),
        ('"body.x" = "a"', '\ufeff\r\n{"x": "a"}', True),
    ],
)
def test_when_compares_values(gate, apply, when, body, starts):
    apply(JOB + f'on = {{ hook = "h", when = {{ {when} }} }}')
    gate.hooks.create("h", provider="bearer")
    assert [each.would_start for each in gate.hooks.test("h", body)] == [starts]


def test_a_glob_does_not_backtrack_or_read_long_text():
    assert not Glob("*a" * 99 + "b").matches("a" * MAX_GLOBBED)
    assert not Glob("*").matches("a" * (MAX_GLOBBED + 1))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('whne = { event = "a" }', "did you mean 'when'"),
        ('when = { "bdy.ref" = "a" }', "did you mean 'body'"),
        ('when = { "body..ref" = "a" }', "keys joined by dots"),
        ("when = { event = [] }", "at least one value"),
        ("when = { event = {} }", "'on.when.event.glob': The key is required"),
        ('when = { event = { glb = "a" } }', "'event' is text"),
        ("when = { event = nan }", "must be text, a number"),
        ('params = { m = { from = "body.n" } }', "'m', which is no parameter"),
        ('params = { n = { form = "body.n" } }', "did you mean 'from'"),
        ('params = { n = "one" }', "must be of type integer"),
    ],
)
def test_a_mistake_is_named(apply, keys, cause):
    with pytest.raises(Invalid, match=cause):
        apply(JOB + f'on = {{ hook = "h", {keys} }}')


def test_a_subscription_must_supply_what_is_required(apply):
    with pytest.raises(Invalid, match="must set the required parameter 'm'"):
        apply(JOB + 'params.m.required = true\non = { hook = "h" }')


def test_a_decorated_job_subscribes_and_shows_it(gate):
    params = {"n": {"from": "body.n"}, "tags": ["a"], "note": {"from": "body.absent"}}

    @gate.job(on=[{"hook": "h", "when": {"body.n": {"glob": "1*"}}, "params": params}])
    def count(n: int, tags: list[str], note: str = "none"): ...

    gate.hooks.create("h", provider="bearer")
    assert gate.hooks.test("h", "n=12")[0].params == {"n": 12, "tags": ["a"], "note": "none"}
    [shown] = gate.jobs.show("count").on
    assert (shown.when, shown.params) == ({"body.n": [{"glob": "1*"}]}, params)
