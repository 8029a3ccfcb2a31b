"""`status`."""

import json

import pytest


@pytest.mark.usefixtures("report")
def test_it_exits_with_1_and_says_why_when_something_needs_attention(cli, gate):
    assert cli.text("status").strip() == "Everything is all right."
    assert cli.json("status")["ok"] is True
    gate.trigger("report")
    said = cli("status")
    assert said.status == 1
    assert "It has work that no live worker can run." in said.out
    said = cli("status", "--json")
    [concern] = json.loads(said.out)["concerns"]
    assert (said.status, concern["kind"], concern["subject"]) == (1, "no_worker", "report")
