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
from oncegate.entrypoints.worker.steps import StepStarter
from oncegate.usecases.hooks import hook_deliveries, hooks
from oncegate.usecases.jobs import backfills, schedules
from oncegate.usecases.runs import timers, triggers
from oncegate.usecases.workers import attempts
from tests.support.flows import flow, states, step, steps_of, work
from tests.support.stage import HERE, definition

pytestmark = pytest.mark.both_databases

TASK, BUDGET, WIDTH, COUNT = definition("task"), 6, 10, 4
WIDE = {f"s{number}": step() for number in range(WIDTH)}


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(budget, "PER_COMMIT", BUDGET)


def count_steps(stage):
    return sum(each.step in WIDE for each in stage.executions())


def go_on(stage):
    """Do the deferred work, and return how many steps each commit started."""
    starter, before, started = StepStarter(stage.runtime), count_steps(stage), []
    while starter.resume_some():
        started.append(count_steps(stage) - before)
        before += started[-1]
    return started


def delivery(stage, clock):
    stage.apply(TASK, flow("flow", WIDE, on=(Subscription("alerts"),)))
    hook = stage.write(hooks.create, stage.local_caller, "alerts", "alertmanager", None)[0].hook
    sender = HookPrincipal(hook.tenant, hook.id, hook.name, hook.provider, hook.generation, HERE)
    events = [HookEvent(bytes([number]), None, {}) for number in range(COUNT)]
    plans = [hook_plans.plan("alerts", each, [stage.stored_job("flow")]) for each in events]
    stage.write(hook_deliveries._record, sender, stage.policy, plans)


def slots(stage, clock):
    stage.apply(TASK, *(flow(f"flow-{n}", WIDE, schedule="* * * * *") for n in range(COUNT)))
    clock.advance("1m")
    stage.write(schedules.fire_due, stage.runtime.calendar)


def backfill(stage, clock):
    stage.apply(TASK, flow("flow", WIDE, schedule="* * * * *"))
    period = backfills.Period(clock.now - timedelta(minutes=COUNT, seconds=-1))
    store, calendar = stage.runtime.store, stage.runtime.calendar
    backfills.backfill(store, stage.local_caller, calendar, "flow", period)


def expiries(stage, clock):
    """Each workflow's first step is a request for approval that expires."""
    ask = definition("ask", approval=Approval(("ada",), timedelta(hours=1)))
    after = {name: step(after="first", when="always") for name in WIDE}
    stage.apply(TASK, ask, flow("flow", {"first": step("ask"), **after}))
    for _ in range(COUNT):
        stage.run("flow")
    clock.advance("1h")
    stage.write(timers.release_due)


def finishes(stage, clock):
    stage.apply(TASK, flow("flow", {"first": step()} | {n: step(after="first") for n in WIDE}))
    for _ in range(COUNT):
        stage.run("flow")
    end = NewOutput.of(b""), Outcome(Status.SUCCESS)
    stage.check_in(*(attempts.AttemptUpdate(each, *end) for each in stage.claim()))


@pytest.mark.parametrize("event", [delivery, slots, backfill, expiries, finishes])
def test_the_budget_belongs_to_the_commit_and_every_step_starts_once(stage, clock, event):
    event(stage, clock)
    assert count_steps(stage) == BUDGET
    assert max(go_on(stage)) == BUDGET
    assert count_steps(stage) == COUNT * WIDTH


def test_tenants_take_turns_at_deferred_work(stage, runtime, clock):
    delivery(stage, clock)
    clock.advance("1s")
    late = stage.abroad
    late.apply(TASK, flow("flow", WIDE))
    late.run("flow")
    starter = StepStarter(runtime)
    for _ in range(2):
        starter.resume_some()
    assert BUDGET < count_steps(stage) <= 2 * BUDGET
    assert count_steps(late) == WIDTH


def test_the_end_of_a_step_leaves_a_deferred_workflow_to_its_turn(stage):
    stage.apply(TASK, flow("flow", WIDE))
    workflow = stage.run("flow")
    assert len(work(stage)) == BUDGET
    go_on(stage)
    assert (len(work(stage)), stage.stored(workflow).status) == (WIDTH - BUDGET, Status.SUCCESS)


def nested(stage):
    inner = flow("inner", WIDE | {"last": step(after=" ".join(WIDE), when="always")})
    stage.apply(TASK, inner, flow("flow", {f"part{n}": step("inner") for n in range(BUDGET + 1)}))
    workflow = stage.run("flow")
    go_on(stage)
    return workflow


def test_a_large_workflow_stops_over_several_commits_and_starts_nothing_meanwhile(stage):
    workflow = nested(stage)
    running = stage.claim(free=WIDTH * (BUDGET + 1) - 2)
    stage.cancel(workflow)
    parts = steps_of(stage, workflow).values()
    assert sum(each.cancelling for each in parts) == BUDGET
    assert stage.claim() == []
    for each in running:
        stage.finish(each)
    assert not any("last" in states(stage, each) for each in parts)
    go_on(stage)
    assert {each.status for each in steps_of(stage, workflow).values()} == {Status.CANCELLED}
    assert (stage.claim(), stage.stored(workflow).status) == ([], Status.CANCELLED)


def test_a_resume_copies_the_successes_of_one_nested_workflow_in_a_commit(stage):
    workflow = nested(stage)
    while work(stage, failing={"last"}) or go_on(stage):
        pass
    before = count_steps(stage)
    stage.start(triggers.rerun, stage.local_caller, workflow.id, None, True)
    assert max(count_steps(stage) - before, *go_on(stage)) == WIDTH
    assert work(stage) == ["last"] * (BUDGET + 1)
