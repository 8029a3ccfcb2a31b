"""However much one event starts or stops, a commit moves few steps, and tenants take turns."""

from datetime import timedelta

import pytest

from oncegate.domain.access.principals import HookPrincipal
from oncegate.domain.hooks import hook_plans
from oncegate.domain.hooks.providers.base import HookEvent
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.subscriptions import Subscription
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.workflows import budget
from oncegate.entrypoints.housekeeping.scheduler import StepStarter
from oncegate.usecases.hooks import hook_deliveries, hooks
from oncegate.usecases.jobs import backfills, schedules
from oncegate.usecases.runs import timers, triggers
from tests.support.driver import HERE, definition, report_on
from tests.support.flows import flow, states, step, steps_of, work

pytestmark = pytest.mark.both_databases

TASK, BUDGET, WIDTH, COUNT = definition("task"), 6, 10, 4
WIDE = {f"s{number}": step() for number in range(WIDTH)}


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(budget, "PER_COMMIT", BUDGET)


def count_steps(driver):
    return sum(each.step in WIDE for each in driver.executions())


def go_on(driver):
    """Do the deferred work, and return how many steps each commit started."""
    starter, before, started = StepStarter(driver.runtime), count_steps(driver), []
    while starter.resume_some():
        started.append(count_steps(driver) - before)
        before += started[-1]
    return started


def delivery(driver, clock):
    driver.apply(TASK, flow("flow", WIDE, on=(Subscription("alerts"),)))
    hook = driver.write(hooks.create, driver.local_caller, "alerts", "alertmanager", None)[0].hook
    sender = HookPrincipal(hook.tenant, hook.id, hook.name, hook.provider, hook.generation, HERE)
    events = [HookEvent(bytes([number]), None, {}) for number in range(COUNT)]
    plans = [hook_plans.plan("alerts", each, [driver.stored_job("flow")]) for each in events]
    driver.write(hook_deliveries._record, sender, driver.policy, plans)


def slots(driver, clock):
    driver.apply(TASK, *(flow(f"flow-{n}", WIDE, schedule="* * * * *") for n in range(COUNT)))
    clock.advance("1m")
    driver.write(schedules.fire_due, driver.runtime.calendar)


def backfill(driver, clock):
    driver.apply(TASK, flow("flow", WIDE, schedule="* * * * *"))
    period = backfills.Period(clock.now - timedelta(minutes=COUNT, seconds=-1))
    store, calendar = driver.runtime.store, driver.runtime.calendar
    backfills.backfill(store, driver.local_caller, calendar, "flow", period)


def expiries(driver, clock):
    """Each workflow's first step is a request for approval that expires."""
    ask = definition("ask", approval=Approval(("ada",), timedelta(hours=1)))
    after = {name: step(after="first", when="always") for name in WIDE}
    driver.apply(TASK, ask, flow("flow", {"first": step("ask"), **after}))
    for _ in range(COUNT):
        driver.run("flow")
    clock.advance("1h")
    driver.write(timers.release_due)


def finishes(driver, clock):
    driver.apply(TASK, flow("flow", {"first": step()} | {n: step(after="first") for n in WIDE}))
    for _ in range(COUNT):
        driver.run("flow")
    end = NewOutput.of(b""), Outcome(Status.SUCCESS)
    driver.check_in(*(report_on(each, *end) for each in driver.claim()))


@pytest.mark.parametrize("event", [delivery, slots, backfill, expiries, finishes])
def test_the_budget_belongs_to_the_commit_and_every_step_starts_once(driver, clock, event):
    event(driver, clock)
    assert count_steps(driver) == BUDGET
    assert max(go_on(driver)) == BUDGET
    assert count_steps(driver) == COUNT * WIDTH


def test_tenants_take_turns_at_deferred_work(driver, runtime, clock):
    delivery(driver, clock)
    clock.advance("1s")
    late = driver.abroad
    late.apply(TASK, flow("flow", WIDE))
    late.run("flow")
    starter = StepStarter(runtime)
    for _ in range(2):
        starter.resume_some()
    assert BUDGET < count_steps(driver) <= 2 * BUDGET
    assert count_steps(late) == WIDTH


def test_the_end_of_a_step_leaves_a_deferred_workflow_to_its_turn(driver):
    driver.apply(TASK, flow("flow", WIDE))
    workflow = driver.run("flow")
    assert len(work(driver)) == BUDGET
    go_on(driver)
    assert (len(work(driver)), driver.stored(workflow).status) == (WIDTH - BUDGET, Status.SUCCESS)


def nested(driver):
    inner = flow("inner", WIDE | {"last": step(after=" ".join(WIDE), when="always")})
    driver.apply(TASK, inner, flow("flow", {f"part{n}": step("inner") for n in range(BUDGET + 1)}))
    workflow = driver.run("flow")
    go_on(driver)
    return workflow


def test_a_large_workflow_stops_over_several_commits_and_starts_nothing_meanwhile(driver):
    workflow = nested(driver)
    running = driver.claim(free=WIDTH * (BUDGET + 1) - 2)
    driver.cancel(workflow)
    parts = steps_of(driver, workflow).values()
    assert sum(each.cancelling for each in parts) == BUDGET
    assert driver.claim() == []
    for each in running:
        driver.finish(each)
    assert not any("last" in states(driver, each) for each in parts)
    go_on(driver)
    assert {each.status for each in steps_of(driver, workflow).values()} == {Status.CANCELLED}
    assert (driver.claim(), driver.stored(workflow).status) == ([], Status.CANCELLED)


def test_a_resume_copies_the_successes_of_one_nested_workflow_in_a_commit(driver):
    workflow = nested(driver)
    while work(driver, failing={"last"}) or go_on(driver):
        pass
    before = count_steps(driver)
    driver.start(triggers.rerun, driver.local_caller, workflow.id, None, True)
    assert max(count_steps(driver) - before, *go_on(driver)) == WIDTH
    assert work(driver) == ["last"] * (BUDGET + 1)
