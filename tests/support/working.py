"""Watching a real worker run real jobs."""

import sqlite3
from contextlib import closing, contextmanager

import psutil

from oncegate.domain.values import replace
from oncegate.entrypoints.executor.attempt import Attempt
from oncegate.entrypoints.worker import Worker
from tests.support.waiting import eventually

# For the shell, in the job file's folder: wait until the test makes the file `go`.
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


@contextmanager
def working(gate):
    """A worker in this process."""
    worker = Worker(gate._runtime).start()
    try:
        yield
    finally:
        worker.stop()


def watch_attempts(monkeypatch):
    """The attempts that begin from now on, by execution id."""
    begun, perform = {}, Attempt.perform
    monkeypatch.setattr(Attempt, "perform", lambda it: begun.update({it.key[0]: it}) or perform(it))
    return begun


def set_back(attempt, time, seconds):
    """Move one of an attempt's times, so that a test need not wait for it."""
    attempt.handle(lambda state, _: replace(state, **{time: getattr(state, time) - seconds}))


def ended(gate, execution):
    found = gate.executions.wait(execution.id, timeout=60)
    assert found.status.final, found
    return found


def lines(path, count=1):
    """The words that jobs have written to *path*, once there are *count* whole lines."""
    eventually(lambda: path.exists() and path.read_text().count("\n") >= count, 60)
    return path.read_text().split()


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def history(execution):
    return [event.event for event in execution.history]


def sql(database, statement, *values):
    """Reach behind the gate's back, as a failing disk or a careless hand would."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        return connection.execute(statement, values).fetchall()
