"""A step gets the files of the steps that it declares as inputs, and no others."""

import pytest

from oncegate.domain.errors import Conflict
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.files import InputFile
from oncegate.domain.values import replace
from oncegate.usecases.runs import triggers
from oncegate.usecases.upkeep import retention
from oncegate.usecases.workflows import inputs
from tests.support.driver import definition
from tests.support.flows import each, flow, step
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases


@pytest.fixture
def workflow(driver):
    use = replace(step(after="one many private"), inputs=("one", "many"))
    steps = {"one": step(), "many": each([1, 2]), "private": step(), "use": use}
    driver.apply(definition("task"), flow("flow", steps))
    return driver.run("flow")


@pytest.fixture
def makers(driver, workflow):
    """The runs before the step `use`, by step and index. Each has left `a.txt` and `b.txt`."""
    ended = {}
    for held in driver.claim():
        driver.leave_file(held, "a.txt")
        driver.leave_file(held, "b.txt")
        ended[held.step or "many", held.item] = driver.finish(held)
    return ended


def find(driver, user, step_name, index, name):
    return driver.read(inputs.find, user.id, InputFile(step_name, index, name, 4, ""))


@pytest.mark.parametrize("source", [("one", None), ("many", 0), ("many", 1)])
def test_a_file_is_found_by_its_step_item_and_name(driver, makers, source):
    [user] = driver.claim()
    found = find(driver, user, *source, "b.txt")
    assert (found.execution_id, found.file_name) == (makers[source].id, "b.txt")


def test_no_other_file_is_found(driver, makers):
    [user] = driver.claim()
    for wanted in (
        ("private", None, "a.txt"),
        ("private", 0, "a.txt"),
        ("one", None, "c.txt"),
        ("one", 0, "a.txt"),
        *(("many", index, "a.txt") for index in (None, -1, 2, 2**64, -(2**64))),
    ):
        with refused(Conflict, "The attempt has no such input."):
            find(driver, user, *wanted)


def test_a_step_is_named_if_the_run_that_a_resume_kept_is_gone(driver, workflow, runtime, clock):
    for held in driver.claim():
        driver.finish(held, Status.FAILED if held.item == 1 else Status.SUCCESS)
    driver.start(triggers.rerun, driver.local_caller, workflow.id, None, True)
    driver.finish(*driver.claim())
    clock.advance("400d")
    while retention.purge(runtime.store, runtime.blobs, runtime.policy):
        pass
    [user] = driver.claim()
    for name, index in ("one", None), ("many", 0):
        with pytest.raises(Conflict, match=f"step '{name}' that this resume kept has been deleted"):
            find(driver, user, name, index, "a.txt")
