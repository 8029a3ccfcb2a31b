"""A workflow's course, on both databases."""

from datetime import timedelta

import pytest

from oncegate.domain.errors import Conflict, ExecutionAccessDenied, JobAccessDenied
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Overlap, Rules
from oncegate.domain.jobs.targets import Command
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Status
from oncegate.domain.values import replace
from oncegate.domain.workers import stuck_functions
from oncegate.domain.workflows.budget import PER_COMMIT
from oncegate.entrypoints.housekeeping.scheduler import StepStarter
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.runs import executions, lifecycle, timers, triggers
from oncegate.usecases.upkeep import monitoring, recovery, retention
from tests.support.driver import Driver, definition
from tests.support.flows import DIAMOND, flow, states, step, steps_of, work
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)
TASK = definition("task", params=(Param("n", ParamType.INTEGER),))


def begin(driver, steps, *others, **rules):
    driver.apply(TASK, *others, flow("flow", steps, **rules))
    return driver.run("flow")


def rerun_failed(driver, workflow):
    return driver.start(triggers.rerun, driver.local_caller, workflow.id, None, True).execution


def test_each_step_starts_in_the_commit_that_ends_the_last_before_it(driver):
    workflow = begin(driver, DIAMOND)
    assert (workflow.status, workflow.waiting_for) == (Status.RUNNING, "steps")
    [a] = driver.claim()
    assert (a.parent_id, a.step, a.cause, a.trigger_type) == (workflow.id, "a", "step", "MANUAL")
    driver.finish(a)
    b, c = driver.claim()
    driver.finish(b)
    assert "d" not in states(driver, workflow)
    driver.finish(c)
    assert work(driver) == ["d"]
    assert driver.stored(workflow).status is Status.SUCCESS


def test_when_decides_what_follows_a_failure(driver):
    steps = {
        "a": step(),
        "b": step(after="a"),
        "tell": step(after="b", when="failure"),
        "tidy": step(after="b", when="always"),
        "fine": step(),
        "unused": step(after="fine", when="failure"),
    }
    workflow = begin(driver, steps)
    assert sorted(work(driver, failing={"a"})) == ["a", "fine", "tell", "tidy"]
    assert [states(driver, workflow)[name] for name in ("b", "unused")] == ["SKIPPED"] * 2
    ended = driver.stored(workflow)
    assert (ended.status, ended.reason) == (Status.FAILED, "Steps that failed: a.")


def test_values_come_from_parameters_and_results(driver):
    steps = {"a": step(n="<params.n"), "b": step(after="a", n="<steps.a.rows.new")}
    driver.apply(TASK, flow("flow", steps, params=TASK.rules.params))
    workflow = driver.run("flow", n=7)
    work(driver, a={"rows": {"new": 3}})
    assert {k: v.params for k, v in steps_of(driver, workflow).items()} == {
        "a": {"n": 7},
        "b": {"n": 3},
    }


def test_a_step_that_cannot_run_has_failed(driver):
    others = definition("off"), definition("busy", overlap=Overlap.SKIP, runs_on=("far",))
    driver.apply(definition("gone"), source="other.toml")
    steps = {
        "a": step(),
        "missing": step(after="a", n="<steps.a.nothing"),
        "wrong": step(after="a", n="<steps.a.text"),
        **{name: step(name, after="a") for name in ("off", "gone", "busy")},
    }
    workflow = begin(driver, steps, *others)
    driver.switch(False, "off")
    driver.apply(source="other.toml", prune=True)
    driver.run("busy")
    assert work(driver, a={"text": "seven"}) == ["a"]
    assert {name: run.reason for name, run in steps_of(driver, workflow).items()} == {
        "a": None,
        "missing": "There is no value at steps.a.nothing.",
        "wrong": "The parameter 'n' must be of type integer.",
        "off": "Its job is disabled.",
        "gone": "Its job has been removed.",
        "busy": "An earlier execution had not ended.",
    }
    assert driver.stored(workflow).reason == "Steps that failed: missing, wrong, off, gone, busy."


