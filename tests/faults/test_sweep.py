"""Fail the nth statement or commit of every use case, for every n, on real SQLite."""

import importlib
import inspect
import itertools
import pkgutil
import random
import shutil
import sys
import threading
from contextlib import closing, contextmanager, suppress
from unittest.mock import patch

import pytest
from starlette.testclient import TestClient

from oncegate import Gate, usecases
from oncegate.domain.errors import OncegateError, Unavailable
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.usecases.access import authentication, authorization
from oncegate.usecases.runs import evidence
from tests.faults.acts import ACTS, READS, UNKEYED, World
from tests.faults.failing import Fault, Rows, Saboteur
from tests.support.clock import HeldClock


class Bench:
    """A world that can be set back, so that every run of an act starts alike."""

    def __init__(self, runtime, clock, saboteur):
        self.runtime, self.saboteur = runtime, saboteur
        self.world, self.rows = World(runtime, clock), Rows(runtime.store.path)
        clock.advance("1s")
        self._folder = runtime.settings.evidence_dir
        self._files = shutil.copytree(self._folder, runtime.home / "saved")
        self.rows.save()

    def reset(self):
        self.rows.restore()
        self.runtime.store._definitions.clear()  # or only the first run would read them
        if self.files() != {file.name for file in self._files.glob("[!.]*")}:
            shutil.rmtree(self._folder)
            shutil.copytree(self._files, self._folder)

    def files(self):
        return {file.name for file in self._folder.glob("[!.]*")}

    def perform(self, act, seed=0):
        """With the same random bytes, so that two runs can be compared row by row."""
        dice = random.Random(seed).randbytes
        with patch("os.urandom", dice), patch("random._urandom", dice):
            return act(self.world)

    def commits(self, act):
        """The rows at the start of a run without faults, and after each of its commits."""
        self.reset()
        states = [self.rows()]
        with patch.object(self.saboteur, "on_commit", lambda: states.append(self.rows())):
            self.perform(act)
        return states


@pytest.fixture(scope="module")
def bench(tmp_path_factory, fresh_home):
    home, clock = (
        shutil.copytree(fresh_home, tmp_path_factory.mktemp("sweep") / "home"),
        HeldClock(),
    )
    runtime, saboteur = Runtime(Setup(home, environ={}, clock=clock, bcrypt_cost=4)), Saboteur()
    with patch("sqlite3.connect", saboteur.connect), closing(runtime.open()):
        bench = Bench(runtime, clock, saboteur)
        with closing(bench.rows):
            yield bench


def stored_files(rows):
    return {sha256 for _, _, _, _, sha256, *_ in rows["evidence"]}


@pytest.mark.parametrize("name", ACTS)
def test_a_fault_grants_nothing_leaves_nothing_half_done_and_can_be_retried(bench, name):
    act, strikes = ACTS[name], 0
    start, *_, end = whole = [*(states := bench.commits(act)), states[-1]]
    assert (start == end) == (name in READS or name == "heartbeat from a device")
    for fault in Fault:
        for n in itertools.count(1):
            bench.reset()
            with bench.saboteur.failing(fault, n):
                try:
                    bench.perform(act)
                except Unavailable:
                    strikes += 1
                else:
                    assert not bench.saboteur.struck, f"it answered despite {fault} at {n}"
                    break
            left = bench.rows()
            assert left in whole, f"half done after {fault} at {n}"
            assert stored_files(left) <= bench.files()
            if left != end:
                bench.perform(act)
            elif name not in UNKEYED:
                with suppress(OncegateError):  # such as "already rotated"
                    bench.perform(act, seed=1)
            assert bench.rows() == end, f"the retry went wrong after {fault} at {n}"
            if bench.runtime.blobs.in_doubt():
                evidence.sweep(bench.runtime.store, bench.runtime.blobs)
            assert bench.files() == stored_files(end)
    assert strikes


@contextmanager
def profiling(watch):
    earlier = sys.getprofile(), threading.getprofile()
    sys.setprofile(watch)
    threading.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(earlier[0])
        threading.setprofile(earlier[1])


def use_cases():
    """The public functions of `usecases` that take a transaction or the store, by name."""
    modules = pkgutil.walk_packages(usecases.__path__, "oncegate.usecases.")
    return {
        f"{function.__module__}.{name}": function
        for module in modules
        for name, function in inspect.getmembers(
            importlib.import_module(module.name), inspect.isfunction
        )
        if not name.startswith("_")
        and {"tx", "store", "verifier"} & inspect.signature(function).parameters.keys()
    }


def test_every_function_that_touches_the_store_is_swept(bench):
    called = set()
    bench.runtime.close()  # so that its writer starts again, and is recorded too
    with profiling(lambda frame, *_: called.add(frame.f_code)), closing(bench.runtime):
        for act in ACTS.values():
            bench.reset()
            bench.perform(act)
    due = {function.__code__: name for name, function in use_cases().items()}
    assert "oncegate.usecases.runs.triggers.trigger" in due.values()
    assert [name for code, name in due.items() if code not in called] == [], "add it to acts.py"


def test_every_use_case_that_takes_a_caller_authorizes_it(bench):
    due = {
        function.__code__: name
        for name, function in use_cases().items()
        if "caller" in inspect.signature(function).parameters
        and function.__module__ not in (authentication.__name__, authorization.__name__)
    }
    unchecked, checked, skipped, begun = set(), set(), set(), set()

    def watch(frame, event, result):
        if event == "call" and frame.f_code is authorization.authorize.__code__:
            checked.update(unchecked)
            unchecked.clear()
        elif event == "call" and frame.f_code in due and frame not in begun:
            begun.add(frame)  # A coroutine is called again each time that it is resumed.
            unchecked.add(due[frame.f_code])

    bench.runtime.close()  # so that its threads start again, and are watched too
    with profiling(watch), closing(bench.runtime):
        for act in ACTS.values():
            bench.reset()
            bench.perform(act)
            skipped.update(unchecked)
            unchecked.clear()
    assert "oncegate.usecases.access.tokens.revoke" in checked
    assert (skipped, set(due.values()) - checked) == (set(), set())


@pytest.mark.parametrize("door", ["service", "admin", "device"])
def test_a_door_answers_every_fault_with_a_blank_503(bench, door):
    world = bench.world
    method, path, headers = {
        "service": (
            "POST",
            "/openapi/v1/jobs/report/executions",
            {
                "Authorization": f"Bearer {world.issued.secret.value}",
                "Idempotency-Key": "a-new-key",
            },
        ),
        "admin": (
            "GET",
            "/api/v1/admin/tokens",
            {"Cookie": f"oncegate_session={world.cookie.value}"},
        ),
        "device": ("GET", "/api/v1/device/me", {"Authorization": f"Bearer {world.access.value}"}),
    }[door]
    bench.reset()
    # Now, or these writes would run beside the request, which does not wait for them.
    world.write(authentication.record_token_use, world.key_id)
    world.write(authentication.record_device_use, world.bound.id)
    before = len(bench.rows()["executions"])
    with TestClient(Gate(bench.runtime, worker=False).app, client=("127.0.0.1", 50000)) as client:
        for n in itertools.count(1):
            with bench.saboteur.failing(Fault.REFUSED, n):
                answer = client.request(method, path, headers=headers)
            if not bench.saboteur.struck:
                break
            body = answer.json()
            assert (answer.status_code, body["data"], body["detail"]) == (
                503,
                None,
                Unavailable.detail,
            )
    assert (answer.is_success, n > 2) == (True, True)
    assert len(bench.rows()["executions"]) == before + (door == "service")
