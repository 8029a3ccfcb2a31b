"""What runs is pinned, and what limits it is the job as it is now."""

from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.alerts.failing_jobs import missed_its_slot
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Misfire, Overlap
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.worker.scheduler import Scheduler
from oncegate.usecases.jobs import schedules
from oncegate.usecases.queue import completion
from oncegate.usecases.runs import approvals, lifecycle, reviews, timers, triggers
from oncegate.usecases.workers import attempts, backlogs, relaying, workers
from tests.support.backlogs import multiply, work_of
from tests.support.flows import flow, step
from tests.support.races import at_once
from tests.support.stage import WORKER, Broker, definition

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)
ASKED = Approval(("ada",), 24 * HOUR)
LATEST = {"overlap": Overlap.LATEST}
GPU = frozenset({"gpu"})


@pytest.fixture
def pool(stage):
    stage.write(lambda tx: tx.pools.add(Pool("default", "db", "pools.toml", 1)))


@pytest.fixture(params=["reviewed", "interrupted"])
def edit(request, stage, monkeypatch):
    """An edit whose process lives to review what waits, or dies after its first commit."""
    monkeypatch.setattr(reviews, "BATCH", 2)

    def edit(name="report", **rules):
        stage.job(name, **rules)
        if request.param == "reviewed":
            review(stage)

    return edit


def review(stage):
    reviews.finish(stage.runtime.store, "default")


def states(stage, *executions):
    return [(each := stage.stored(one)).waiting_for or each.status for one in executions]


def ids(executions):
    return [each.id for each in executions]


def drain(stage):
    """The ids of what runs side by side, round after round."""
    rounds = []
    while claimed := stage.claim():
        rounds.append(ids(claimed))
        for each in claimed:
            stage.finish(each)
    return rounds


def start(stage, cause=Cause.LIBRARY, **options):
    return stage.write(lifecycle.start, stage.stored_job(), Start(cause, "olive", **options))


def approve(stage, execution):
    return stage.write(approvals.decide, stage.local_caller, execution.id, Verdict.APPROVE)


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_a_new_limit_counts_what_runs_and_holds_what_waits(stage, pool, edit, limit):
    stage.job()
    running, waiting = stage.running(), [stage.run() for _ in range(5)]
    edit(**limit)
    assert stage.claim() == []
    stage.finish(running)
    assert drain(stage) == [[each.id] for each in waiting]


@pytest.mark.parametrize(("overlap", "survivor"), [(Overlap.SKIP, 0), (Overlap.LATEST, 4)])
def test_a_new_overlap_skips_what_waits(stage, edit, overlap, survivor):
    stage.job()
    waiting = [stage.run() for _ in range(5)]
    edit(overlap=overlap)
    assert drain(stage) == [[waiting.pop(survivor).id]]
    assert states(stage, *waiting) == [Status.SKIPPED] * 4


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_a_new_limit_holds_for_retries(stage, clock, pool, edit, limit):
    stage.job(retries=1)
    for each in [stage.running() for _ in range(3)]:
        stage.finish(each, Status.FAILED)
    edit(**limit)
    clock.advance("1s")
    assert [len(each) for each in drain(stage)] == [1, 1, 1]


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_a_pinned_step_obeys_its_job_as_it_is_now(stage, pool, edit, limit):
    steps = {"a": step(), "b": step(after="a"), "c": step(after="a")}
    stage.apply(definition("task"), flow("nightly", steps))
    stage.run("nightly")
    edit("task", **limit)
    assert [len(each) for each in drain(stage)] == [1, 1, 1]


@pytest.mark.parametrize(("then", "now"), [(ASKED, None), (None, ASKED)])
def test_a_step_needs_the_approval_of_then_or_of_now(stage, then, now):
    steps = {"a": step("report"), "b": step(after="a")}
    stage.apply(definition(), definition("task", approval=then), flow("nightly", steps))
    running = stage.running("nightly")
    stage.job("task", approval=now)
    stage.finish(running)
    assert stage.executions()[-1].waiting_for == "approval"


def test_a_scheduler_finishes_the_review_in_bounded_commits(stage, runtime, monkeypatch):
    monkeypatch.setattr(reviews, "BATCH", 2)
    stage.job(overlap=Overlap.QUEUE)
    stage.running()
    waiting = [stage.run() for _ in range(5)]
    stage.job()
    released = []
    for _ in range(3):
        Scheduler(runtime).step()
        released.append(states(stage, *waiting).count("worker"))
    assert (released, stage.read(reviews.pending)) == ([2, 4, 5], [])


def test_a_raised_priority_moves_what_waits(stage, apply):
    jobs = '[jobs.a]\ncommand = "true"\n[jobs.b]\ncommand = "true"\n'
    apply(jobs)
    _, urgent = stage.run("a"), stage.run("b")
    apply(jobs + "priority = 5")
    assert ids(stage.claim(free=1)) == [urgent.id]


