"""Async functions share one event loop: the host's, or else the process's own."""

import asyncio
import sys
import threading

import pytest

from oncegate.adapters.runners import loops
from oncegate.domain.jobs.targets import Function
from oncegate.domain.runs.executions import Outcome, Status

JOB = Function("job")


async def which_loop():
    return id(asyncio.get_running_loop())


async def leave():
    sys.exit(3)


@pytest.fixture
def blocker(prepare, functions):
    """A run that blocks its event loop until the test ends."""
    begun, release = threading.Event(), threading.Event()

    async def block():
        begun.set()
        release.wait(60)

    functions["job"] = block
    attempt = prepare(JOB).start()
    assert begun.wait(20)
    yield attempt
    release.set()
    attempt.outcome()


def test_the_loop_outlives_a_task_that_exits(perform, functions):
    async def leave_in_a_task():
        await asyncio.create_task(leave())

    functions["job"] = which_loop
    before = perform(JOB)
    functions["job"] = leave_in_a_task
    assert perform(JOB)[0].exit_code == 3
    functions["job"] = which_loop
    assert perform(JOB) == before


def test_a_run_that_waits_for_a_blocked_loop_can_be_stopped(prepare, functions, blocker):
    called = threading.Event()
    functions["job"] = lambda: (called.set(), which_loop())[1]
    waiting = prepare(JOB).start()
    assert called.wait(20)
    waiting.run.stop()
    assert (waiting.outcome(), waiting.printed) == (Outcome(Status.FAILED, "It was stopped."), b"")


def test_a_loop_that_a_killed_run_still_blocks_is_replaced(
    prepare, functions, blocker, monkeypatch
):
    monkeypatch.setattr(loops, "UNRESPONSIVE", 0)
    functions["job"] = which_loop
    waiting = prepare(JOB).start()
    with pytest.raises(TimeoutError):
        waiting.outcome(0.3)
    blocker.run.kill()
    assert waiting.outcome().status is Status.SUCCESS


class TestInAHost:
    @pytest.fixture
    def host_loop(self):
        loop, running = asyncio.new_event_loop(), threading.Event()
        loop.call_soon(running.set)
        thread = threading.Thread(target=lambda: (loop.run_forever(), loop.close()))
        thread.start()
        assert running.wait(20)
        yield loop
        if not loop.is_closed():
            loop.call_soon_threadsafe(loop.stop)
        thread.join(20)

    def test_an_exit_does_not_end_the_hosts_loop(self, perform, functions, host_loop):
        functions["job"] = leave
        assert perform(JOB)[0].exit_code == 3
        functions["job"] = which_loop
        assert perform(JOB)[1] == str(id(host_loop))

    def test_a_run_ends_if_the_host_closes_its_loop(self, perform, functions, host_loop):
        async def outlived():
            host_loop.stop()
            await asyncio.sleep(60)

        functions["job"] = outlived
        assert perform(JOB)[0].reason == "The application closed the job's event loop."