def test_a_step_keeps_its_own_rules_and_inherits_the_slot_and_askers(driver, clock):
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    jobs = definition("ask", approval=Approval(("ada",), HOUR)), definition("db", pool="db")
    driver.apply(*jobs, flow("flow", {"ask": step("ask"), "x": step("db"), "y": step("db")}))
    wanted = Start(Cause.SCHEDULE, "scheduler", slot=clock.now, askers=frozenset({"bo"}))
    workflow = driver.write(lifecycle.start, driver.stored_job("flow"), wanted)
    [first] = driver.claim()
    assert states(driver, workflow) == {"ask": "approval", "x": "RUNNING", "y": "pool"}
    driver.finish(first)
    ask = steps_of(driver, workflow)["ask"]
    assert (ask.trigger_type, ask.scheduled_for, ask.askers) == ("SCHEDULED", clock.now, {"bo"})
    work(driver)
    clock.advance("1h")
    driver.write(timers.release_due)
    assert driver.stored(workflow).reason == "Steps that failed: ask."


def test_definitions_are_pinned_at_every_level_when_it_is_accepted(driver):
    inner = flow("inner", {"x": step()})
    workflow = begin(driver, {"a": step(), "b": step("inner", after="a")}, inner)
    before = driver.stored_job("task").revision
    driver.apply(definition("task", Command(("false",), "/")), flow("inner", {"y": step()}))
    assert work(driver) == ["a", "x"]
    assert steps_of(driver, steps_of(driver, workflow)["b"])["x"].revision == before


@pytest.mark.parametrize("how", [Status.CANCELLED, Status.TIMED_OUT])
def test_cancel_and_timeout_reach_every_step_and_start_no_other(driver, clock, how):
    long = definition("long", lease=3 * HOUR, timeout=None)
    inner = flow("inner", {"x": step("long"), "y": step(after="x", when="always")})
    steps = {"in": step("inner"), "far": step("far"), "z": step(after="in far", when="always")}
    workflow = begin(driver, steps, long, inner, definition("far", runs_on=("far",)), timeout=HOUR)
    [x] = driver.claim()
    if how is Status.CANCELLED:
        driver.cancel(workflow)
    clock.advance("1h")
    driver.write(timers.release_due)
    assert states(driver, workflow) == {"in": "steps", "far": "CANCELLED"}
    assert driver.stored(x).cancelling
    driver.finish(x)
    assert (driver.claim(), driver.stored(workflow).status) == ([], how)
    assert states(driver, workflow) == {"in": "CANCELLED", "far": "CANCELLED"}


def test_a_pattern_is_matched_by_a_worker_and_not_in_the_commit(driver, runtime):
    code = definition("code", params=(Param("text", pattern="[a-z]+"),))
    steps = {"a": step()} | {
        name: step("code", after="a", text=f"<steps.a.{name}") for name in ("good", "bad")
    }
    workflow = begin(driver, steps, code)
    assert work(driver, a={"good": "abc", "bad": "; rm"}) == ["a"]
    assert StepStarter(runtime).resume_some()
    assert states(driver, workflow) == {"a": "SUCCESS", "good": "worker", "bad": "FAILED"}
    assert not StepStarter(runtime).resume_some()


def test_a_queue_of_workflows_that_fail_at_once_is_worked_off_in_bounded_commits(driver, runtime):
    first = begin(driver, {"a": step()}, overlap=Overlap.QUEUE)
    job, count = driver.stored_job("flow"), PER_COMMIT // 2
    wanted = Start(Cause.LIBRARY, "olive")
    *_, last = driver.write(lambda tx: [lifecycle.start(tx, job, wanted) for _ in range(count)])
    driver.switch(False, "task")
    work(driver)
    assert (driver.stored(first).status, driver.stored(last).waiting_for) == ("SUCCESS", "overlap")
    while StepStarter(runtime).resume_some():
        pass
    assert driver.stored(last).status is Status.FAILED


def test_a_cycle_that_slipped_past_apply_fails_when_it_is_accepted(driver):
    workflow = begin(driver, {"a": step("other")}, flow("other", {"b": step("flow")}))
    assert workflow.status is Status.FAILED
    assert workflow.reason == "Workflows form a cycle: flow -> other -> flow."


