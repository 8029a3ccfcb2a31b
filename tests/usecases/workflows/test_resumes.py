"""Resuming a failed workflow repeats no step that succeeded, on both databases."""

from datetime import timedelta

import pytest

from oncegate.domain.errors import Conflict, KeyReused
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.workflows.resumes import AlreadyResumed
from oncegate.usecases.runs import approvals, triggers
from oncegate.usecases.upkeep import retention
from tests.support.driver import definition
from tests.support.flows import flow, step, steps_of, work
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

DAY = timedelta(days=1)
ASK = Approval(("ada",), DAY)
ORDER = {"charge": step("pay"), "pack": step(after="charge"), "ship": step(after="pack")}
OUTER = {"inner": step("order"), "tell": step(after="inner")}


@pytest.fixture(autouse=True)
def jobs(driver):
    driver.apply(
        definition("task", params=(Param("n", ParamType.INTEGER),)),
        definition("pay"),
        flow("order", ORDER),
        flow("outer", OUTER),
        flow("top", {"outer": step("outer")}),
    )


def failed(driver, job="order"):
    workflow = driver.run(job)
    assert work(driver, failing={"pack"}) == ["charge", "pack"]
    return workflow


def rerun(driver, execution, key=None, only_failed=False):
    return driver.start(
        triggers.rerun, driver.local_caller, execution.id, key, only_failed
    ).execution


def resume(driver, workflow, key=None):
    return rerun(driver, workflow, key, only_failed=True)


def refused_for(driver, workflow, other):
    with pytest.raises(AlreadyResumed, match=other.id):
        resume(driver, workflow)


def purge(driver):
    while retention.purge(driver.runtime.store, driver.runtime.blobs, driver.policy):
        pass


def test_a_second_resume_is_refused_and_names_the_first(driver):
    first = failed(driver)
    second = resume(driver, first)
    refused_for(driver, first, second)
    assert work(driver) == ["pack", "ship"]
    refused_for(driver, first, second)
    assert [each.id for each in driver.detail(first).reruns] == [second.id]
    assert steps_of(driver, second)["pack"].rerun_of == steps_of(driver, first)["pack"].id


def test_a_resume_of_any_run_goes_on_from_the_newest_of_its_line(driver):
    first = failed(driver)
    second = resume(driver, first)
    work(driver, failing={"ship"})
    third = resume(driver, first)
    refused_for(driver, second, third)
    assert work(driver) == ["ship"]


@pytest.mark.parametrize("key", [None, "resume-0001"])
def test_resumes_at_the_same_moment_make_one(driver, key):
    first = failed(driver)
    answers = at_once(*[lambda: resume(driver, first, key)] * 4)
    [made] = driver.detail(first).reruns
    refusals = [each for each in answers if isinstance(each, AlreadyResumed)]
    assert [each.execution_id for each in refusals] == [made.id] * (0 if key else 3)
    assert {each.id for each in answers if each not in refusals} == {made.id}
    assert work(driver) == ["pack", "ship"]


@pytest.mark.parametrize("job", ["order", "outer", "top"])
@pytest.mark.parametrize("ending", ["denied", "cancelled"])
def test_a_resume_that_never_began_loses_nothing(driver, job, ending):
    steps = {"order": ORDER, "outer": OUTER, "top": {"outer": step("outer")}}[job]
    latest, ada = failed(driver, job), driver.admin()
    driver.apply(flow(job, steps, approval=ASK))
    for _ in range(2):
        latest = resume(driver, latest)
        if ending == "denied":
            driver.write(approvals.decide, ada, latest.id, Verdict.DENY, "")
        else:
            driver.cancel(latest)
    driver.write(approvals.decide, ada, resume(driver, latest).id, Verdict.APPROVE, "")
    assert work(driver)[:2] == ["pack", "ship"]


def test_a_step_that_was_left_out_of_a_resume_that_never_began_is_still_kept(driver):
    first = failed(driver)
    driver.apply(flow("order", {"pack": step()}, approval=ASK))
    unbegun = driver.cancel(resume(driver, first))
    driver.apply(flow("order", ORDER))
    resume(driver, unbegun)
    assert work(driver) == ["pack", "ship"]


@pytest.mark.parametrize("then", ["outer", "nested"])
def test_a_nested_workflow_that_could_not_start_loses_nothing(driver, then):
    first = failed(driver, "outer")
    driver.switch(False, "order")
    second = resume(driver, first)
    driver.switch(True, "order")
    resume(driver, second if then == "outer" else steps_of(driver, second)["inner"])
    assert work(driver)[:2] == ["pack", "ship"]


