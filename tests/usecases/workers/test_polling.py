"""A job that asks to try later holds no slot, and fails only once its time is over."""

from datetime import timedelta

import pytest

import oncegate
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.polling import Poll
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.entrypoints.housekeeping.scheduler import Scheduler
from oncegate.usecases.runs import pauses, reviews
from tests.support.driver import definition, report_on
from tests.support.flows import flow, states, step

pytestmark = pytest.mark.both_databases

LATER = Outcome(Status.FAILED, "It exited with code 75.", 75)
POLL = Poll(timedelta(minutes=1), timedelta(hours=1))


def tries(driver, clock, outcome=LATER, after="1m", **options):
    clock.advance(after)
    [held] = driver.claim()
    return driver.tell(held, outcome, **options)


def test_it_frees_its_pool_but_not_its_jobs_queue(driver, clock):
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    waits = definition(poll=POLL, pool="db", overlap=Overlap.QUEUE)
    driver.apply(waits, definition("other", pool="db"))
    first = driver.running()
    second, other = driver.run(), driver.run("other")
    assert driver.claim() == []
    assert driver.tell(first, LATER).shown_wait == "poll"
    [held] = driver.claim()
    assert held.id == other.id
    driver.finish(held)
    assert driver.claim() == []
    assert tries(driver, clock, Outcome(Status.SUCCESS)).id == first.id
    assert [each.id for each in driver.claim()] == [second.id]


def test_polls_use_no_retry_and_keep_the_record_small(driver, clock):
    driver.job(poll=POLL, retries=1, output_limit=1000)
    driver.run()
    polled = [tries(driver, clock, printed=b"not yet\n" * 20) for _ in range(30)]
    assert {(each.status, each.retry_count) for each in polled} == {(Status.ACCEPTED, 0)}
    history = [(each.event, each.attempt) for each in polled[-1].events]
    assert history == [("running", 1), ("try_later", 1), ("running", 30), ("try_later", 30)]
    kept = driver.read(lambda tx: tx.output.since(polled[0].id, 0))
    assert sum(len(each.data) for each in kept) <= 1000
    retry = tries(driver, clock, Outcome(Status.FAILED))
    assert (retry.shown_wait, retry.due_at - clock.now) == ("retry", timedelta(seconds=1))
    assert tries(driver, clock).retry_count == 1
    assert tries(driver, clock, Outcome(Status.FAILED)).status is Status.FAILED


def test_the_last_try_comes_at_the_end_and_paused_time_moves_that(driver, clock):
    driver.job(poll=POLL)
    driver.tell(driver.running(), LATER)
    driver.write(pauses.pause, driver.local_caller, pauses.Selection(), "upgrade")
    clock.advance("2h")
    assert driver.claim() == []
    driver.write(pauses.resume, driver.local_caller, pauses.Selection())
    while Scheduler(driver.runtime).step() == 0 or driver.read(reviews.next_tenant):
        pass
    waiting = tries(driver, clock, after="59m30s")
    assert waiting.due_at - clock.now == timedelta(seconds=30)
    ended = tries(driver, clock, after="30s")
    assert (ended.status, ended.exit_code) == (Status.FAILED, 75)
    assert ended.reason == "It still asked to try later after polling for 1h."


def test_a_repeated_report_is_one_poll(driver):
    driver.job(poll=POLL)
    held = driver.running()
    report = report_on(held, NewOutput(), LATER)
    assert [driver.check_in(report).acks[0].ended for _ in range(2)] == [True, True]
    assert [each.event for each in driver.stored(held).events] == ["running", "try_later"]


def test_cancelling_its_workflow_ends_it_whether_it_waits_or_runs(driver):
    driver.apply(definition("task", poll=POLL), flow("flow", {"a": step(), "b": step()}))
    workflow = driver.run("flow")
    waiting, running = driver.claim()
    driver.tell(waiting, LATER)
    driver.cancel(workflow)
    driver.tell(running, LATER)
    assert states(driver, workflow) == {"a": Status.CANCELLED, "b": Status.CANCELLED}


def test_commands_and_functions_poll_only_with_the_key(gate, tmp_path):
    ready = tmp_path / "ready"

    @gate.job(poll={"every": "1m", "for": "1h"})
    async def function():
        if not ready.exists():
            raise oncegate.TryLater("no file yet")

    (file := tmp_path / "jobs.toml").write_text("""
        defaults.poll = { every = "1m", for = "1h" }
        jobs.command.command = "test -e ready || exit 75"
        jobs.till.device = true
    """)
    (other := tmp_path / "other.toml").write_text('jobs.plain.command = "exit 75"')
    with gate.testing(tmp_path) as sandbox:
        gate.jobs.apply(file)
        gate.jobs.apply(other)
        ids = [gate.trigger(name).id for name in ("function", "command", "plain")]
        sandbox.run()
        seen = list(map(gate.executions.show, ids))
        assert [each.waiting_for or each.status for each in seen] == ["poll", "poll", "FAILED"]
        assert seen[0].reason == "TryLater: no file yet"
        ready.touch()
        sandbox.advance("1m")
        sandbox.run()
        seen = map(gate.executions.show, ids[:2])
        assert [(each.status, each.retry_count) for each in seen] == [("SUCCESS", 0)] * 2
        assert gate.jobs.show("command").poll == {"every": "1m", "for": "1h"}
        other.write_text('jobs.plain = { device = true, poll = { every = "1m", for = "1h" } }')
        with pytest.raises(Invalid, match="Only a command or a Python job takes 'poll'"):
            gate.jobs.apply(other)