def test_a_renamed_pool_counts_the_attempt_that_runs(stage, apply):
    jobs = '[pools]\nold = 1\n[jobs.report]\ncommand = "true"\npool = "old"'
    apply(jobs)
    running, waiting = stage.running(), [stage.run() for _ in range(3)]
    apply(jobs.replace("old", "new"), prune=True)
    assert (stage.claim(), states(stage, *waiting)) == ([], ["pool"] * 3)
    stage.finish(running)
    assert drain(stage) == [[each.id] for each in waiting]


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_of_racing_claims_one_starts(stage, pool, edit, limit):
    stage.job()
    for _ in range(6):
        stage.run()
    edit(**limit)
    claims = at_once(*(partial(stage.claim, holder=f"worker-{n}") for n in range(4)))
    assert sum(map(len, claims)) + len(stage.claim()) == 1


def test_one_that_comes_to_need_approval_leaves_the_slot_to_the_next(stage, pool, edit):
    for name in "abc":
        stage.job(name, pool="db")
    running, second, third = stage.running("a"), stage.run("b"), stage.run("c")
    edit("b", pool="db", approval=ASKED)
    stage.finish(running)
    assert (ids(stage.claim()), states(stage, second)) == ([third.id], ["approval"])


@pytest.mark.parametrize("absent", [{"runs_on": ("gpu",)}, {"target": OnDevice()}])
def test_one_that_no_one_takes_holds_no_slot(stage, pool, absent):
    stage.job("stranded", pool="db", priority=9, **absent), stage.job(pool="db")
    _, other = stage.run("stranded"), stage.run()
    assert ids(stage.claim()) == [other.id]


def test_a_slot_is_left_to_another_worker_only_while_that_lives(stage, clock, pool):
    stage.job("train", pool="db", priority=9, runs_on=("gpu",)), stage.job(pool="db")
    plain, _ = stage.run(), stage.run("train")
    stage.write(workers.report, Claimant("other", labels=GPU), "1", 8)
    assert stage.claim() == []
    clock.advance("30s")
    assert ids(stage.claim()) == [plain.id]


def test_a_full_pool_wakes_no_worker_and_its_length_costs_nothing(stage, pool):
    stage.job(pool="db")
    stage.running()
    waiting = stage.run()
    claim = partial(work_of, stage, attempts.check_in, WORKER, stage.policy, [], 8)
    _, few = claim()
    multiply(stage, waiting, 2000)
    assert claim()[1] <= 1.3 * int(few)
    assert stage.read(backlogs.seconds_until_due, WORKER) is None


def test_a_message_that_finds_its_pool_full_is_sent_again_when_there_is_room(stage, pool):
    stage.job(pool="db")
    first, second, broker = stage.run(), stage.run(), Broker()
    send = partial(relaying.top_up, stage.runtime.store, broker, stage.policy, "worker")
    send(), send()
    [running] = stage.write(attempts.claim, WORKER, stage.policy, first.id).claimed
    assert not stage.write(attempts.claim, WORKER, stage.policy, second.id).claimed
    assert stage.read(relaying.lanes, stage.policy) == []
    stage.finish(running.execution)
    send()
    assert broker.queues["worker"] == ids([first, second, second])


@pytest.mark.parametrize("steps", [None, {"a": step()}])
def test_an_approval_skips_every_older_request(stage, steps):
    rules = {"approval": ASKED, **LATEST}
    stage.apply(
        definition("task"), flow("report", steps, **rules) if steps else definition(**rules)
    )
    runs = [stage.run() for _ in range(4)]
    approve(stage, runs[2])
    assert len(drain(stage)) == 1
    assert states(stage, *runs) == [Status.SKIPPED, Status.SKIPPED, Status.SUCCESS, "approval"]


def test_older_requests_beyond_one_commit_cannot_run_and_are_skipped_later(stage, monkeypatch):
    monkeypatch.setattr(completion, "MOST_SUPERSEDED", 2)
    stage.job(approval=ASKED, **LATEST)
    *older, newest = [stage.run() for _ in range(6)]
    approve(stage, newest)
    drain(stage)
    left = [each for each in older if states(stage, each) == ["approval"]]
    assert (len(left), approve(stage, left[0]).status) == (3, Status.SKIPPED)
    review(stage)
    assert states(stage, *older) == [Status.SKIPPED] * 5


def test_racing_approvals_leave_the_newest(stage):
    stage.job(approval=ASKED, **LATEST)
    runs = [stage.run() for _ in range(4)]
    at_once(*(partial(approve, stage, each) for each in runs))
    assert drain(stage) == [[runs[-1].id]]


def test_a_delayed_run_counts_from_its_time(stage, clock):
    stage.job(**LATEST)
    delayed, now = start(stage, run_at=clock.now + HOUR), stage.run()
    assert drain(stage) == [[now.id]]
    overtaken = stage.run()
    clock.advance("1h")
    assert (drain(stage), states(stage, overtaken)) == ([[delayed.id]], [Status.SKIPPED])


def test_a_delayed_run_that_is_released_late_does_not_follow_a_newer_one(stage, clock):
    stage.job(**LATEST)
    delayed = start(stage, run_at=clock.now + HOUR)
    clock.advance("2h")
    newer = stage.run()
    assert (drain(stage), states(stage, delayed)) == ([[newer.id]], [Status.SKIPPED])