def test_a_nested_workflow_that_was_resumed_alone_is_not_repeated_by_its_parent(driver):
    top = failed(driver, "top")
    alone = resume(driver, steps_of(driver, steps_of(driver, top)["outer"])["inner"])
    refused_for(driver, top, alone)
    assert work(driver) == ["pack", "ship"]
    again = resume(driver, top)
    assert work(driver) == ["tell"]
    assert driver.stored(again).status is Status.SUCCESS
    with pytest.raises(Conflict, match="No step"):
        resume(driver, steps_of(driver, steps_of(driver, again)["outer"])["inner"])


def test_a_nested_workflow_is_not_resumed_beside_its_parents_resume(driver):
    outer = failed(driver, "outer")
    driver.apply(flow("outer", OUTER, approval=ASK))
    refused_for(driver, steps_of(driver, outer)["inner"], resume(driver, outer))


def test_a_step_that_was_rerun_alone_is_kept_with_its_result(driver):
    driver.apply(flow("order", {**ORDER, "ship": step(after="pack", n="<steps.pack.n")}))
    first = failed(driver)
    alone = rerun(driver, steps_of(driver, first)["pack"])
    refused_for(driver, first, alone)
    [running] = driver.claim()
    driver.tell(running, Outcome(Status.SUCCESS, result='{"n":4}'))
    second = resume(driver, first)
    assert work(driver) == ["ship"]
    assert steps_of(driver, second)["ship"].params == {"n": 4}


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param({"bill": step("pay"), "pack": step(after="bill")}, id="renamed"),
        pytest.param({**ORDER, "charge": step()}, id="another job"),
        pytest.param({**ORDER, "ask": step(), "charge": step("pay", "ask")}, id="after a new step"),
        pytest.param({"wrap": step("wrap"), "pack": step(after="wrap")}, id="moved inward"),
    ],
)
@pytest.mark.parametrize(("job", "path"), [("order", "charge"), ("top", "outer/inner/charge")])
def test_a_resume_that_would_repeat_a_success_is_refused(driver, steps, job, path):
    first = failed(driver, job)
    driver.apply(flow("wrap", {"charge": step("pay")}), flow("order", steps))
    with pytest.raises(Conflict, match=f"The step '{path}' succeeded"):
        resume(driver, first)
    driver.apply(flow("order", ORDER))
    resume(driver, first)
    assert work(driver)[:2] == ["pack", "ship"]


def test_renaming_a_nested_workflow_that_partly_succeeded_is_refused(driver):
    first = failed(driver, "outer")
    driver.apply(flow("outer", {"renamed": step("order")}))
    with pytest.raises(Conflict, match="'inner/charge' succeeded"):
        resume(driver, first)


def test_a_workflow_that_became_a_plain_job_is_not_resumed(driver):
    first = failed(driver)
    driver.apply(definition("order"))
    with pytest.raises(Conflict, match="no longer a workflow"):
        resume(driver, first)


def test_steps_that_did_not_succeed_may_be_changed(driver):
    first = failed(driver)
    driver.apply(flow("order", {"charge": step("pay"), "box": step("pay", after="charge")}))
    resume(driver, first)
    assert work(driver) == ["box"]


def test_a_line_outlives_the_runs_that_retention_deletes(driver, clock):
    driver.apply(flow("order", ORDER, retention=DAY, idempotency_ttl=9 * DAY))
    first = driver.run("order", key="kept-for-its-key")
    work(driver, failing={"pack"})
    for _ in range(2):
        resume(driver, first)
        assert work(driver, failing={"ship"})[-1] == "ship"
        clock.advance("13h")
        purge(driver)
    assert len(driver.detail(first).reruns) == 1
    resume(driver, first)
    assert work(driver) == ["ship"]
    clock.advance("2d")
    purge(driver)
    with pytest.raises(Conflict, match="has been deleted"):
        resume(driver, first)


def test_a_key_stands_for_one_kind_of_request_about_one_execution(driver):
    one, other, key = failed(driver), failed(driver), "morning-0001"
    made = resume(driver, one, key)
    assert resume(driver, one, key).id == made.id
    for reuse in (
        lambda: resume(driver, other, key),
        lambda: rerun(driver, one, key),
        lambda: driver.run("order", key),
    ):
        with pytest.raises(KeyReused):
            reuse()
