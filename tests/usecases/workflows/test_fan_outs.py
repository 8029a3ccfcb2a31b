"""A step with `for_each` runs its job once for each item."""

import json
from datetime import timedelta

import pytest

from oncegate.domain.errors import Conflict, Damaged
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.steps import Source
from oncegate.domain.runs.executions import Outcome, Status, Wait
from oncegate.domain.workflows import budget, fan_outs
from oncegate.entrypoints.housekeeping.scheduler import StepStarter
from oncegate.usecases.runs import approvals, triggers
from tests.support.driver import definition
from tests.support.flows import each, flow, step, steps_of

pytestmark = pytest.mark.both_databases

NUMBER = (Param("n", ParamType.INTEGER),)


def start(driver, items, *, rules=None, **options):
    bill = definition("bill", params=NUMBER, **rules or {})
    driver.apply(bill, flow("flow", {"bill": each(items, "bill", n="<item", **options)}))
    return driver.run("flow")


def claim(driver, free=50):
    while StepStarter(driver.runtime).resume_some():
        pass
    return driver.claim(free)


def work(driver, failing=(), name="n"):
    """Run all that can run. Each item's result is its value. Returns the values, in order."""
    ran = []
    while claimed := claim(driver):
        for held in claimed:
            ran.append(value := held.params.get(name))
            status = Status.FAILED if value in failing else Status.SUCCESS
            driver.tell(held, Outcome(status, result=json.dumps({name: value})))
    return ran


def resume(driver, workflow, **secrets):
    rerun = driver.start(triggers.rerun, driver.local_caller, workflow.id, None, True, secrets)
    return rerun.execution


def fan_out(driver, workflow, name="bill"):
    return steps_of(driver, workflow)[name]


def test_each_item_runs_once_within_max_parallel_and_the_result_keeps_the_order(driver):
    workflow = start(driver, [10, 11, 12], max_parallel=2)
    first, second = claim(driver)
    assert claim(driver) == []
    driver.tell(second, Outcome(Status.SUCCESS, result='{"paid":2}'))
    [third] = claim(driver)
    driver.tell(third, Outcome(Status.SUCCESS, result='{"paid":3}'))
    driver.finish(first)
    assert [(held.item, held.params["n"]) for held in (first, second, third)] == [
        (0, 10),
        (1, 11),
        (2, 12),
    ]
    assert json.loads(fan_out(driver, workflow).result) == {
        "items": [None, {"paid": 2}, {"paid": 3}]
    }
    assert driver.stored(workflow).status is Status.SUCCESS


def test_an_empty_list_succeeds(driver):
    workflow = start(driver, [])
    assert fan_out(driver, workflow).result == '{"items":[]}'
    assert workflow.status is Status.SUCCESS


def test_the_other_items_still_run_after_a_failure_and_a_resume_runs_only_the_failed(driver):
    workflow = start(driver, list(range(7)), max_parallel=3)
    assert work(driver, failing=(1, 5)) == list(range(7))
    assert fan_out(driver, workflow).reason == "2 of its 7 items did not succeed."
    start_again = flow("flow", {"bill": each([99], "bill", n="<item")})
    driver.apply(start_again)  # A resume takes the stored list.
    again = resume(driver, workflow)
    assert work(driver, failing=(5,)) == [1, 5]
    last = resume(driver, again)
    assert work(driver) == [5]
    assert json.loads(fan_out(driver, last).result) == {"items": [{"n": n} for n in range(7)]}


def test_a_resume_that_is_cancelled_midway_loses_no_success(driver):
    workflow = start(driver, list(range(6)), max_parallel=1)
    work(driver, failing=(1, 2, 4))
    cancelled = resume(driver, workflow)
    driver.cancel(cancelled)
    assert driver.stored(cancelled).status is Status.CANCELLED
    resume(driver, cancelled)
    assert work(driver) == [1, 2, 4]


def test_a_resume_keeps_an_item_that_was_rerun_by_itself(driver):
    workflow = start(driver, [0, 1, 2])
    work(driver, failing=(0, 2))
    whole = fan_out(driver, workflow)
    with pytest.raises(Conflict, match="gets its list from its workflow"):
        driver.start(triggers.rerun, driver.local_caller, whole.id, None)
    item_id = driver.read(lambda tx: tx.items.at(whole.id, 0))
    driver.start(triggers.rerun, driver.local_caller, item_id, None)
    assert work(driver) == [0]
    resume(driver, workflow)
    assert work(driver) == [2]


