"""A little of the workflows' part of `make soak`."""

from tests.faults import flows


def test_a_kill_starts_no_step_twice_and_leaves_no_workflow_unfinished(tmp_path):
    assert "all workflows ended" in flows.soak(tmp_path, "sqlite", rounds=1)
