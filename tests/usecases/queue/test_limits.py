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
from oncegate.entrypoints.housekeeping.scheduler import Scheduler
from oncegate.usecases.jobs import schedules
from oncegate.usecases.queue import completion
from oncegate.usecases.runs import approvals, lifecycle, reviews, timers, triggers
from oncegate.usecases.workers import attempts, backlogs, relaying, workers
from tests.support.backlogs import multiply, work_of
from tests.support.driver import WORKER, Broker, definition
from tests.support.flows import flow, step
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)
ASKED = Approval(("ada",), 24 * HOUR)
LATEST = {"overlap": Overlap.LATEST}
GPU = frozenset({"gpu"})


@pytest.fixture
def pool(driver):
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "pools.toml", 1)))


@pytest.fixture(params=["reviewed", "interrupted"])
def edit(request, driver, monkeypatch):
    """An edit whose process lives to review what waits, or dies after its first commit."""
    monkeypatch.setattr(reviews, "BATCH", 2)

    def edit(name="report", **rules):
        driver.job(name, **rules)
        if request.param == "reviewed":
            review(driver)

    return edit


def review(driver):
    reviews.finish(driver.runtime.store, "default")


def states(driver, *executions):
    return [(each := driver.stored(one)).waiting_for or each.status for one in executions]


def ids(executions):
    return [each.id for each in executions]


def drain(driver):
    """The ids of what runs side by side, round after round."""
    rounds = []
    while claimed := driver.claim():
        rounds.append(ids(claimed))
        for each in claimed:
            driver.finish(each)
    return rounds


def start(driver, cause=Cause.LIBRARY, **options):
    return driver.write(lifecycle.start, driver.stored_job(), Start(cause, "olive", **options))


def approve(driver, execution):
    return driver.write(approvals.decide, driver.local_caller, execution.id, Verdict.APPROVE)


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_a_new_limit_counts_what_runs_and_holds_what_waits(driver, pool, edit, limit):
    driver.job()
    running, waiting = driver.running(), [driver.run() for _ in range(5)]
    edit(**limit)
    assert driver.claim() == []
    driver.finish(running)
    assert drain(driver) == [[each.id] for each in waiting]


@pytest.mark.parametrize(("overlap", "survivor"), [(Overlap.SKIP, 0), (Overlap.LATEST, 4)])
def test_a_new_overlap_skips_what_waits(driver, edit, overlap, survivor):
    driver.job()
    waiting = [driver.run() for _ in range(5)]
    edit(overlap=overlap)
    assert drain(driver) == [[waiting.pop(survivor).id]]
    assert states(driver, *waiting) == [Status.SKIPPED] * 4


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_a_new_limit_holds_for_retries(driver, clock, pool, edit, limit):
    driver.job(retries=1)
    for each in [driver.running() for _ in range(3)]:
        driver.finish(each, Status.FAILED)
    edit(**limit)
    clock.advance("1s")
    assert [len(each) for each in drain(driver)] == [1, 1, 1]


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_a_pinned_step_obeys_its_job_as_it_is_now(driver, pool, edit, limit):
    steps = {"a": step(), "b": step(after="a"), "c": step(after="a")}
    driver.apply(definition("task"), flow("nightly", steps))
    driver.run("nightly")
    edit("task", **limit)
    assert [len(each) for each in drain(driver)] == [1, 1, 1]


@pytest.mark.parametrize(("then", "now"), [(ASKED, None), (None, ASKED)])
def test_a_step_needs_the_approval_of_then_or_of_now(driver, then, now):
    steps = {"a": step("report"), "b": step(after="a")}
    driver.apply(definition(), definition("task", approval=then), flow("nightly", steps))
    running = driver.running("nightly")
    driver.job("task", approval=now)
    driver.finish(running)
    assert driver.executions()[-1].waiting_for == "approval"


def test_a_scheduler_finishes_the_review_in_bounded_commits(driver, runtime, monkeypatch):
    monkeypatch.setattr(reviews, "BATCH", 2)
    driver.job(overlap=Overlap.QUEUE)
    driver.running()
    waiting = [driver.run() for _ in range(5)]
    driver.job()
    released = []
    for _ in range(3):
        Scheduler(runtime).step()
        released.append(states(driver, *waiting).count("worker"))
    assert (released, driver.read(reviews.pending)) == ([2, 4, 5], [])


def test_a_raised_priority_moves_what_waits(driver, apply):
    jobs = '[jobs.a]\ncommand = "true"\n[jobs.b]\ncommand = "true"\n'
    apply(jobs)
    _, urgent = driver.run("a"), driver.run("b")
    apply(jobs + "priority = 5")
    assert ids(driver.claim(free=1)) == [urgent.id]


def test_a_renamed_pool_counts_the_attempt_that_runs(driver, apply):
    jobs = '[pools]\nold = 1\n[jobs.report]\ncommand = "true"\npool = "old"'
    apply(jobs)
    running, waiting = driver.running(), [driver.run() for _ in range(3)]
    apply(jobs.replace("old", "new"), prune=True)
    assert (driver.claim(), states(driver, *waiting)) == ([], ["pool"] * 3)
    driver.finish(running)
    assert drain(driver) == [[each.id] for each in waiting]


