import os
import time
from concurrent.futures import Future
from threading import Thread

import pytest

from oncegate.adapters.runners import Runners
from oncegate.domain.values import replace
from oncegate.ports.runner import Task


class Attempt:
    """A run as the worker holds it, and what it has printed."""

    def __init__(self, runners, target, params, isolate=False, **keys):
        self.printed = bytearray()
        task = Task("e-1", "job", 2, target, params, isolate=isolate, **keys)
        self.run = runners.prepare(task, self.printed.extend)
        self._outcome = Future()

    def start(self):
        Thread(target=lambda: self._outcome.set_result(self.run.perform()), daemon=True).start()
        return self

    def outcome(self, timeout=20):
        """Without the resources, which differ from run to run."""
        outcome = self._outcome.result(timeout)
        self.resources = outcome.resources
        return replace(outcome, resources=None)

    def first_line(self):
        deadline = time.monotonic() + 20
        while b"\n" not in self.printed:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return self.printed.decode().splitlines()[0]


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def functions():
    return {}


@pytest.fixture
def isolate():
    return False


@pytest.fixture
def host_loop():
    return None


@pytest.fixture
def prepare(functions, isolate, host_loop):
    runners = Runners(functions, host_loop=host_loop)
    yield lambda target, **params: Attempt(runners, target, params, isolate)
    runners.close()


@pytest.fixture
def perform(prepare):
    def perform(target, **params):
        attempt = prepare(target, **params).start()
        return attempt.outcome(), attempt.printed.decode()

    return perform
