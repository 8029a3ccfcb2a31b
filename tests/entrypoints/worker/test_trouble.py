"""A worker whose store hangs or fails, or holds a row that cannot be read."""

import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from oncegate import Gate
from oncegate.adapters.sql.sqlite.lock import WriteLock
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from tests.support.driver import Driver
from tests.support.receiver import Receiver
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, alive, ended, history, lines, sql, working

DAMAGE = "UPDATE revisions SET sealed = zeroblob(99) WHERE job_id = ?"


@pytest.fixture
def clock():
    return None


@pytest.fixture
def gate_settings():
    return {"drain": "1s"}


@pytest.fixture
def restarted(runtime):
    """A gate on the same home that remembers no definition."""
    with Gate(Runtime(runtime.setup).open()) as gate:
        yield gate


@contextmanager
def hung(database):
    with closing(WriteLock(Path(database))) as lock, lock:
        yield


def calls_a_second(store, monkeypatch):
    """A worker at rest makes about a dozen. A slow machine can only make it fewer."""
    calls = []

    def counted(real):
        return lambda *args, **kwargs: calls.append(1) or real(*args, **kwargs)

    with monkeypatch.context() as patch:
        for name in ("read", "write"):
            patch.setattr(store, name, counted(getattr(store, name)))
        started = time.monotonic()
        time.sleep(0.5)
        return len(calls) / (time.monotonic() - started)


def test_a_short_hang_loses_neither_output_nor_result(gate, apply, database, tmp_path):
    apply(f'jobs.a.command = "echo $$ > pid; echo one; {UNTIL_GO}; echo two"')
    with working(gate):
        execution = gate.trigger("a")
        [pid] = lines(tmp_path / "pid")
        with hung(database):
            (tmp_path / "go").touch()
            eventually(lambda: not alive(pid))
        done = ended(gate, execution)
    assert (done.status, done.output) == ("SUCCESS", "one\ntwo\n")


def test_a_run_is_stopped_while_the_store_hangs(gate, apply, database, tmp_path):
    apply('jobs.a = { command = "echo $$ > pid; sleep 120", lease = "4s" }')
    with working(gate):
        execution = gate.trigger("a")
        [pid] = lines(tmp_path / "pid")
        with hung(database):
            eventually(lambda: not alive(pid))
            assert gate.executions.show(execution.id).status == "RUNNING"
        assert ended(gate, execution).status == "LOST"


def test_an_idle_worker_rests(gate, apply, runtime, monkeypatch):
    apply("""
        jobs.yearly = { command = "true", schedule = "@yearly" }
        jobs.phone.device = true
    """)
    gate.trigger("phone")  # due, but not this worker's
    with working(gate):
        assert calls_a_second(runtime.store, monkeypatch) < 50


def test_a_worker_rests_while_the_store_fails_and_then_goes_on(
    gate, apply, runtime, database, monkeypatch, caplog
):
    apply('jobs.a.command = "true"')
    execution = gate.trigger("a")
    tables = "executions", "jobs", "deliveries"
    for table in tables:
        sql(database, f"ALTER TABLE {table} RENAME TO away_{table}")
    with working(gate):
        eventually(lambda: "The database failed" in caplog.text)
        assert calls_a_second(runtime.store, monkeypatch) < 50
        for table in tables:
            sql(database, f"ALTER TABLE away_{table} RENAME TO {table}")
        assert ended(gate, execution).status == "SUCCESS"


def test_a_damaged_definition_fails_alone_and_can_be_applied_again(
    gate, apply, database, restarted, tmp_path
):
    apply('jobs = { bad = { command = "true", retries = 3 }, good.command = "true" }')
    bad, good = gate.trigger("bad"), gate.trigger("good")
    sql(database, DAMAGE, bad.job_id)
    with working(restarted):
        assert ended(gate, good).status == "SUCCESS"
        bad = ended(gate, bad)
        assert (bad.status, bad.retry_count) == ("FAILED", 0)
        assert "apply the job again" in bad.reason
        changes = restarted.jobs.apply(tmp_path / "jobs.toml")
        assert [change.action for change in changes] == ["updated", "unchanged"]
        assert ended(gate, gate.trigger("bad")).status == "SUCCESS"


def test_a_damaged_definition_blocks_no_expiry_and_no_delivery(
    gate, apply, runtime, database, restarted, monkeypatch
):
    monkeypatch.setenv("HOOK", "whsec_dGVzdA==")
    with Receiver() as receiver:
        apply(f"""
            defaults.command = "true"
            defaults.notify = [{{ url = "{receiver.url}", secret_env = "HOOK" }}]
            jobs = {{ bad = {{}}, good = {{}} }}
        """)
        driver = Driver(runtime)
        announced = driver.finish(driver.running("bad"))
        bad, good = driver.running("bad"), driver.running("good")
        sql(database, "UPDATE executions SET lease_ends_at = seq WHERE status = 'RUNNING'")
        sql(database, DAMAGE, bad.job_id)
        with working(restarted):
            assert [ended(gate, each).status for each in (bad, good)] == ["LOST", "LOST"]
            assert receiver.wait_for(1)[0].json()["data"]["id"] == good.id
    assert "damaged" in gate.executions.show(announced.id).deliveries[0].error


def test_a_worker_without_the_pepper_leaves_the_run_to_another(
    gate, apply, runtime, home, tmp_path, monkeypatch
):
    apply('jobs.old.command = "true"')
    peppers = {"old_peppers": (home / "peppers").read_text(), "pepper": "for tests only " * 3}
    (tmp_path / "new.toml").write_text('jobs.new.command = "true"')
    with Gate(Runtime(replace(runtime.setup, arguments=peppers)).open()) as newer:
        newer.jobs.apply(tmp_path / "new.toml")
        passed_over = newer.trigger("new")
        with working(gate):
            assert ended(gate, gate.trigger("old")).status == "SUCCESS"
            assert calls_a_second(runtime.store, monkeypatch) < 50
        waiting = gate.executions.show(passed_over.id)
        assert history(waiting) == ["accepted"]
        assert "lacks the pepper" in waiting.reason
        sql(home / "oncegate.db", "UPDATE executions SET due_at = 1 WHERE due_at IS NOT NULL")
        with working(newer):
            assert ended(gate, passed_over).status == "SUCCESS"


def test_a_report_that_the_store_refuses_fails_no_other(gate, database):
    """The trigger refuses text as a PostgreSQL database in LATIN1 does."""
    sql(
        database,
        "CREATE TRIGGER latin1 BEFORE UPDATE ON executions WHEN NEW.reason LIKE '%订单%' "
        "BEGIN SELECT RAISE(ABORT, 'untranslatable'); END",
    )
    together = threading.Barrier(2, timeout=30)

    @gate.job
    def bad():
        together.wait()
        raise ValueError("订单")

    @gate.job
    def good():
        together.wait()

    started = gate.trigger("bad"), gate.trigger("good")
    with working(gate):
        failed, succeeded = (ended(gate, each) for each in started)
    assert (failed.status, failed.reason) == ("FAILED", r"ValueError: \u8ba2\u5355")
    assert succeeded.status == "SUCCESS"