@pytest.mark.parametrize("limit", [{"pool": "db"}, {"overlap": Overlap.QUEUE}])
def test_of_racing_claims_one_starts(driver, pool, edit, limit):
    driver.job()
    for _ in range(6):
        driver.run()
    edit(**limit)
    claims = at_once(*(partial(driver.claim, holder=f"worker-{n}") for n in range(4)))
    assert sum(map(len, claims)) + len(driver.claim()) == 1


def test_one_that_comes_to_need_approval_leaves_the_slot_to_the_next(driver, pool, edit):
    for name in "abc":
        driver.job(name, pool="db")
    running, second, third = driver.running("a"), driver.run("b"), driver.run("c")
    edit("b", pool="db", approval=ASKED)
    driver.finish(running)
    assert (ids(driver.claim()), states(driver, second)) == ([third.id], ["approval"])


@pytest.mark.parametrize("absent", [{"runs_on": ("gpu",)}, {"target": OnDevice()}])
def test_one_that_no_one_takes_holds_no_slot(driver, pool, absent):
    driver.job("stranded", pool="db", priority=9, **absent), driver.job(pool="db")
    _, other = driver.run("stranded"), driver.run()
    assert ids(driver.claim()) == [other.id]


def test_a_slot_is_left_to_another_worker_only_while_that_lives(driver, clock, pool):
    driver.job("train", pool="db", priority=9, runs_on=("gpu",)), driver.job(pool="db")
    plain, _ = driver.run(), driver.run("train")
    driver.write(workers.report, Claimant("other", labels=GPU), "1", 8)
    assert driver.claim() == []
    clock.advance("30s")
    assert ids(driver.claim()) == [plain.id]


def test_a_full_pool_wakes_no_worker_and_its_length_costs_nothing(driver, pool):
    driver.job(pool="db")
    driver.running()
    waiting = driver.run()
    claim = partial(work_of, driver, attempts.check_in, WORKER, driver.policy, [], 8)
    _, few = claim()
    multiply(driver, waiting, 2000)
    assert claim()[1] <= 1.3 * int(few)
    assert driver.read(backlogs.seconds_until_due, WORKER) is None


def test_a_message_that_finds_its_pool_full_is_sent_again_when_there_is_room(driver, pool):
    driver.job(pool="db")
    first, second, broker = driver.run(), driver.run(), Broker()
    send = partial(relaying.top_up, driver.runtime.store, broker, driver.policy, "worker")
    send(), send()
    [running] = driver.write(attempts.claim, WORKER, driver.policy, first.id).claimed
    assert not driver.write(attempts.claim, WORKER, driver.policy, second.id).claimed
    assert driver.read(relaying.lanes, driver.policy) == []
    driver.finish(running.execution)
    send()
    assert broker.queues["worker"] == ids([first, second, second])


@pytest.mark.parametrize("steps", [None, {"a": step()}])
def test_an_approval_skips_every_older_request(driver, steps):
    rules = {"approval": ASKED, **LATEST}
    driver.apply(
        definition("task"), flow("report", steps, **rules) if steps else definition(**rules)
    )
    runs = [driver.run() for _ in range(4)]
    approve(driver, runs[2])
    assert len(drain(driver)) == 1
    assert states(driver, *runs) == [Status.SKIPPED, Status.SKIPPED, Status.SUCCESS, "approval"]


def test_older_requests_beyond_one_commit_cannot_run_and_are_skipped_later(driver, monkeypatch):
    monkeypatch.setattr(completion, "MOST_SUPERSEDED", 2)
    driver.job(approval=ASKED, **LATEST)
    *older, newest = [driver.run() for _ in range(6)]
    approve(driver, newest)
    drain(driver)
    left = [each for each in older if states(driver, each) == ["approval"]]
    assert (len(left), approve(driver, left[0]).status) == (3, Status.SKIPPED)
    review(driver)
    assert states(driver, *older) == [Status.SKIPPED] * 5


def test_racing_approvals_leave_the_newest(driver):
    driver.job(approval=ASKED, **LATEST)
    runs = [driver.run() for _ in range(4)]
    at_once(*(partial(approve, driver, each) for each in runs))
    assert drain(driver) == [[runs[-1].id]]


def test_a_delayed_run_counts_from_its_time(driver, clock):
    driver.job(**LATEST)
    delayed, now = start(driver, run_at=clock.now + HOUR), driver.run()
    assert drain(driver) == [[now.id]]
    overtaken = driver.run()
    clock.advance("1h")
    assert (drain(driver), states(driver, overtaken)) == ([[delayed.id]], [Status.SKIPPED])


def test_a_delayed_run_that_is_released_late_does_not_follow_a_newer_one(driver, clock):
    driver.job(**LATEST)
    delayed = start(driver, run_at=clock.now + HOUR)
    clock.advance("2h")
    newer = driver.run()
    assert (drain(driver), states(driver, delayed)) == ([[newer.id]], [Status.SKIPPED])


