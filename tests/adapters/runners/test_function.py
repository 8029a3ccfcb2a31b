import asyncio
import sys
import threading
import time
from datetime import date

import pytest

from oncegate.domain.jobs.targets import Function
from oncegate.domain.runs.executions import Outcome, Status

JOB = Function("job")
SUCCESS = Outcome(Status.SUCCESS)


async def add(a, b):
    await asyncio.sleep(0)
    return a + b


async def leave():
    sys.exit("gone")


async def cancel_itself():
    raise asyncio.CancelledError


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def unprintable():
    raise Unprintable


def generator():
    yield


@pytest.mark.parametrize("function", [lambda a, b: a + b, add, lambda a, b: add(a, b)])
def test_parameters_are_keyword_arguments(perform, functions, function):
    functions["job"] = function
    assert perform(JOB, b="y", a="x") == (SUCCESS, "xy")


@pytest.mark.parametrize(
    ("result", "printed"),
    [
        (None, ""),
        (0, "0"),
        (b"raw", "raw"),
        ("é\ud800", "é\\ud800"),
        ({"day": date(2027, 1, 1), "ok": True}, '{"day": "2027-01-01", "ok": true}'),
        ({(1, 2): 3}, "{(1, 2): 3}"),
    ],
)
def test_the_result_is_the_output(perform, functions, result, printed):
    functions["job"] = lambda: result
    outcome, output = perform(JOB)
    assert (outcome.status, output) == (Status.SUCCESS, printed)
    assert (outcome.result is not None) == printed.startswith('{"')


def test_an_exception_leaves_a_traceback_without_locals(perform, functions):
    def report(password):
        raise ValueError("no such day")

    functions["job"] = report
    outcome, printed = perform(JOB, password="hidden")
    assert outcome == Outcome(Status.FAILED, "ValueError: no such day")
    assert "in report" in printed
    assert "hidden" not in printed


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (cancel_itself, "CancelledError"),
        (unprintable, "Unprintable: <unprintable Unprintable>"),
        (generator, "The function is a generator, so calling it ran nothing."),
    ],
)
def test_every_other_way_out_is_a_failure(perform, functions, function, reason):
    functions["job"] = function
    assert perform(JOB)[0] == Outcome(Status.FAILED, reason)


@pytest.mark.parametrize(
    ("function", "outcome"),
    [
        (sys.exit, Outcome(Status.SUCCESS, exit_code=0)),
        (lambda: sys.exit(0), Outcome(Status.SUCCESS, exit_code=0)),
        (lambda: sys.exit(2), Outcome(Status.FAILED, "SystemExit: 2", 2)),
        (lambda: sys.exit(-1), Outcome(Status.FAILED, "SystemExit: -1", 255)),
        (lambda: sys.exit(2**40), Outcome(Status.FAILED, f"SystemExit: {2**40}", 1)),
        (leave, Outcome(Status.FAILED, "SystemExit: gone", 1)),
    ],
)
def test_an_exit_status_means_what_it_does_for_a_command(perform, functions, function, outcome):
    functions["job"] = function
    assert perform(JOB)[0] == outcome


def test_the_traceback_of_an_async_function_starts_in_its_own_code(perform, functions):
    functions["job"] = add
    assert perform(JOB, a=1, b="")[1].splitlines()[1].endswith("in add")


def test_a_function_that_this_process_lacks_is_named(perform):
    assert perform(JOB)[0].reason == "This worker holds no function for the job job."


def test_a_function_stopped_beforehand_is_not_called(prepare, functions):
    functions["job"] = lambda: "called"
    attempt = prepare(JOB)
    attempt.run.stop()
    assert (attempt.start().outcome().status, attempt.printed) == (Status.FAILED, b"")


def test_a_synchronous_function_runs_to_its_end(prepare, functions):
    meeting = threading.Barrier(2, timeout=20)
    functions["job"] = lambda: (meeting.wait(), meeting.wait())
    attempt = prepare(JOB).start()
    meeting.wait()
    attempt.run.stop()
    attempt.run.kill()
    meeting.wait()
    assert attempt.outcome() == SUCCESS


def test_stop_cancels_an_async_function_and_kill_its_cleanup(prepare, functions):
    begun, cleaning = threading.Event(), threading.Event()

    async def stubborn():
        try:
            begun.set()
            await asyncio.sleep(40)
        finally:
            cleaning.set()
            await asyncio.sleep(40)

    functions["job"] = stubborn
    attempt = prepare(JOB).start()
    assert begun.wait(20)
    attempt.run.stop()
    assert cleaning.wait(20)
    attempt.run.stop()
    with pytest.raises(TimeoutError):
        attempt.outcome(0.1)
    attempt.run.kill()
    assert attempt.outcome() == Outcome(Status.FAILED, "It was stopped.")


def test_a_renewal_keeps_an_async_function_going(prepare, functions):
    async def renewed():
        attempt.run.allow_until(time.monotonic() + 0.5)
        await asyncio.sleep(0)
        attempt.run.allow_until(time.monotonic() + 60)
        await asyncio.sleep(0.6)

    functions["job"] = renewed
    attempt = prepare(JOB)
    assert attempt.start().outcome() == SUCCESS
