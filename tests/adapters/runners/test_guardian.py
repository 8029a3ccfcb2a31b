import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from oncegate.adapters.runners import Runners
from oncegate.adapters.runners.tree import Tree
from oncegate.domain.jobs.targets import Command
from oncegate.domain.runs.executions import Status
from oncegate.ports.runner import Task
from tests.adapters.runners.processes import eventually, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="traces processes through /proc")

FAMILY = Command("sleep 40 & a=$!; setsid sleep 40 & echo $$ $a $!; wait", "/")

WORKER = f"""
import ctypes, os, signal, subprocess, sys, threading, time
from oncegate.adapters.runners import Runners
from oncegate.domain.jobs.targets import Command
from oncegate.ports.runner import Task

runners = Runners({{}})
def prepare(target={FAMILY!r}, output=lambda data: os.write(1, data)):
    return runners.prepare(Task("e", "job", 1, target, {{}}), output)
prepare(Command("true", "/")).perform()
run = prepare()
"""


@pytest.fixture
def worker():
    """Starts a worker process, and returns it with the ids on the first line that it prints."""
    started = []

    def start(script):
        process = subprocess.Popen(
            [sys.executable, "-c", WORKER + script], stdout=subprocess.PIPE, start_new_session=True
        )
        started.append(process)
        pids = process.stdout.readline().split()
        assert pids
        return process, pids

    yield start
    for process in started:
        with suppress(ProcessLookupError), process:
            os.killpg(process.pid, signal.SIGKILL)


def all_end(pids):
    return eventually(lambda: not any(map(running, pids)))


def guardians(pid=None):
    children = psutil.Process(pid).children()
    return {c for c in children if running(c.pid) and "tree.py" in " ".join(c.cmdline())}


def test_killing_the_workers_whole_group_ends_its_commands_and_the_guardian(worker):
    process, pids = worker("run.perform()")
    (guardian,) = guardians(process.pid)
    guardian.terminate()  # as a service manager does, while the worker drains
    assert all(map(running, pids))
    os.killpg(process.pid, signal.SIGKILL)
    assert all_end([*pids, guardian.pid])


def test_a_frozen_workers_commands_end_at_the_deadline(worker):
    _, pids = worker("""
def freeze(data):
    os.write(1, data)
    run.allow_until(time.monotonic() + 0.2)
    os.kill(os.getpid(), signal.SIGSTOP)
run = prepare(output=freeze)
run.perform()
""")
    assert all_end(pids)


def test_a_worker_that_dies_before_it_can_name_the_command_still_takes_it_along(worker):
    _, pids = worker("""
class Fatal(subprocess.Popen):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        print(self.pid, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
subprocess.Popen = Fatal
prepare(Command(("sleep", "40"), "/")).perform()
""")
    assert all_end(pids)


@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
def test_a_fork_of_the_worker_does_not_keep_its_commands_alive(worker, fork):
    process, pids = worker(f"time.sleep(40) if {fork}() == 0 else run.perform()")
    process.kill()
    assert all_end(pids)


def test_a_fork_gets_a_guardian_of_its_own(worker):
    _, pids = worker("run.perform() if os.fork() == 0 else time.sleep(40)")
    psutil.Process(int(pids[0])).parent().kill()
    assert all_end(pids)


def test_a_renewal_moves_the_deadline(prepare):
    attempt = prepare(FAMILY).start()
    pids = attempt.first_line().split()
    attempt.run.allow_until(time.monotonic() + 1)
    attempt.run.allow_until(time.monotonic() + 60)
    with pytest.raises(TimeoutError):
        attempt.outcome(1.2)
    attempt.run.allow_until(time.monotonic())
    assert "lease ran out" in attempt.outcome().reason
    assert not any(map(running, pids))


def test_a_dead_guardian_is_replaced_and_told_of_every_command(prepare):
    others = guardians()
    first, second = prepare(FAMILY).start(), prepare(FAMILY).start()
    first.first_line(), second.first_line()
    (guardian,) = guardians() - others
    guardian.suspend()
    first.run.allow_until(time.monotonic())
    guardian.kill()
    assert all_end([guardian.pid])
    second.run.allow_until(time.monotonic() + 60)
    assert "lease ran out" in first.outcome().reason
    assert running(second.first_line().split()[0])


def test_no_command_runs_without_a_guardian(perform, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    outcome, _ = perform(Command("touch ran", str(tmp_path)))
    assert outcome.status is Status.FAILED
    assert "guards commands" in outcome.reason
    assert not (tmp_path / "ran").exists()


def test_the_guardian_starts_with_the_first_command_and_nothing_is_left_open():
    others, descriptors = guardians(), psutil.Process().num_fds()
    runners = Runners({})
    assert guardians() == others
    for program in ("true", "false", "./missing") * 5:
        runners.prepare(Task("e", "job", 1, Command((program,), "/"), {}), print).perform()
    assert len(guardians() - others) == 1
    runners.close()
    assert guardians() == others
    assert psutil.Process().num_fds() <= descriptors


def test_a_stranger_that_was_given_the_leaders_id_is_spared():
    with subprocess.Popen(["sleep", "40"], start_new_session=True) as stranger:
        tree = Tree(stranger.pid, pipe=0)
        tree._seen[stranger.pid] -= 1  # as if an earlier process had had the id
        tree.kill()
        stranger.terminate()
        assert stranger.wait() == -signal.SIGTERM
