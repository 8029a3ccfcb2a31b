"""Schedules, overlap and retries under a running worker. The clock is held; commands are real."""

from datetime import timedelta

import pytest

from oncegate.entrypoints import store_source
from oncegate.entrypoints.housekeeping import cleanup, scheduler
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, ended, history, lines, sql, working

COMMAND = f"echo $ONCEGATE_EXECUTION_ID >> log; {UNTIL_GO}; echo end >> log"


@pytest.fixture
def gate_settings():
    return {"drain": "1s", "lease": "1d"}


@pytest.fixture(autouse=True)
def quick_services(monkeypatch):
    for service in scheduler, cleanup:
        monkeypatch.setattr(service, "POLL", 0.02)


@pytest.fixture
def starts(gate, http, clock):
    """The three ways to start the job `a`. Each returns the execution."""

    def newest(count):
        return eventually(lambda: gate.executions.list()[::-1][count:])[0]

    def scheduled():
        count = len(gate.executions.list())
        clock.advance("1m")
        return newest(count)

    def manual():
        return gate.trigger("a")

    def api():
        count = len(gate.executions.list())
        token = gate.tokens.create("ci", scopes="jobs:trigger", jobs="a").token
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": f"order-000{count}"}
        assert http.post("/openapi/v1/jobs/a/executions", headers=headers).status_code == 202
        return newest(count)

    return scheduled, manual, api


@pytest.mark.parametrize("first", range(3), ids=["scheduled", "manual", "api"])
def test_skip_never_lets_a_second_process_start(gate, apply, starts, tmp_path, first):
    apply(f'jobs.a = {{ command = "{COMMAND}", schedule = "* * * * *", overlap = "skip" }}')
    with working(gate):
        running = starts[first]()
        lines(tmp_path / "log")
        assert [start().status for start in starts] == ["SKIPPED"] * 3
        (tmp_path / "go").touch()
        ended(gate, running)
        later = ended(gate, gate.trigger("a"))
    assert lines(tmp_path / "log") == [running.id, "end", later.id, "end"]


def test_queue_runs_one_at_a_time_in_order_across_workers(gate, apply, starts, tmp_path):
    apply(f'jobs.a = {{ command = "{COMMAND}", schedule = "* * * * *", overlap = "queue" }}')
    with working(gate), working(gate):
        queued = [start() for start in starts * 2]
        gate.executions.cancel(queued.pop(2).id)
        (tmp_path / "go").touch()
        ended(gate, queued[-1])
    assert lines(tmp_path / "log") == [word for each in queued for word in (each.id, "end")]


@pytest.mark.parametrize(("misfire", "status"), [("skip", "SKIPPED"), ("run-once", "SUCCESS")])
def test_three_hours_of_downtime_leave_one_record(gate, apply, clock, misfire, status):
    apply(f'jobs.a = {{ command = "true", schedule = "* * * * *", misfire = "{misfire}" }}')
    clock.advance("3h")
    with working(gate):
        ended(gate, eventually(gate.executions.list)[0])
    assert [each.status for each in gate.executions.list()] == [status]
    assert gate.jobs.show("a").next_fire_time > clock.now


def test_retries_wait_longer_each_time_and_then_give_up(gate, apply, clock, monkeypatch):
    monkeypatch.setattr(store_source, "IDLE", 0.02)
    apply('jobs.a = { command = "echo $ONCEGATE_ATTEMPT; false", retries = 2, backoff = "1m" }')
    began, execution = clock.now, gate.trigger("a")

    def failed(times):
        eventually(lambda: history(gate.executions.show(execution.id)).count("failed") == times)

    with working(gate):
        for times in (1, 2):
            failed(times)
            clock.now = gate._runtime.store.read(lambda tx: tx.executions.get(execution.id).due_at)
        done = ended(gate, execution)
    assert (done.status, done.retry_count, done.output) == ("FAILED", 2, "1\n2\n3\n")
    starts = [event.time - began for event in done.history if event.event == "running"]
    assert starts == [timedelta(minutes=minutes) for minutes in (0, 1, 3)]


def test_a_schedule_that_cannot_be_read_stops_alone(gate, apply, clock, database):
    apply("""
        defaults = { command = "true", schedule = "* * * * *" }
        jobs = { a = { timezone = "Asia/Tokyo" }, b = {} }
    """)
    sql(database, "UPDATE jobs SET rules = replace(rules, 'Asia/Tokyo', 'Gone/Zone')")
    clock.advance("1m")
    with working(gate):
        assert ended(gate, eventually(lambda: gate.executions.list(job="b"))[0]).status == "SUCCESS"
    [record] = gate.executions.list(job="a")
    assert record.status == "SKIPPED"
    assert "'Gone/Zone' is not an IANA name" in record.reason
