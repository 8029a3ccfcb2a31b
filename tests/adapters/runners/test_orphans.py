import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")

WORKER = """
import ctypes, multiprocessing, subprocess, sys, psutil
from oncegate.adapters.runners import Runners, orphans
from oncegate.domain.jobs.targets import Command
from oncegate.ports.runner import Task
from tests.support.waiting import eventually

def zombies():
    return {c.pid for c in psutil.Process().children() if c.status() == psutil.STATUS_ZOMBIE}

assert not orphans.inherits_orphans()
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
assert orphans.inherits_orphans()
reaper = orphans.Orphans()
"""


def test_orphans_are_collected_and_children_keep_their_exit_status():
    script = """
forked = multiprocessing.get_context("fork").Process(target=sys.exit, args=[5])
forked.start()
plain = subprocess.Popen("exit 3", shell=True)
detached = subprocess.Popen("exit 4", shell=True, start_new_session=True)
own = {forked.pid, plain.pid, detached.pid}
runners = Runners({})
for line in ("sleep 40 & true", "setsid sleep 40 & sleep 0.1"):
    runners.prepare(Task("e", "job", 1, Command(line, "/"), {}), print).perform()
eventually(lambda: len(zombies()) == 5)
reaper.reap()
reaper.reap()
assert zombies() == own
assert (plain.wait(), detached.wait(), forked.exitcode) == (3, 4, 5)
"""
    subprocess.run([sys.executable, "-c", WORKER + script], check=True)


def test_zombies_that_no_one_claims_do_not_pile_up():
    script = """
orphans.MOST_UNCLAIMED = 3
for _ in range(8):
    subprocess.run("sleep 0.1 &", shell=True)  # as a Python job might
eventually(lambda: len(zombies()) == 8)
reaper.reap()
reaper.reap()
assert len(zombies()) == 3
"""
    subprocess.run([sys.executable, "-c", WORKER + script], check=True)
