import pytest

from oncegate.domain import errors, filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.executions import ExecutionSummary, Outcome, Status
from oncegate.usecases.runs import executions
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases


@pytest.fixture(autouse=True)
def job(driver):
    return driver.job()


def test_a_service_reads_only_the_progress_of_any_execution_of_a_granted_job(driver):
    running = driver.tell(driver.running(), printed=b"private")
    for grant in ({"jobs": ["report"]}, {"groups": ["default"]}):
        report = driver.read(executions.report, driver.service(**grant), running.id.upper())
        assert (type(report.execution), report.output) == (ExecutionSummary, None)
        assert report.execution.status is Status.RUNNING
    with refused(errors.ExecutionAccessDenied):
        driver.read(executions.report, driver.service(groups=["ops"]), running.id)


@pytest.mark.parametrize(
    ("then", "now", "shown"), [(True, True, "hello"), (True, False, None), (False, True, None)]
)
def test_output_is_shared_only_if_it_was_then_and_still_is(driver, then, now, shown):
    driver.job(share_output=then)
    ended = driver.finish(driver.running(), printed=b"hello")
    driver.job(share_output=now)
    report = driver.read(executions.report, driver.service(), ended.id)
    assert (report.execution.id, report.output) == (ended.id, shown)


def test_a_held_request_is_checked_again_before_it_is_answered(driver):
    ci, execution = driver.service(), driver.run()

    def answer():
        return driver.read(executions.report, ci, execution.id)

    assert answer().execution.id == execution.id
    driver.amend(ci.key_id, groups=["ops"])
    with refused(errors.ExecutionAccessDenied):
        answer()
    driver.amend(ci.key_id, scopes=["jobs:read"])
    with refused(errors.InsufficientScope, "The token lacks the scope 'executions:read'."):
        answer()
    driver.revoke(ci.key_id)
    with refused(errors.InvalidToken):
        answer()


def test_another_tenants_execution_does_not_exist(driver):
    driver.abroad.job()
    foreign, ci = driver.abroad.run().id, driver.service()
    for execution_id in (foreign, "0" * 8 + foreign[8:], "1", "\udce9"):
        for use_case, caller in [
            (executions.report, ci),
            (executions.cancel_own, ci),
            (executions.detail, driver.local_caller),
            (executions.excerpt, driver.local_caller),
            (executions.cancel, driver.local_caller),
        ]:
            with refused(errors.ExecutionNotFound):
                driver.write(use_case, caller, execution_id)
    assert driver.executions() == []


def test_an_admin_who_is_out_sees_and_cancels_nothing(driver):
    execution, admin = driver.run(), driver.former_admin()
    for use_case in (executions.detail, executions.excerpt, executions.cancel):
        with refused(errors.Unauthenticated):
            driver.write(use_case, admin, execution.id)


def test_the_list_is_newest_first_and_can_be_narrowed(driver, clock):
    driver.job("backup")
    first = driver.run()
    clock.advance("1h")
    second, third = driver.cancel(driver.run()), driver.run("backup")
    driver.apply(prune=True)
    for narrowed, found in [
        ({}, [third, second, first]),
        ({"job": "report"}, [second, first]),
        ({"status": Status.ACCEPTED}, [third, first]),
        ({"since": clock.now}, [third, second]),
    ]:
        where = filters.Executions(**narrowed)
        assert driver.read(executions.page, driver.local_caller, EVERYTHING, where).records == found


def test_one_that_waits_is_cancelled_at_once_and_audited_once(driver, job):
    waiting, admin = driver.run(), driver.admin()
    cancelled, events = driver.cancel(waiting, by=admin), driver.events()
    change = {"status": "ACCEPTED"}, {"status": "CANCELLED"}
    assert driver.last_event() == ("execution.cancel", "admin:ada", waiting.id, *change)
    assert (events[-1].job_id, cancelled.history[-1].actor) == (job.id, "admin:ada")
    assert (driver.cancel(waiting), driver.events(), driver.claim()) == (cancelled, events, [])


def test_one_that_runs_is_asked_to_stop(driver):
    running = driver.running()
    assert driver.cancel(running).status is Status.RUNNING
    assert driver.tell(running).cancelling
    assert driver.finish(running, Status.FAILED).status is Status.CANCELLED


def test_a_service_cancels_only_its_accounts_own(driver):
    own = driver.trigger(driver.service()).execution
    for execution in (driver.trigger(driver.service("billing")).execution, driver.run()):
        with refused(errors.ExecutionAccessDenied):
            driver.write(executions.cancel_own, driver.service(), execution.id)
        with refused(errors.ExecutionAccessDenied):
            driver.read(executions.require_own, driver.service(), execution.id)
    driver.read(executions.require_own, driver.service(), own.id)
    assert driver.write(executions.cancel_own, driver.service(), own.id).status is Status.CANCELLED


def test_a_service_cancels_only_while_it_could_trigger(driver):
    ci = driver.service()
    own = driver.trigger(ci).execution
    driver.amend(ci.key_id, groups=["ops"])
    with refused(errors.ExecutionAccessDenied):
        driver.write(executions.cancel_own, ci, own.id)
    driver.amend(ci.key_id, scopes=["jobs:read"])
    for use_case in executions.cancel_own, executions.require_own:
        with refused(errors.InsufficientScope, "The token lacks the scope 'jobs:trigger'."):
            driver.write(use_case, ci, own.id)


def test_only_a_read_straight_after_the_door_is_spared_reading_the_token_again(driver):
    ci, execution = driver.service(), driver.run()
    driver.revoke(ci.key_id)
    look = executions.summary, ci, execution.id, Action.FOLLOW_EXECUTIONS
    assert driver.read(*look, just_admitted=True).id == execution.id
    with refused(errors.InvalidToken):
        driver.read(*look)


def test_a_result_is_shared_with_the_output(driver):
    driver.job(share_output=True)
    ended = driver.tell(driver.running(), Outcome(Status.SUCCESS, result="{}"))
    assert driver.read(executions.report, driver.service(), ended.id).result == "{}"
