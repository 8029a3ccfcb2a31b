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
from tests.support.flows import flow, step, steps_of, work
from tests.support.races import at_once
from tests.support.stage import definition

pytestmark = pytest.mark.both_databases

DAY = timedelta(days=1)
ASK = Approval(("ada",), DAY)
ORDER = {"charge": step("pay"), "pack": step(after="charge"), "ship": step(after="pack")}
OUTER = {"inner": step("order"), "tell": step(after="inner")}


@pytest.fixture(autouse=True)
def jobs(stage):
    stage.apply(
        definition("task", params=(Param("n", ParamType.INTEGER),)),
        definition("pay"),
        flow("order", ORDER),
        flow("outer", OUTER),
        flow("top", {"outer": step("outer")}),
    )


def failed(stage, job="order"):
    workflow = stage.run(job)
    assert work(stage, failing={"pack"}) == ["charge", "pack"]
    return workflow


def rerun(stage, execution, key=None, only_failed=False):
    return stage.start(triggers.rerun, stage.local_caller, execution.id, key, only_failed).execution


def resume(stage, workflow, key=None):
    return rerun(stage, workflow, key, only_failed=True)


def refused_for(stage, workflow, other):
    with pytest.raises(AlreadyResumed, match=other.id):
        resume(stage, workflow)


def purge(stage):
    while retention.purge(stage.runtime.store, stage.runtime.blobs, stage.policy):
        pass


def test_a_second_resume_is_refused_and_names_the_first(stage):
    first = failed(stage)
    second = resume(stage, first)
    refused_for(stage, first, second)
    assert work(stage) == ["pack", "ship"]
    refused_for(stage, first, second)
    assert [each.id for each in stage.detail(first).reruns] == [second.id]
    assert steps_of(stage, second)["pack"].rerun_of == steps_of(stage, first)["pack"].id


def test_a_resume_of_any_run_goes_on_from_the_newest_of_its_line(stage):
    first = failed(stage)
    second = resume(stage, first)
    work(stage, failing={"ship"})
    third = resume(stage, first)
    refused_for(stage, second, third)
    assert work(stage) == ["ship"]


@pytest.mark.parametrize("key", [None, "resume-0001"])
def test_resumes_at_the_same_moment_make_one(stage, key):
    first = failed(stage)
    answers = at_once(*[lambda: resume(stage, first, key)] * 4)
    [made] = stage.detail(first).reruns
    refusals = [each for each in answers if isinstance(each, AlreadyResumed)]
    assert [each.execution_id for each in refusals] == [made.id] * (0 if key else 3)
    assert {each.id for each in answers if each not in refusals} == {made.id}
    assert work(stage) == ["pack", "ship"]


@pytest.mark.parametrize("job", ["order", "outer", "top"])
@pytest.mark.parametrize("ending", ["denied", "cancelled"])
def test_a_resume_that_never_began_loses_nothing(stage, job, ending):
    steps = {"order": ORDER, "outer": OUTER, "top": {"outer": step("outer")}}[job]
    latest, ada = failed(stage, job), stage.admin()
    stage.apply(flow(job, steps, approval=ASK))
    for _ in range(2):
        latest = resume(stage, latest)
        if ending == "denied":
            stage.write(approvals.decide, ada, latest.id, Verdict.DENY, "")
        else:
            stage.cancel(latest)
    stage.write(approvals.decide, ada, resume(stage, latest).id, Verdict.APPROVE, "")
    assert work(stage)[:2] == ["pack", "ship"]


def test_a_step_that_was_left_out_of_a_resume_that_never_began_is_still_kept(stage):
    first = failed(stage)
    stage.apply(flow("order", {"pack": step()}, approval=ASK))
    unbegun = stage.cancel(resume(stage, first))
    stage.apply(flow("order", ORDER))
    resume(stage, unbegun)
    assert work(stage) == ["pack", "ship"]


