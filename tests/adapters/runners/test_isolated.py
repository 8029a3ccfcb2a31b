"""Python jobs in a child process."""

import os
import signal
import time

import psutil
import pytest

from oncegate.adapters.runners.isolated import children
from oncegate.domain.jobs.targets import Function, Python
from oncegate.domain.runs.executions import Outcome, Status
from tests.support.waiting import eventually
from tests.support.working import alive

TASKS = """
import asyncio, os, signal, subprocess, sys, time

def pid(**params):
    return os.getpid()

other = pid

def talk(name):
    print("héllo", name)
    print("careful", file=sys.stderr)
    subprocess.run(["echo", "from a child"])
    return {"read": sys.stdin.read()}

async def loop():
    return id(asyncio.get_running_loop())

def flood():
    print("x" * 3_000_000)

def fail():
    raise ValueError("no such day")

def leave():
    sys.exit(0)

def vanish():
    os._exit(0)

def vanish_after_fork():
    if os.fork() == 0:
        time.sleep(60)
    os._exit(0)

def crash():
    os.kill(os.getpid(), signal.SIGKILL)

def forever(stubborn=False):
    if stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print(os.getpid(), subprocess.Popen(["sleep", "60"]).pid)
    time.sleep(60)
"""


@pytest.fixture
def isolate():
    return True


@pytest.fixture
def task(tmp_path):
    (tmp_path / "tasks.py").write_text(TASKS, "utf-8")
    return lambda name: Python(f"tasks:{name}", str(tmp_path))


def test_what_it_prints_and_returns_is_its_output(perform, task):
    for name in "one", "two":
        outcome, printed = perform(task("talk"), name=name)
        assert outcome == Outcome(Status.SUCCESS, result='{"read":""}')
        assert printed == f'héllo {name}\ncareful\nfrom a child\n{{"read": ""}}'
    assert len(perform(task("flood"))[1]) == 3_000_001


def test_a_child_is_used_again_but_only_by_its_own_job(perform, task):
    first, second, other = (perform(task(name))[1] for name in ("pid", "pid", "other"))
    assert first == second
    assert len({first, other, str(os.getpid())}) == 3


def test_async_runs_share_their_childs_loop(perform, task):
    first = perform(task("loop"))
    assert (first[0].status, first) == (Status.SUCCESS, perform(task("loop")))


def test_parameters_are_in_neither_its_arguments_nor_its_environment(perform, task):
    child = psutil.Process(int(perform(task("pid"), password="hunter2")[1]))
    assert "hunter2" not in repr((child.cmdline(), child.environ()))


def test_a_child_that_died_while_idle_is_replaced(perform, task):
    pid = perform(task("pid"))[1]
    os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: not alive(pid))
    assert perform(task("pid"))[0].status is Status.SUCCESS


def test_only_so_many_children_stay_idle(perform, task, monkeypatch):
    monkeypatch.setattr(children, "MAX_IDLE", 1)
    pids = [perform(task(name))[1] for name in ("pid", "other")]
    assert list(map(alive, pids)) == [False, True]


EXITED = "The job's process exited with code 0 before its function returned."


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("fail", Outcome(Status.FAILED, "ValueError: no such day")),
        ("leave", Outcome(Status.SUCCESS, exit_code=0)),
        ("vanish", Outcome(Status.FAILED, EXITED, 0)),
        ("vanish_after_fork", Outcome(Status.FAILED, EXITED, 0)),
        ("crash", Outcome(Status.FAILED, "The job's process was ended by SIGKILL.", -9)),
    ],
)
def test_each_way_out(perform, task, name, outcome):
    assert perform(task(name))[0] == outcome


def test_stop_ends_the_child_and_what_it_started(prepare, task):
    attempt = prepare(task("forever")).start()
    pids = attempt.first_line().split()
    attempt.run.stop()
    assert attempt.outcome().exit_code == -signal.SIGTERM
    assert not any(map(alive, pids))


@pytest.mark.parametrize("end", ["kill", "lease"])
def test_one_that_ignores_the_stop_is_killed(prepare, task, end):
    attempt = prepare(task("forever"), stubborn=True).start()
    pids = attempt.first_line().split()
    attempt.run.stop()
    with pytest.raises(TimeoutError):
        attempt.outcome(0.1)
    if end == "kill":
        attempt.run.kill()
    else:
        attempt.run.allow_until(time.monotonic())  # which only the guardian enforces
    assert attempt.outcome().exit_code == -signal.SIGKILL
    assert not any(map(alive, pids))


def test_a_function_that_cannot_be_imported_by_name_is_refused(perform, functions):
    functions["job"] = lambda: None
    assert perform(Function("job"))[0].reason.code == "isolated_not_importable"
