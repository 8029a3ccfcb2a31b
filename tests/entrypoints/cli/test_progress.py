"""The progress bars of `--wait`."""

import re

import pytest
from rich.console import Console

from oncegate.entrypoints.cli import waiting
from oncegate.entrypoints.library.executions import Executions
from tests.support.driver import Driver


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_shows_the_items_also_after_an_approval(
    cli, gate, runtime, apply, monkeypatch, is_terminal
):
    apply("""
        [jobs.bill]
        command = "true"

        [jobs.billing]
        approval = { by = "ada" }
        steps.each = { job = "bill", for_each = [1, 2, 3], max_parallel = 1 }
    """)
    driver, wait, notes = Driver(runtime), Executions.wait, []

    def move_on_and_wait(self, execution_id, timeout=None):
        """The approval comes only after the command has said that the start takes long."""
        if notes and gate.executions.show(execution_id).waiting_for == "approval":
            gate.executions.approve(execution_id)
        while held := driver.claim():
            driver.finish(*held)
            if timeout:
                break
        return wait(self, execution_id, timeout=0)

    monkeypatch.setattr(Console, "is_terminal", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(waiting, "PATIENCE", 0)
    monkeypatch.setattr(waiting, "note", notes.append)
    monkeypatch.setattr(Executions, "wait", move_on_and_wait)
    result = cli("jobs", "run", "billing", "--wait")
    assert (result.status, len(notes)) == (0, 1)
    assert bool(re.search(r"each .*3/3", result.err)) == is_terminal
