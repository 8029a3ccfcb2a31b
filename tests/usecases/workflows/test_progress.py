"""What a person sees of a workflow that their grant covers only in part."""

import pytest

from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.secret import MASK
from oncegate.domain.values import replace
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import executions
from tests.support.driver import definition
from tests.support.flows import each, flow, inline_flow, step, steps_of, work
from tests.support.people import person

pytestmark = pytest.mark.both_databases

INNER = flow("inner", {"a": step()}, group="middle")


@pytest.fixture
def outer(driver):
    """It runs `inner`, which runs `task`."""
    driver.apply(definition("task"), INNER, flow("outer", {"all": step("inner")}, group="top"))
    return driver.run("outer")


@pytest.fixture
def failed(driver, outer):
    work(driver, failing=["a"])
    return steps_of(driver, steps_of(driver, outer)["all"])["a"]


def seen(driver, asker, execution):
    return driver.read(executions.detail, asker, execution.id).execution


def test_a_hidden_step_shows_that_it_fans_out_but_not_its_list(driver):
    own = inline_flow("flow", "own")
    steps = {**own.target.steps, "many": each(["private"]), "one": step()}
    driver.apply(definition("task"), replace(own, target=Workflow(steps)))
    _, shown = driver.read(jobs.show, person(driver, "sam", jobs=["flow"]), "flow")
    assert shown.target.steps == steps | {"many": each([], MASK), "one": step(MASK)}


@pytest.mark.parametrize(
    ("grant", "name"),
    [
        ({"jobs": ["inner", "outer"]}, "outer"),
        ({"groups": ["middle", "top"]}, "outer"),
        ({"jobs": ["inner"]}, MASK),
    ],
)
def test_a_step_names_its_workflow_only_within_the_grant(driver, outer, grant, name):
    driver.cancel(outer)
    shown = seen(driver, person(driver, "sam", **grant), steps_of(driver, outer)["all"])
    assert shown.actor == f"workflow:{name}"
    assert {each.actor for each in shown.events} == {None, shown.actor}


def test_a_workflows_former_name_is_shown_only_to_those_who_see_every_job(driver, failed):
    renamed = replace(INNER, name="core", renamed_from="inner")
    driver.apply(renamed, flow("outer", {"all": step("core")}, group="top"))
    assert seen(driver, driver.admin(), failed).actor == "workflow:inner"
    assert seen(driver, person(driver, "sam", jobs=["task"]), failed).actor == f"workflow:{MASK}"


@pytest.mark.parametrize(
    ("grant", "name"),
    [
        ({}, "outer"),
        ({"jobs": ["task", "outer"]}, "outer"),
        ({"groups": ["default", "top"]}, "outer"),
        ({"jobs": ["task"]}, None),
    ],
)
def test_a_step_leads_to_the_outermost_workflow_within_the_grant(driver, failed, grant, name):
    found = driver.read(executions.resumable_workflow, person(driver, "sam", **grant), failed.id)
    assert (found and found.job_name) == name
