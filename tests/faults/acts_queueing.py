"""Acts for pools, workers, backfills and a job's waiting executions."""

from datetime import timedelta

from oncegate.domain.jobs.calendars import ClosedDays
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.domain.values import replace
from oncegate.usecases.jobs import (
    backfills,
    calendar_definitions,
    definitions,
    pool_definitions,
    schedules,
)
from oncegate.usecases.queue import pausing, pools
from oncegate.usecases.runs import lifecycle, pauses, reviews, triggers, waiting_runs
from oncegate.usecases.workers import workers
from tests.support.driver import definition

RESET = definition("reset", params=(Param("password", secret=True),))


def furnish(w):
    """An execution that waits for the one before it, until an edit allows overlap."""
    lined_up = definition("lined-up", runs_on=("nowhere",), overlap=Overlap.QUEUE)
    w.apply(lined_up, source="lined-up.toml")
    w.run("lined-up"), w.run("lined-up")


def _backfill(w):
    now = w.runtime.now()
    period = backfills.Period(now - timedelta(minutes=3), now)
    return backfills.backfill(w.store, w.local_caller, w.calendar, "tick", period)


def _review(w):
    def request(tx):
        edited = definition("lined-up", runs_on=("nowhere",))
        definitions.apply(tx, w.local_caller, w.calendar, "lined-up.toml", [edited], False)
        for name in "pooled", "photo", "report":
            tx.waiting_runs.request_review(tx.jobs.get("default", name).id)

    w.write(request)
    reviews.finish(w.store, "default")


def _skip_a_slot(tx, w):
    job = tx.jobs.get("default", "tick")
    for slot in range(2):
        lifecycle.start(
            tx, job, Start(Cause.SCHEDULE, "scheduler", slot=tx.now - timedelta(days=slot + 1))
        )
    tx.jobs.save(replace(job, next_fire_at=tx.now))
    schedules.fire_due(tx, w.calendar)


def _repeat_with_a_secret(w):
    def start_twice(tx):
        definitions.apply(tx, w.local_caller, w.calendar, "reset.toml", [RESET], False)
        request = TriggerRequest.of("reset", {"password": "hunter22"}, key_digest("reset-0001"))
        for _ in range(2):
            triggers.trigger(tx, w.local_caller, w.policy, request)

    w.write(start_twice)


def _pause_and_resume(w):
    def body(tx):
        if not tx.pauses.current("default"):
            pauses.pause(tx, w.ada, pauses.Selection(), "moving the database")
            pauses.review(tx, w.ada)
            pausing.paused_time(tx, tx.executions.get(tx.queue.leased()[0]), tx.now)
            pauses.resume(tx, w.ada, pauses.Selection())

    w.write(body)


def _define_and_remove_a_calendar(w):
    def body(tx):
        if not tx.calendars.of("default"):
            both = {"old": ClosedDays(), "new": ClosedDays(closed=("2027-12-24",))}
            calendar_definitions.define(tx, w.local_caller, w.calendar, "days.toml", both)
            calendar_definitions.remove(tx, w.local_caller, "days.toml", "old")

    w.write(body)


def _apply_pools(w):
    w.runtime.apply("pools.toml", JobFile([], {"cache": 2}), prune=True)


READS = {
    "list pauses": lambda w: w.read(pauses.progress, w.ada),
    "load holidays": lambda w: w.read(schedules.load_holidays, w.calendar),
    "list next slots": lambda w: w.read(
        schedules.upcoming, w.ada, w.calendar, "tick", w.runtime.now(), 2
    ),
    "list pools": lambda w: w.read(pools.loads, w.ada),
    "list work without a worker": lambda w: w.read(workers.wanted, w.ada, w.policy),
    "list workers": lambda w: w.read(workers.loads, w.ada),
    "count those that wait": lambda w: w.read(waiting_runs.count, w.ada, "report"),
}
WRITES = {
    "trigger for a host": lambda w: w.start(
        triggers.trigger_deferred,
        w.local_caller,
        TriggerRequest.of("pooled", {}, key_digest("host-0001")),
    ),
    "repeat a trigger that has a secret": _repeat_with_a_secret,
    "pause": lambda w: w.write(pauses.pause, w.ada, pauses.Selection(["report"]), "a repair"),
    "pause and resume": _pause_and_resume,
    "backfill": _backfill,
    "review edited jobs": _review,
    "skip unclaimed slots": lambda w: w.write(_skip_a_slot, w),
    "cancel those that wait": lambda w: waiting_runs.cancel(w.store, w.ada, "photo"),
    "define and remove a calendar": _define_and_remove_a_calendar,
    "define a pool": _apply_pools,
    "remove a pool": lambda w: w.write(pool_definitions.remove, w.local_caller, "old.toml", "old"),
}