def test_a_rerun_counts_from_its_request(stage):
    stage.job(**LATEST)
    stage.finish(old := stage.running())
    stage.run()
    rerun = stage.start(triggers.rerun, stage.local_caller, old.id, None).execution
    assert drain(stage) == [[rerun.id]]


def test_an_older_run_is_not_retried_after_a_newer_one_has_started(stage, clock, edit):
    stage.job(retries=1)
    older, newer = stage.running(), stage.running()
    stage.finish(older, Status.FAILED), stage.finish(newer)
    edit(**LATEST)
    clock.advance("1s")
    stage.write(timers.release_due)
    assert (stage.claim(), states(stage, older)) == ([], [Status.SKIPPED])


def test_a_backfill_is_never_superseded_and_supersedes_nothing(stage, clock):
    stage.job(**LATEST)
    runs = [start(stage, Cause.BACKFILL, slot=clock.now), stage.run()]
    runs.append(start(stage, Cause.BACKFILL, slot=clock.now - HOUR))
    assert drain(stage) == [[each.id] for each in runs]


def fire(stage, clock, times, worker=None):
    for _ in range(times):
        clock.advance("1m")
        if worker:
            stage.write(workers.report, worker, "1", 8)
        stage.write(schedules.fire_due, stage.runtime.calendar)
    return [each for each in stage.executions() if each.job_name == "report"]


@pytest.mark.parametrize("misfire", Misfire)
@pytest.mark.parametrize("kind", ["command", "queued", "device", "workflow"])
def test_slots_do_not_pile_up_for_an_absent_worker(stage, clock, misfire, kind):
    rules = {"schedule": "* * * * *", "misfire": misfire}
    steps = {"a": step(), "alert": step("alert", after="a", when="failure")}
    job = {
        "command": definition(runs_on=("gpu",), **rules),
        "queued": definition(runs_on=("gpu",), overlap=Overlap.SKIP, **rules),
        "device": definition(target=OnDevice(), **rules),
        "workflow": flow("report", steps, **rules),
    }[kind]
    stage.apply(definition("task", runs_on=("gpu",)), definition("alert"), job)
    *missed, latest = fire(stage, clock, 3, WORKER)
    assert [(each.status, missed_its_slot(each)) for each in missed] == [(Status.SKIPPED, True)] * 2
    assert not latest.status.final
    assert len(stage.claim(labels=GPU)) == (kind != "device")


def test_a_busy_worker_or_a_backfill_loses_no_slot(stage, clock):
    stage.job(schedule="* * * * *", runs_on=("gpu",))
    backfill = start(stage, Cause.BACKFILL, slot=clock.now - HOUR)
    runs = fire(stage, clock, 3, Claimant("busy", labels=GPU))
    assert states(stage, *runs) == ["worker"] * 4
    fire(stage, clock, 1)
    assert states(stage, backfill, *runs[1:]) == ["worker", *[Status.SKIPPED] * 3]


def test_pruning_cancels_what_waits_and_the_plan_counts_it(stage, clock, apply):
    apply('[jobs.report]\ncommand = "true"\nretries = 1')
    running, waiting = stage.running(), [stage.run(), start(stage, run_at=clock.now + HOUR)]
    assert [each.cancels for each in apply("[jobs]", prune=True, dry_run=True)] == [2]
    assert states(stage, *waiting) == ["worker", "time"]
    assert [each.cancels for each in apply("[jobs]", prune=True)] == [2]
    assert states(stage, running, *waiting) == [Status.RUNNING, *[Status.CANCELLED] * 2]
    stage.finish(running, Status.FAILED)
    clock.advance("1s")
    assert (stage.claim(), states(stage, running)) == ([], [Status.CANCELLED])


def test_an_interrupted_prune_starts_nothing_and_is_not_undone(stage, clock, apply):
    stage.job()
    waiting = [stage.run(), start(stage, run_at=clock.now + HOUR)]
    stage.apply(prune=True)
    assert stage.claim() == []
    apply('[jobs.report]\ncommand = "true"')
    assert states(stage, *waiting) == [Status.CANCELLED] * 2


@pytest.mark.parametrize("overlap", [Overlap.ALLOW, Overlap.QUEUE])
@pytest.mark.parametrize("how", ["cancel", "prune"])
def test_workflows_in_which_no_step_has_begun_count_as_waiting(stage, gate, how, overlap):
    steps = {"a": step("inner"), "alert": step("alert", after="a", when="failure")}
    others = definition("task"), definition("alert"), flow("inner", {"a": step()})
    stage.apply(*others, flow("report", steps, overlap=overlap))
    begun = stage.run()
    stage.claim()
    waiting = [stage.run() for _ in range(7)]
    assert gate.executions.count_waiting("report") == 7
    if how == "cancel":
        assert gate.executions.cancel_waiting("report") == 7
    else:
        stage.apply(*others, prune=True)
        review(stage)
    assert states(stage, begun, *waiting) == ["steps", *[Status.CANCELLED] * 7]
    assert stage.claim() == []
