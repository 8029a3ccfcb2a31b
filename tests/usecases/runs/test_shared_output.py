"""Reading an execution's output in parts, with a service token."""

import pytest

from oncegate.domain import errors
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.usecases.runs import shared_output
from tests.support.driver import Driver

pytestmark = pytest.mark.both_databases


@pytest.fixture
def driver(runtime):
    driver = Driver(runtime)
    driver.job(share_output=True)
    return driver


def parts(driver, caller, execution):
    found = [driver.read(shared_output.read, caller, execution.id, 0)]
    while not found[-1].final:
        found.append(driver.read(shared_output.read, caller, execution.id, found[-1].offset))
    return [part.text for part in found]


@pytest.mark.parametrize("characters", [0, 10, 200_000, 1_000_000])
def test_the_parts_are_bounded_and_add_up_to_what_is_kept(driver, characters):
    ended = driver.finish(driver.running(), printed=("汉" * characters).encode())
    found = parts(driver, driver.service(), ended)
    assert "".join(found) == driver.detail(ended).output
    assert max(len(part.encode()) for part in found) < 1.6 * shared_output.WINDOW


def test_it_goes_on_from_an_offset_while_the_job_runs(driver):
    caller, running = driver.service(), driver.tell(driver.running(), printed=b"one \xe6")
    first = driver.read(shared_output.read, caller, running.id, 0)
    assert (first.text, first.offset, first.final) == ("one ", 4, False)
    driver.finish(running, printed=b"\xb1\x89")
    second = driver.read(shared_output.read, caller, running.id, first.offset)
    assert (second.text, second.offset, second.final) == ("汉", 7, True)
    assert driver.read(shared_output.read, caller, running.id, 2**64).final


def test_who_may_read_it(driver):
    starter = driver.service(scopes=["jobs:trigger"])
    own, others = driver.trigger(starter).execution, driver.run()
    driver.job("other")
    assert driver.read(shared_output.read, starter, own.id, 0).text == ""
    for caller, execution, error in (
        (starter, others, errors.ExecutionAccessDenied),
        (driver.service(jobs=["other"]), own, errors.ExecutionAccessDenied),
        (driver.service(scopes=["jobs:read"]), own, errors.InsufficientScope),
        (driver.abroad.service(), own, errors.ExecutionNotFound),
    ):
        with pytest.raises(error):
            driver.read(shared_output.read, caller, execution.id, 0)


def test_the_job_must_have_shared_it_then_and_still_share_it(driver):
    caller, shared = driver.service(), driver.run()
    driver.job()
    private = driver.run()
    with pytest.raises(errors.OutputNotShared):
        driver.read(shared_output.read, caller, shared.id, 0)
    driver.job(share_output=True)
    with pytest.raises(errors.OutputNotShared):
        driver.read(shared_output.tail, caller, private.id, 10)


def test_a_token_with_neither_scope_is_told_of_the_one_for_reading(driver):
    with pytest.raises(errors.InsufficientScope, match="executions:read"):
        driver.read(shared_output.read, driver.service(scopes=["jobs:read"]), driver.run().id, 0)


def test_the_tail_is_the_last_bytes_and_says_how_many_came_before(driver):
    caller, running = driver.service(), driver.tell(driver.running(), printed=b"one ")
    running = driver.tell(driver.tell(running, printed=b"two "), printed=b"three\xe6")

    def tail(most):
        return driver.read(shared_output.tail, caller, running.id, most)

    assert tail(99).output == "one two three"
    assert tail(8).output == "\n[... 6 bytes cut ...]\no three"
    ended = driver.tell(running, Outcome(Status.SUCCESS, result='{"n":1}'))
    report = tail(14)
    assert report.output == "one two three\N{REPLACEMENT CHARACTER}"
    assert (report.execution.id, report.result) == (ended.id, '{"n":1}')
