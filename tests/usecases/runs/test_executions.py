import pytest

from oncegate.domain import errors, filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.executions import ExecutionSummary, Outcome, Status
from oncegate.usecases.runs import executions
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases


@pytest.fixture(autouse=True)
def job(stage):
    return stage.job()


def test_a_service_reads_only_the_progress_of_any_execution_of_a_granted_job(stage):
    running = stage.tell(stage.running(), printed=b"private")
    for grant in ({"jobs": ["report"]}, {"groups": ["default"]}):
        report = stage.read(executions.report, stage.service(**grant), running.id.upper())
        assert (type(report.execution), report.output) == (ExecutionSummary, None)
        assert report.execution.status is Status.RUNNING
    with refused(errors.ExecutionAccessDenied):
        stage.read(executions.report, stage.service(groups=["ops"]), running.id)


@pytest.mark.parametrize(
    ("then", "now", "shown"), [(True, True, "hello"), (True, False, None), (False, True, None)]
)
def test_output_is_shared_only_if_it_was_then_and_still_is(stage, then, now, shown):
    stage.job(share_output=then)
    ended = stage.finish(stage.running(), printed=b"hello")
    stage.job(share_output=now)
    report = stage.read(executions.report, stage.service(), ended.id)
    assert (report.execution.id, report.output) == (ended.id, shown)


def test_a_held_request_is_checked_again_before_it_is_answered(stage):
    ci, execution = stage.service(), stage.run()

    def answer():
        return stage.read(executions.report, ci, execution.id)

    assert answer().execution.id == execution.id
    stage.amend(ci.key_id, groups=["ops"])
    with refused(errors.ExecutionAccessDenied):
        answer()
    stage.amend(ci.key_id, scopes=["jobs:read"])
    with refused(errors.InsufficientScope, "The token lacks the scope 'executions:read'."):
        answer()
    stage.revoke(ci.key_id)
    with refused(errors.InvalidToken):
        answer()


def test_another_tenants_execution_does_not_exist(stage):
    stage.abroad.job()
    foreign, ci = stage.abroad.run().id, stage.service()
    for execution_id in (foreign, "0" * 8 + foreign[8:], "1", "\udce9"):
        for use_case, caller in [
            (executions.report, ci),
            (executions.cancel_own, ci),
            (executions.detail, stage.local_caller),
            (executions.excerpt, stage.local_caller),
            (executions.cancel, stage.local_caller),
        ]:
            with refused(errors.ExecutionNotFound):
                stage.write(use_case, caller, execution_id)
    assert stage.executions() == []


def test_an_admin_who_is_out_sees_and_cancels_nothing(stage):
    execution, admin = stage.run(), stage.former_admin()
    for use_case in (executions.detail, executions.excerpt, executions.cancel):
        with refused(errors.Unauthenticated):
            stage.write(use_case, admin, execution.id)


def test_the_list_is_newest_first_and_can_be_narrowed(stage, clock):
    stage.job("backup")
    first = stage.run()
    clock.advance("1h")
    second, third = stage.cancel(stage.run()), stage.run("backup")
    stage.apply(prune=True)
    for narrowed, found in [
        ({}, [third, second, first]),
        ({"job": "report"}, [second, first]),
        ({"status": Status.ACCEPTED}, [third, first]),
        ({"since": clock.now}, [third, second]),
    ]:
        where = filters.Executions(**narrowed)
        assert stage.read(executions.page, stage.local_caller, EVERYTHING, where).records == found


def test_one_that_waits_is_cancelled_at_once_and_audited_once(stage, job):
    waiting, admin = stage.run(), stage.admin()
    cancelled, events = stage.cancel(waiting, by=admin), stage.events()
    change = {"status": "ACCEPTED"}, {"status": "CANCELLED"}
    assert stage.last_event() == ("execution.cancel", "admin:ada", waiting.id, *change)
    assert (events[-1].job_id, cancelled.history[-1].actor) == (job.id, "admin:ada")
    assert (stage.cancel(waiting), stage.events(), stage.claim()) == (cancelled, events, [])


def test_one_that_runs_is_asked_to_stop(stage):
    running = stage.running()
    assert stage.cancel(running).status is Status.RUNNING
    assert stage.tell(running).cancelling
    assert stage.finish(running, Status.FAILED).status is Status.CANCELLED


def test_a_service_cancels_only_its_accounts_own(stage):
    own = stage.trigger(stage.service()).execution
    for execution in (stage.trigger(stage.service("billing")).execution, stage.run()):
        with refused(errors.ExecutionAccessDenied):
            stage.write(executions.cancel_own, stage.service(), execution.id)
        with refused(errors.ExecutionAccessDenied):
            stage.read(executions.require_own, stage.service(), execution.id)
    stage.read(executions.require_own, stage.service(), own.id)
    assert stage.write(executions.cancel_own, stage.service(), own.id).status is Status.CANCELLED


def test_a_service_cancels_only_while_it_could_trigger(stage):
    ci = stage.service()
    own = stage.trigger(ci).execution
    stage.amend(ci.key_id, groups=["ops"])
    with refused(errors.ExecutionAccessDenied):
        stage.write(executions.cancel_own, ci, own.id)
    stage.amend(ci.key_id, scopes=["jobs:read"])
    for use_case in executions.cancel_own, executions.require_own:
        with refused(errors.InsufficientScope, "The token lacks the scope 'jobs:trigger'."):
            stage.write(use_case, ci, own.id)


def test_only_a_read_straight_after_the_door_is_spared_reading_the_token_again(stage):
    ci, execution = stage.service(), stage.run()
    stage.revoke(ci.key_id)
    look = executions.summary, ci, execution.id, Action.FOLLOW_EXECUTIONS
    assert stage.read(*look, just_admitted=True).id == execution.id
    with refused(errors.InvalidToken):
        stage.read(*look)


def test_a_result_is_shared_with_the_output(stage):
    stage.job(share_output=True)
    ended = stage.tell(stage.running(), Outcome(Status.SUCCESS, result="{}"))
    assert stage.read(executions.report, stage.service(), ended.id).result == "{}"