def test_two_steps_that_end_at_once_on_two_nodes_start_their_successor_once(driver, runtime):
    other = Runtime(replace(runtime.setup)).open()
    driver.apply(TASK, flow("flow", {"b": step(), "c": step(), "d": step(after="b c")}))
    try:
        for _ in range(10):
            workflow = driver.run("flow")
            b, c = driver.claim()
            at_once(lambda b=b: driver.finish(b), lambda c=c: Driver(other).finish(c))
            assert work(driver) == ["d"]
            assert driver.stored(workflow).status is Status.SUCCESS
    finally:
        other.close()


def test_a_rerun_of_failed_steps_keeps_the_successes_at_every_level(driver):
    inner = flow("inner", {"x": step(), "y": step(after="x")})
    steps = {
        "a": step(),
        "in": step("inner", after="a"),
        "use": step(after="in", n="<steps.a.n"),
        "tell": step(after="in", when="failure"),
        "tidy": step(after="use", when="always"),
    }
    first = begin(driver, steps, inner)
    with pytest.raises(Conflict, match="not ended"):
        rerun_failed(driver, first)
    work(driver, failing={"y"}, a={"n": 5})
    second = rerun_failed(driver, first)
    assert work(driver, failing={"use"}) == ["y", "use", "tidy"]
    third = rerun_failed(driver, second)
    assert work(driver) == ["use", "tidy"]
    assert steps_of(driver, third)["use"].params == {"n": 5}
    assert driver.stored(third).status is Status.SUCCESS
    for wrong in third, steps_of(driver, first)["a"]:
        with pytest.raises(Conflict):
            rerun_failed(driver, wrong)


def test_a_grant_on_a_workflow_covers_only_running_its_steps_through_it(driver):
    driver.apply(definition("task", share_output=True), flow("flow", DIAMOND, share_output=True))
    caller = driver.service(jobs=["flow"])
    workflow = driver.trigger(caller, "flow").execution
    a = steps_of(driver, workflow)["a"]
    with pytest.raises(JobAccessDenied):
        driver.trigger(caller, "task")
    with pytest.raises(ExecutionAccessDenied):
        driver.read(executions.report, caller, a.id)
    with pytest.raises(ExecutionAccessDenied):
        driver.write(executions.cancel_own, driver.service(jobs=["flow", "task"]), a.id)
    work(driver, d={"secret": 1})
    report = driver.read(executions.report, caller, workflow.id)
    assert (report.execution.status, report.output, report.result) == ("SUCCESS", "", None)


def test_steps_are_kept_as_long_as_their_workflow(driver, runtime, clock):
    driver.apply(definition("task", retention=HOUR), flow("flow", DIAMOND, retention=48 * HOUR))
    driver.run("flow")
    work(driver)
    for pause, left in ("47h", 5), ("2h", 0):
        clock.advance(pause)
        while retention.purge(runtime.store, runtime.blobs, runtime.policy):
            pass
        assert len(driver.executions()) == left


def test_a_waiting_workflow_is_in_no_queue_metric_and_is_lost_in_a_restore(driver, runtime, clock):
    begin(driver, DIAMOND)
    [pending] = driver.read(lambda tx: tx.totals.pending("default"))
    assert pending.job_id == driver.stored_job("task").id
    ids = [each.id for each in driver.executions()]
    driver.write(recovery.resume, driver.local_caller, runtime.calendar, ids, clock.now)
    assert [each.status for each in driver.executions()] == [Status.LOST] * 2


def test_a_slow_workflow_is_noticed(driver, clock):
    workflow = begin(driver, DIAMOND, warn_after=HOUR)
    clock.advance("61m")
    assert driver.read(monitoring.slow_executions) == [workflow.id]


def test_a_stuck_function_may_not_end_a_step_or_give_up_a_pools_slot(driver):
    begin(driver, DIAMOND)
    [held] = driver.claim()
    alone = replace(held, parent_id=None)
    cases = held, replace(alone, pool="db"), alone
    held_up = [stuck_functions.holds_others(Rules(), each) for each in cases]
    assert held_up == [True, True, False]