def test_a_rerun_counts_from_its_request(driver):
    driver.job(**LATEST)
    driver.finish(old := driver.running())
    driver.run()
    rerun = driver.start(triggers.rerun, driver.local_caller, old.id, None).execution
    assert drain(driver) == [[rerun.id]]


def test_an_older_run_is_not_retried_after_a_newer_one_has_started(driver, clock, edit):
    driver.job(retries=1)
    older, newer = driver.running(), driver.running()
    driver.finish(older, Status.FAILED), driver.finish(newer)
    edit(**LATEST)
    clock.advance("1s")
    driver.write(timers.release_due)
    assert (driver.claim(), states(driver, older)) == ([], [Status.SKIPPED])


def test_a_backfill_is_never_superseded_and_supersedes_nothing(driver, clock):
    driver.job(**LATEST)
    runs = [start(driver, Cause.BACKFILL, slot=clock.now), driver.run()]
    runs.append(start(driver, Cause.BACKFILL, slot=clock.now - HOUR))
    assert drain(driver) == [[each.id] for each in runs]


def fire(driver, clock, times, worker=None):
    for _ in range(times):
        clock.advance("1m")
        if worker:
            driver.write(workers.report, worker, "1", 8)
        driver.write(schedules.fire_due, driver.runtime.calendar)
    return [each for each in driver.executions() if each.job_name == "report"]


@pytest.mark.parametrize("misfire", Misfire)
@pytest.mark.parametrize("kind", ["command", "queued", "device", "workflow"])
def test_slots_do_not_pile_up_for_an_absent_worker(driver, clock, misfire, kind):
    rules = {"schedule": "* * * * *", "misfire": misfire}
    steps = {"a": step(), "alert": step("alert", after="a", when="failure")}
    job = {
        "command": definition(runs_on=("gpu",), **rules),
        "queued": definition(runs_on=("gpu",), overlap=Overlap.SKIP, **rules),
        "device": definition(target=OnDevice(), **rules),
        "workflow": flow("report", steps, **rules),
    }[kind]
    driver.apply(definition("task", runs_on=("gpu",)), definition("alert"), job)
    *missed, latest = fire(driver, clock, 3, WORKER)
    assert [(each.status, missed_its_slot(each)) for each in missed] == [(Status.SKIPPED, True)] * 2
    assert not latest.status.final
    assert len(driver.claim(labels=GPU)) == (kind != "device")


def test_a_busy_worker_or_a_backfill_loses_no_slot(driver, clock):
    driver.job(schedule="* * * * *", runs_on=("gpu",))
    backfill = start(driver, Cause.BACKFILL, slot=clock.now - HOUR)
    runs = fire(driver, clock, 3, Claimant("busy", labels=GPU))
    assert states(driver, *runs) == ["worker"] * 4
    fire(driver, clock, 1)
    assert states(driver, backfill, *runs[1:]) == ["worker", *[Status.SKIPPED] * 3]


def test_pruning_cancels_what_waits_and_the_plan_counts_it(driver, clock, apply):
    apply('[jobs.report]\ncommand = "true"\nretries = 1')
    running, waiting = driver.running(), [driver.run(), start(driver, run_at=clock.now + HOUR)]
    assert [each.cancels for each in apply("[jobs]", prune=True, dry_run=True)] == [2]
    assert states(driver, *waiting) == ["worker", "time"]
    assert [each.cancels for each in apply("[jobs]", prune=True)] == [2]
    assert states(driver, running, *waiting) == [Status.RUNNING, *[Status.CANCELLED] * 2]
    driver.finish(running, Status.FAILED)
    clock.advance("1s")
    assert (driver.claim(), states(driver, running)) == ([], [Status.CANCELLED])


def test_an_interrupted_prune_starts_nothing_and_is_not_undone(driver, clock, apply):
    driver.job()
    waiting = [driver.run(), start(driver, run_at=clock.now + HOUR)]
    driver.apply(prune=True)
    assert driver.claim() == []
    apply('[jobs.report]\ncommand = "true"')
    assert states(driver, *waiting) == [Status.CANCELLED] * 2


@pytest.mark.parametrize("overlap", [Overlap.ALLOW, Overlap.QUEUE])
@pytest.mark.parametrize("how", ["cancel", "prune"])
def test_workflows_in_which_no_step_has_begun_count_as_waiting(driver, gate, how, overlap):
    steps = {"a": step("inner"), "alert": step("alert", after="a", when="failure")}
    others = definition("task"), definition("alert"), flow("inner", {"a": step()})
    driver.apply(*others, flow("report", steps, overlap=overlap))
    begun = driver.run()
    driver.claim()
    waiting = [driver.run() for _ in range(7)]
    assert gate.executions.count_waiting("report") == 7
    if how == "cancel":
        assert gate.executions.cancel_waiting("report") == 7
    else:
        driver.apply(*others, prune=True)
        review(driver)
    assert states(driver, begun, *waiting) == ["steps", *[Status.CANCELLED] * 7]
    assert driver.claim() == []