@pytest.mark.parametrize("then", ["outer", "nested"])
def test_a_nested_workflow_that_could_not_start_loses_nothing(stage, then):
    first = failed(stage, "outer")
    stage.switch(False, "order")
    second = resume(stage, first)
    stage.switch(True, "order")
    resume(stage, second if then == "outer" else steps_of(stage, second)["inner"])
    assert work(stage)[:2] == ["pack", "ship"]


def test_a_nested_workflow_that_was_resumed_alone_is_not_repeated_by_its_parent(stage):
    top = failed(stage, "top")
    alone = resume(stage, steps_of(stage, steps_of(stage, top)["outer"])["inner"])
    refused_for(stage, top, alone)
    assert work(stage) == ["pack", "ship"]
    again = resume(stage, top)
    assert work(stage) == ["tell"]
    assert stage.stored(again).status is Status.SUCCESS
    with pytest.raises(Conflict, match="No step"):
        resume(stage, steps_of(stage, steps_of(stage, again)["outer"])["inner"])


def test_a_nested_workflow_is_not_resumed_beside_its_parents_resume(stage):
    outer = failed(stage, "outer")
    stage.apply(flow("outer", OUTER, approval=ASK))
    refused_for(stage, steps_of(stage, outer)["inner"], resume(stage, outer))


def test_a_step_that_was_rerun_alone_is_kept_with_its_result(stage):
    stage.apply(flow("order", {**ORDER, "ship": step(after="pack", n="<steps.pack.n")}))
    first = failed(stage)
    alone = rerun(stage, steps_of(stage, first)["pack"])
    refused_for(stage, first, alone)
    [running] = stage.claim()
    stage.tell(running, Outcome(Status.SUCCESS, result='{"n":4}'))
    second = resume(stage, first)
    assert work(stage) == ["ship"]
    assert steps_of(stage, second)["ship"].params == {"n": 4}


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
def test_a_resume_that_would_repeat_a_success_is_refused(stage, steps, job, path):
    first = failed(stage, job)
    stage.apply(flow("wrap", {"charge": step("pay")}), flow("order", steps))
    with pytest.raises(Conflict, match=f"The step '{path}' succeeded"):
        resume(stage, first)
    stage.apply(flow("order", ORDER))
    resume(stage, first)
    assert work(stage)[:2] == ["pack", "ship"]


def test_renaming_a_nested_workflow_that_partly_succeeded_is_refused(stage):
    first = failed(stage, "outer")
    stage.apply(flow("outer", {"renamed": step("order")}))
    with pytest.raises(Conflict, match="'inner/charge' succeeded"):
        resume(stage, first)


def test_a_workflow_that_became_a_plain_job_is_not_resumed(stage):
    first = failed(stage)
    stage.apply(definition("order"))
    with pytest.raises(Conflict, match="no longer a workflow"):
        resume(stage, first)


def test_steps_that_did_not_succeed_may_be_changed(stage):
    first = failed(stage)
    stage.apply(flow("order", {"charge": step("pay"), "box": step("pay", after="charge")}))
    resume(stage, first)
    assert work(stage) == ["box"]


def test_a_line_outlives_the_runs_that_retention_deletes(stage, clock):
    stage.apply(flow("order", ORDER, retention=DAY, idempotency_ttl=9 * DAY))
    first = stage.run("order", key="kept-for-its-key")
    work(stage, failing={"pack"})
    for _ in range(2):
        resume(stage, first)
        assert work(stage, failing={"ship"})[-1] == "ship"
        clock.advance("13h")
        purge(stage)
    assert len(stage.detail(first).reruns) == 1
    resume(stage, first)
    assert work(stage) == ["ship"]
    clock.advance("2d")
    purge(stage)
    with pytest.raises(Conflict, match="is gone"):
        resume(stage, first)


def test_a_key_stands_for_one_kind_of_request_about_one_execution(stage):
    one, other, key = failed(stage), failed(stage), "morning-0001"
    made = resume(stage, one, key)
    assert resume(stage, one, key).id == made.id
    for reuse in (
        lambda: resume(stage, other, key),
        lambda: rerun(stage, one, key),
        lambda: stage.run("order", key),
    ):
        with pytest.raises(KeyReused):
            reuse()
