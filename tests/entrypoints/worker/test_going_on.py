"""A worker goes on when one of its threads meets an error, or a tenant's lock is taken."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from oncegate.domain.runs.executions import Status
from oncegate.domain.workers.attempt_state import AttemptState
from oncegate.entrypoints.executor.attempt import Attempt
from oncegate.usecases.runs import executions
from tests.support.driver import Driver, definition
from tests.support.flows import flow, step, steps_of
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, ended, working

on_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)


@pytest.fixture
def clock():
    return None


@pytest.fixture
def gate_settings():
    return {"concurrency": 1}


@contextmanager
def tenant_locked(driver):
    taken, done = threading.Event(), threading.Event()

    def hold(tx):
        tx.pools.lock(driver.local_caller.tenant)
        taken.set()
        while not done.wait(0.1):
            tx.pools.of("default")  # The server ends a transaction that is idle for long.

    with ThreadPoolExecutor(1) as thread:
        holding = thread.submit(driver.write, hold)
        assert taken.wait(30)
        try:
            yield
        finally:
            done.set()
        holding.result()


def test_timeouts_hold_after_an_error_in_enforcing_them(gate, runtime, apply, monkeypatch):
    def fail_once(attempt, now):
        monkeypatch.setattr(AttemptState, "tick", enforce)
        raise RuntimeError

    enforce, logged = AttemptState.tick, []
    monkeypatch.setattr(AttemptState, "tick", fail_once)
    monkeypatch.setattr(runtime.log, "failure", lambda event, *_, **__: logged.append(event))
    apply('[jobs.slow]\ncommand = "sleep 100"\ntimeout = "1s"')
    with working(gate):
        assert ended(gate, gate.trigger("slow")).status is Status.TIMED_OUT
    assert logged == ["enforce"]


def test_an_error_in_a_runner_ends_the_attempt_and_frees_its_slot(gate, apply, monkeypatch):
    def fail_once(attempt):
        monkeypatch.setattr(Attempt, "perform", perform)
        attempt._run.perform = lambda: 1 / 0
        perform(attempt)

    perform = Attempt.perform
    monkeypatch.setattr(Attempt, "perform", fail_once)
    apply('[jobs.quick]\ncommand = "true"')
    with working(gate):
        assert [ended(gate, gate.trigger("quick")).status for _ in "12"] == ["LOST", "SUCCESS"]


@on_postgres
def test_a_finish_behind_its_tenants_lock_keeps_its_lease_and_holds_up_no_one(
    gate, runtime, apply, tmp_path
):
    apply(f"""
        [jobs.part]
        command = "{UNTIL_GO}; echo once"
        cwd = "{tmp_path}"
        lease = "3s"
        [jobs.flow]
        steps.a.job = "part"
    """)
    noisy = Driver(runtime)
    quiet = noisy.abroad
    quiet.job()
    with working(gate):
        workflow = gate.trigger("flow")
        [a] = steps_of(noisy, workflow).values()
        eventually(lambda: noisy.stored(a).status is Status.RUNNING)
        with tenant_locked(noisy):
            (tmp_path / "go").touch()
            work = quiet.run()
            eventually(lambda: quiet.stored(work).status is Status.SUCCESS)
            lease = noisy.stored(a).lease_ends_at
            eventually(lambda: noisy.stored(a).lease_ends_at > lease)
        assert ended(gate, workflow).status is Status.SUCCESS
    assert noisy.read(executions.excerpt, noisy.local_caller, a.id).text == "once\n"


@on_postgres
def test_a_check_in_leaves_out_the_timers_and_claims_that_need_a_lock_which_is_taken(runtime):
    noisy = Driver(runtime)
    quiet = noisy.abroad
    instant = timedelta(milliseconds=1)
    noisy.apply(definition("task"), flow("flow", {"a": step()}, timeout=instant))
    workflow = noisy.run("flow")
    quiet.job()
    work = quiet.run()
    eventually(lambda: runtime.store.read(lambda tx: tx.now) > workflow.due_at)
    with tenant_locked(noisy):
        assert [each.id for each in quiet.claim()] == [work.id]
    assert (noisy.claim(), noisy.stored(workflow).status) == ([], Status.TIMED_OUT)
