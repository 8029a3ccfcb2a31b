"""Hooks, steps and claims read a path alike, and pass on only what a command can be given."""

import subprocess

import pytest

from oncegate.domain.access.id_tokens import IdToken
from oncegate.domain.hooks import hook_plans
from oncegate.domain.hooks.providers.base import HookEvent
from oncegate.domain.jobs.params import MAX_VALUE_BYTES, Param, ParamType, resolve
from oncegate.domain.jobs.subscriptions import Assignment, Filter, Subscription
from oncegate.domain.lookups import Lookup
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from tests.support.driver import definition
from tests.support.flows import flow, step, steps_of, work

pytestmark = pytest.mark.both_databases

NAME = (Param("name", default="web"),)
TASK = definition("task", params=NAME)


def hook_plan(driver, labels, when=(), params=NAME):
    mapped = tuple(Assignment(each.name, Lookup("alert.service.name")) for each in params)
    job = driver.job(on=(Subscription("alerts", when, mapped),), params=params)
    return hook_plans.plan("alerts", HookEvent(b"1", None, {"alert": labels}), [job])


def second_step(driver, result, path="service.name", task=TASK):
    values = {each.name: f"<steps.a.{path}" for each in task.rules.params}
    driver.apply(task, flow("flow", {"a": step(), "b": step(after="a", **values)}))
    workflow = driver.run("flow")
    work(driver, a=result)
    return steps_of(driver, workflow)["b"]


def claim(claims):
    return IdToken(Secret("text"), claims, "issuer", "subject").values("service.name")


def test_a_key_may_hold_dots(driver):
    labels = {"service.name": "api", "app.kubernetes.io/name": "shop"}
    when = (Filter(Lookup("alert.app.kubernetes.io/name"), ("shop",)),)
    assert [each.params for each in hook_plan(driver, labels, when).starts] == [{"name": "api"}]
    assert second_step(driver, labels).params == {"name": "api"}
    assert second_step(driver, {"all": [labels]}, "all.0.service.name").params == {"name": "api"}
    assert claim(labels) == {"api"}


def test_an_ambiguous_path_gives_no_value(driver):
    labels = {"service.name": "api", "service": {"name": "db"}}
    for when in (), (Filter(Lookup("alert.service.name"), ("api", "db")),):
        plan = hook_plan(driver, labels, when)
        assert not plan.starts
        assert "alert.service.name is ambiguous" in plan.verdicts[0].reason
    assert "steps.a.service.name is ambiguous" in second_step(driver, labels).reason
    assert claim(labels) == set()


def test_null_leaves_the_default_but_a_key_that_a_result_lacks_fails(driver):
    assert hook_plan(driver, {"service.name": None}).starts[0].params == {"name": "web"}
    assert second_step(driver, {"service.name": None}).params == {"name": "web"}
    assert second_step(driver, {}).reason == "There is no value at steps.a.service.name."


def test_a_workflows_parameter_that_was_not_sent_leaves_the_steps_default(driver):
    driver.apply(TASK, flow("flow", {"a": step(name="<params.name")}, params=(Param("name"),)))
    workflow = driver.run("flow")
    work(driver)
    assert steps_of(driver, workflow)["a"].params == {"name": "web"}
    assert driver.stored(workflow).status is Status.SUCCESS


@pytest.mark.parametrize(
    ("kind", "value"),
    [(ParamType.STRING, "汉" * 50_000), (ParamType.LIST, ["\x01" * 30_000])],
    ids=["wide", "escaped"],
)
def test_a_hook_refuses_a_value_that_no_environment_holds(driver, kind, value):
    plan = hook_plan(driver, {"service.name": value}, params=(Param("name", kind),))
    assert not plan.starts
    assert "'name' must be at most 128000 bytes" in plan.verdicts[0].reason


def test_a_step_fails_if_its_values_together_are_too_large_for_an_environment(driver):
    task = definition("task", params=tuple(Param(f"p{n}") for n in range(9)))
    failed = second_step(driver, {"service.name": "x" * 60_000}, task=task)
    assert "must be at most 512000 bytes long in all" in failed.reason


def test_the_largest_values_fit_an_environment():
    names = [letter * 64 for letter in "abcd"]
    values = resolve([*map(Param, names)], dict.fromkeys(names, "x" * MAX_VALUE_BYTES))
    env = {f"ONCEGATE_PARAM_{name}": value for name, value in values.items()}
    assert subprocess.run(["/bin/sh", "-c", ":"], env=env).returncode == 0
