"""A worker reaches files only through an attempt that it holds."""

import pytest

from oncegate.domain.errors import InvalidToken, LeaseLost
from oncegate.domain.jobs.steps import Step
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.workers import files
from tests.support.driver import WORKER, definition, report_on
from tests.support.enrolled import Remote
from tests.support.flows import flow
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases


@pytest.fixture
def web(driver):
    """The worker of a step that takes the file which the gate's own worker left."""
    steps = {"build": Step("build"), "ship": Step("ship", ("build",), inputs=("build",))}
    ship = definition("ship", runs_on=("web",), retries=1)
    driver.apply(definition("build"), ship, flow("release", steps))
    driver.run("release")
    [build] = driver.claim()
    driver.leave_file(build, "app.zip")
    driver.finish(build)
    return Remote(driver)


def inputs(driver, worker, execution_id, attempt=1):
    return driver.read(files.list_inputs, worker, execution_id, attempt).files


def test_the_holder_of_a_step_finds_its_inputs(driver, web):
    [ship] = web.claim()
    [listed] = inputs(driver, web.caller, ship.id)
    found = driver.read(files.find_input, web.caller, ship.id, 1, listed)
    assert (listed.path, found.sha256) == ("build/app.zip", listed.sha256)


def test_no_other_worker_attempt_or_execution_does(driver, web):
    [ship] = web.claim()
    [listed] = inputs(driver, web.caller, ship.id)
    for asked in [
        (Remote(driver, "web-2").caller, ship.id, 1),
        (WORKER, ship.id, 1),
        (web.caller, ship.id, 2),
        (web.caller, "00000000-0000-4000-8000-000000000000", 1),
        (web.caller, "\0\ud800", 1),
    ]:
        with refused(LeaseLost):
            inputs(driver, *asked)
        with refused(LeaseLost):
            driver.read(files.find_input, *asked, listed)


def test_a_disabled_worker_does_not(driver, web):
    [ship] = web.claim()
    web.disable()
    with refused(InvalidToken):
        inputs(driver, web.caller, ship.id)


@pytest.mark.parametrize("retried", [False, True])
def test_a_lost_attempt_may_leave_files_but_gets_no_inputs(driver, web, clock, retried):
    [ship] = web.claim()
    clock.advance("10m")
    driver.expire()
    if retried:
        clock.advance("1m")
        assert [each.attempt for each in web.claim("b")] == [2]
    driver.leave_file(ship, "app.zip", worker=web.caller)
    with refused(LeaseLost):
        inputs(driver, web.caller, ship.id)


def test_an_attempt_that_has_ended_leaves_no_more_files(driver, web):
    [ship] = web.claim()
    web.check_in(report_on(ship, NewOutput(), Outcome(Status.SUCCESS)))
    with refused(LeaseLost):
        driver.leave_file(ship, "app.zip", worker=web.caller)
