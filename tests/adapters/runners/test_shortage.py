"""A worker that has run out of descriptors, processes or memory."""

import errno
import os
import resource
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from oncegate.adapters.outbound import shortage
from oncegate.domain.jobs.targets import Command, Http
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from tests.support.receiver import Receiver

WAITING = b"[oncegate: waiting to start"


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(shortage, "PAUSE", 0.01)
    monkeypatch.setattr(shortage, "PAUSES_BEFORE_NOTE", 2)


@contextmanager
def descriptors_left(count):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as restore:
        restore.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 64, limits[1]))
        taken = []
        with suppress(OSError):
            while True:
                taken.append(os.open(os.devnull, os.O_RDONLY))
        for descriptor in taken[:count]:
            os.close(descriptor)
        for descriptor in taken[count:]:
            restore.callback(os.close, descriptor)
        yield


def failing_twice(real, number):
    errors = [OSError(number, os.strerror(number)) for _ in range(2)]

    def call(*arguments, **options):
        if errors:
            raise errors.pop()
        return real(*arguments, **options)

    return call


@pytest.mark.parametrize("left", [0, 2, 4])
def test_a_command_waits_for_descriptors_and_runs_once(prepare, tmp_path, left):
    with descriptors_left(left):
        attempt = prepare(Command("echo ran >> log", str(tmp_path))).start()
        attempt.first_line()
    assert attempt.outcome().status is Status.SUCCESS
    assert WAITING in attempt.printed
    assert (tmp_path / "log").read_text() == "ran\n"


def test_a_request_waits_for_descriptors_and_is_sent_once(prepare):
    with Receiver() as receiver:
        with descriptors_left(1):
            attempt = prepare(Http(Secret(receiver.url))).start()
            attempt.first_line()
        assert attempt.outcome().status is Status.SUCCESS
    assert len(receiver.requests) == 1


def test_a_run_that_waits_can_be_stopped(prepare):
    with Receiver() as receiver, descriptors_left(0):
        for target in (Command("true", "/"), Http(Secret(receiver.url))):
            attempt = prepare(target).start()
            attempt.first_line()
            attempt.run.stop()
            assert attempt.outcome().reason == "It was stopped."


def test_a_running_command_can_be_stopped_with_no_descriptor_left(prepare):
    attempt = prepare(Command("echo up; exec sleep 40", "/")).start()
    attempt.first_line()
    with descriptors_left(0):
        attempt.run.stop()
        assert attempt.outcome().reason == "The command was ended by SIGTERM."


@pytest.mark.parametrize("number", [errno.EAGAIN, errno.ENOMEM, errno.ENFILE])
def test_a_process_that_cannot_be_made_is_tried_again(perform, monkeypatch, number):
    real = subprocess.Popen
    for _ in ("the guardian", "the command"):
        monkeypatch.setattr(subprocess, "Popen", failing_twice(real, number))
        outcome, printed = perform(Command("echo ran", "/"))
        assert (outcome.status, printed.count("ran")) == (Status.SUCCESS, 1)


def test_a_connection_that_cannot_be_made_is_tried_again(perform, monkeypatch):
    with Receiver() as receiver:
        connect = failing_twice(socket.socket.connect, errno.ENOMEM)
        monkeypatch.setattr(socket.socket, "connect", connect)
        outcome, printed = perform(Http(Secret(receiver.url)))
    assert (outcome.status, len(receiver.requests)) == (Status.SUCCESS, 1)
    assert WAITING.decode() in printed