def test_a_resume_is_refused_if_the_step_was_renamed_after_an_item_succeeded(driver):
    workflow = start(driver, [0, 1])
    work(driver, failing=(1,))
    driver.apply(flow("flow", {"renamed": each([0, 1], "bill", n="<item")}))
    with pytest.raises(Conflict, match="'bill' succeeded"):
        resume(driver, workflow)


def test_fail_fast_starts_no_more_and_lets_running_items_end(driver, monkeypatch):
    monkeypatch.setattr(budget, "PER_COMMIT", 3)
    workflow = start(driver, list(range(20)), max_parallel=10, fail_fast=True)
    failing, running = claim(driver, 2)
    driver.finish(failing, Status.FAILED)
    assert driver.claim() == []  # One commit could not withdraw all that wait.
    assert claim(driver) == []
    assert driver.stored(workflow).status is Status.RUNNING
    driver.finish(running)
    assert claim(driver) == []
    assert fan_out(driver, workflow).reason == "19 of its 20 items did not succeed."
    resume(driver, workflow)
    assert work(driver) == [0, *range(2, 20)]


def test_cancelling_reaches_every_item_in_bounded_commits(driver, monkeypatch):
    monkeypatch.setattr(budget, "PER_COMMIT", 4)
    workflow = start(driver, list(range(30)), max_parallel=12)
    assert sum(each.item is not None for each in driver.executions()) <= 4
    running = claim(driver, 2)
    driver.cancel(workflow)
    assert sum(each.status is Status.CANCELLED for each in driver.executions()) <= 4
    assert claim(driver) == []
    for held in running:
        assert driver.stored(held).cancelling
        driver.finish(held, Status.CANCELLED)
    assert claim(driver) == []
    assert {each.status for each in driver.executions()} == {Status.CANCELLED}


def test_approval_applies_once_to_the_whole(driver):
    workflow = start(driver, [0, 1, 2], rules={"approval": Approval(("ada",), timedelta(hours=1))})
    whole = fan_out(driver, workflow)
    assert (whole.waiting_for, claim(driver)) == (Wait.APPROVAL, [])
    driver.write(approvals.decide, driver.local_caller, whole.id, Verdict.APPROVE)
    assert work(driver) == [0, 1, 2]


@pytest.mark.parametrize("overlap", [Overlap.QUEUE, Overlap.LATEST])
def test_overlap_applies_once_to_the_whole(driver, overlap):
    start(driver, [0, 1, 2], rules={"overlap": overlap}, max_parallel=2)
    assert driver.run("bill", n=7).waiting_for is Wait.OVERLAP
    for held in (together := claim(driver)):
        driver.finish(held)
    assert len(together) == 2
    assert work(driver) == [2, 7]


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ({"ids": "1,2"}, "The value at steps.list.ids is not a list."),
        ({"ids": None}, "The value at steps.list.ids is not a list."),
        ({}, "There is no value at steps.list.ids."),
        (
            {"ids": [0] * 10_001},
            "The list at steps.list.ids has 10001 items, and the limit is 10000.",
        ),
    ],
)
def test_a_bad_list_fails_its_step_before_any_item_starts(driver, result, reason):
    steps = {"list": step(), "bill": each(Source("steps.list.ids"), "bill", "list", n="<item")}
    driver.apply(definition("task"), definition("bill", params=NUMBER), flow("flow", steps))
    workflow = driver.run("flow")
    driver.tell(claim(driver)[0], Outcome(Status.SUCCESS, result=json.dumps(result)))
    failed = fan_out(driver, workflow)
    assert (failed.status, failed.reason, claim(driver)) == (Status.FAILED, reason, [])


