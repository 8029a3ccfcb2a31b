import json
import logging
import threading
from contextvars import ContextVar

import pytest

from oncegate.adapters.telemetry import backlog
from oncegate.adapters.telemetry.log import JsonLog
from tests.support.waiting import eventually

TRACE = ContextVar("trace", default=None)


class SlowHandler(logging.Handler):
    """A host's handler that takes nothing until it is told to go on."""

    def __init__(self):
        super().__init__()
        self.entered, self.go, self.seen = threading.Event(), threading.Event(), []

    def emit(self, record):
        self.entered.set()
        self.go.wait(60)
        self.seen.append(json.loads(record.getMessage()) | {"trace": TRACE.get()})


@pytest.fixture
def handler():
    logger, handler = logging.getLogger("oncegate"), SlowHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    yield handler
    handler.go.set()
    logger.removeHandler(handler)
    logger.setLevel(logging.NOTSET)


def test_a_hosts_stuck_handler_costs_routine_lines_first_and_they_are_counted(handler, monkeypatch):
    monkeypatch.setattr(backlog, "ROOM", 3)
    log = JsonLog()
    log.info("first")
    assert handler.entered.wait(60)
    for _ in range(10):
        log.info("request")
    log.warning("trouble")
    assert (log.dropped, handler.seen) == (7, [])
    handler.go.set()
    eventually(lambda: len(handler.seen) == 6)
    events = [line["event"] for line in handler.seen]
    assert events == ["first", *["request"] * 3, "trouble", "log_lines_dropped"]
    assert handler.seen[-1]["count"] == 7


def test_a_hosts_handler_sees_the_context_in_which_a_line_was_logged(handler):
    handler.go.set()
    token = TRACE.set("abc")
    JsonLog().info("request")
    TRACE.reset(token)
    assert eventually(lambda: handler.seen)[0]["trace"] == "abc"


def test_what_a_library_logs_becomes_json_without_its_text(capfd, monkeypatch):
    monkeypatch.setattr("oncegate.adapters.telemetry.log._LIBRARIES", ["a_library"])
    monkeypatch.setattr(backlog, "FLUSH_SECONDS", 60)
    log = JsonLog()
    log.use_stderr()
    logger = logging.getLogger("a_library.part")
    logger.warning("Cannot parse %s", "a secret")
    logger.error("Failed", exc_info=ValueError("a secret"))
    log.flush()
    printed = capfd.readouterr().err
    warning, failure = map(json.loads, printed.splitlines())
    assert warning["place"].startswith(__file__)
    assert failure["error"] == "ValueError"
    assert "secret" not in printed
