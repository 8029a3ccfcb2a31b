import pytest

from oncegate import Conflict, Gate
from oncegate.entrypoints.runtime import Runtime

MOVED = '[jobs.moved]\ncommand = ["true"]'


@pytest.mark.parametrize(("key", "continues"), [("", False), ("renamed_from = 'moved'", True)])
def test_a_function_that_is_gone_is_pruned_on_request_and_its_name_is_free(
    runtime, gate, apply, key, continues
):
    apply('[jobs.filed]\ncommand = ["true"]', "other.toml")
    earlier = Gate(Runtime(runtime.setup))
    for owner, name in (earlier, "moved"), (earlier, "kept"), (gate, "kept"):
        owner.job(name)(lambda: None)
    moved = earlier.jobs.show("moved").id
    with pytest.raises(Conflict):
        apply(MOVED)

    assert [change.name for change in gate.prune()] == ["moved"]
    assert [job.job_name for job in gate.jobs.list()] == ["filed", "kept"]
    apply(f"{MOVED}\n{key}")
    assert (gate.jobs.show("moved").id == moved) is continues


def test_a_function_continues_the_job_that_it_is_renamed_from(gate, apply):
    apply(MOVED)
    moved = gate.jobs.show("moved").id
    gate.job("moved", renamed_from="moved")(lambda: None)
    assert gate.trigger("moved").job_id == moved
    assert "command" not in gate.jobs.show("moved").target