def test_an_item_with_a_wrong_value_fails_alone_and_patterns_are_matched(driver):
    host = definition("ping", params=(Param("host", pattern="[a-z]+"),))
    steps = {
        "list": step(),
        "ping": each(Source("steps.list.all"), "ping", "list", host="<item.name"),
    }
    driver.apply(definition("task"), host, flow("flow", steps))
    workflow = driver.run("flow")
    listed = [{"name": "web"}, {"name": "; rm"}, {"name": 3}, {}, {"name": "db"}]
    driver.tell(claim(driver)[0], Outcome(Status.SUCCESS, result=json.dumps({"all": listed})))
    assert work(driver, name="host") == ["web", "db"]
    assert fan_out(driver, workflow, "ping").reason == "3 of its 5 items did not succeed."


def test_nested_fan_outs_share_one_limit_and_resume_item_by_item(driver, monkeypatch):
    monkeypatch.setattr(fan_outs, "MAX_ITEMS", 9)
    inner = flow("inner", {"bill": each([0, 1, 2], "bill", n="<item")})
    outer = flow("flow", {"all": each(["a", "b", "c"], "inner", max_parallel=1)})
    driver.apply(definition("bill", params=NUMBER), inner, outer)
    workflow = driver.run("flow")
    assert work(driver, failing=(1,)) == [0, 1, 2] * 2
    assert any("would have 12 items in all" in (each.reason or "") for each in driver.executions())
    monkeypatch.setattr(fan_outs, "MAX_ITEMS", 12)
    again = resume(driver, workflow)
    assert work(driver) == [1, 1, 0, 1, 2]
    assert driver.stored(again).status is Status.SUCCESS


def test_a_masked_entry_reaches_its_item_as_a_secret_and_so_does_an_items_result(driver):
    use = definition("use", params=(Param("path"),))
    steps = {
        "list": step(),
        "dump": each(Source("steps.list.paths"), "use", "list", path="<item"),
        "load": each(Source("steps.dump.items"), "use", "dump", path="<item.file"),
    }
    driver.apply(definition("task"), use, flow("flow", steps))
    driver.run("flow")
    whole = '{"paths":["/a","/hunter2"]}'
    masked = whole.replace("hunter2", "***")
    driver.tell(claim(driver)[0], Outcome(Status.SUCCESS, result=masked, whole_result=whole))
    for _ in "dump", "load":
        plain, secret = driver.check_in(free=2).claimed
        assert (plain.execution.params, plain.secrets) == ({"path": "/a"}, {})
        assert (secret.execution.params, secret.secrets) == ({"path": "***"}, {"path": "/hunter2"})
        driver.tell(plain.execution, Outcome(Status.SUCCESS, result='{"file":"/a"}'))
        results = {"result": '{"file":"/***"}', "whole_result": '{"file":"/hunter2"}'}
        driver.tell(secret.execution, Outcome(Status.SUCCESS, **results))
    assert "hunter2" not in repr(driver.executions())


def test_a_secret_list_is_erased_at_the_end_and_a_resume_takes_it_again(driver):
    keys = (Param("keys", ParamType.LIST, secret=True),)
    steps = {"bill": each(Source("params.keys"), "use", key="<item")}
    driver.apply(definition("use", params=(Param("key"),)), flow("flow", steps, params=keys))
    workflow = driver.run("flow", keys=["one", "two"])
    first, second = claim(driver)
    driver.finish(first)
    driver.finish(second, Status.FAILED)
    whole = fan_out(driver, workflow)
    with pytest.raises(Damaged):
        driver.read(lambda tx: tx.secrets.items(whole.id, range(2)))
    shorter = resume(driver, workflow, keys=["two"])
    assert "another length" in fan_out(driver, shorter).reason
    resume(driver, workflow, keys=["one", "two"])
    assert [each.secrets for each in driver.check_in(free=2).claimed] == [{"key": "two"}]


def test_disabling_the_job_starts_no_more_items(driver):
    workflow = start(driver, [0, 1, 2], max_parallel=1)
    [held] = claim(driver)
    driver.switch(False, "bill")
    driver.finish(held)
    assert fan_out(driver, workflow).reason == "Its job is disabled."


def test_results_that_are_too_large_together_fail_nothing_that_succeeded(driver, monkeypatch):
    monkeypatch.setattr(fan_outs, "MAX_RESULT_BYTES", 10)
    workflow = start(driver, [0, 1, 2])
    work(driver)
    whole = fan_out(driver, workflow)
    assert (whole.status, whole.result, whole.reason) == (
        Status.SUCCESS,
        None,
        fan_outs.RESULT_TOO_LARGE,
    )
