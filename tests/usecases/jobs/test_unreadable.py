"""A definition that cannot be decrypted holds up nothing else."""

from contextlib import closing

import pytest

from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.changes import Change
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.runs import approvals
from oncegate.usecases.workers import backlogs
from tests.support.driver import WORKER, Driver, definition
from tests.support.people import person

pytestmark = pytest.mark.both_databases

REPORT = definition(retries=1, notify=[Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")])


@pytest.fixture
def blind(driver, runtime, error):
    """Another process on the same database, which cannot decrypt the report."""
    driver.apply(REPORT)
    revision = driver.stored_job().revision
    with closing(Runtime(runtime.setup).open()) as other:

        def unseal(pepper_id, sealed, context):
            if context == f"revision {revision}":
                raise error("It cannot be read.")
            return runtime.keyring.unseal(pepper_id, sealed, context)

        other.keyring.unseal = unseal
        yield Driver(other)


@pytest.mark.parametrize("error", [PepperMissing])
def test_a_worker_without_the_pepper_leaves_it_to_another(driver, blind, clock):
    driver.job("backup")
    left, sound = driver.run(), driver.run("backup")
    assert [each.id for each in blind.claim()] == [sound.id]
    assert driver.stored(left).reason == "It cannot be read."
    assert driver.read(backlogs.seconds_until_due, WORKER) == 5
    clock.advance("5s")
    assert [each.id for each in driver.claim()] == [left.id]


@pytest.mark.parametrize("error", [Damaged])
def test_a_damaged_job_ends_without_retries_until_it_is_applied_again(driver, blind, clock):
    running, waiting = driver.running(), driver.run()
    clock.advance("30s")
    assert [(each.id, each.status) for each in blind.expire()] == [(running.id, Status.LOST)]
    assert blind.claim() == []
    failed = driver.stored(waiting)
    assert (failed.status, failed.holder, failed.duration) == (Status.FAILED, "worker-1", 0)
    assert failed.reason == "Its stored definition is damaged; apply the job again."
    assert blind.apply(REPORT) == [Change("report", "updated", ("target",), job_id=1)]
    assert blind.running().status is Status.RUNNING


@pytest.mark.parametrize("error", [Damaged, PepperMissing])
def test_a_webhook_that_cannot_be_read_fails_visibly(driver, blind):
    ended = driver.finish(driver.running())
    assert blind.write(deliveries.take_due, 8) == []
    [delivery] = driver.detail(ended).deliveries
    assert (delivery.attempts, delivery.error) == (1, "It cannot be read.")


@pytest.mark.parametrize("error", [Damaged])
def test_a_damaged_request_for_approval_can_still_be_seen_and_denied(driver, blind):
    waiting, ada = driver.run(), person(driver, "ada")
    driver.job(approval=Approval(("ada",)))
    assert driver.claim() == []
    request = blind.read(approvals.request_of, ada, waiting.id)
    assert (request.execution.id, request.definition) == (waiting.id, None)
    assert request.obstacle(ada) is None
    driver.job()
    assert blind.read(approvals.request_of, ada, waiting.id).obstacle(ada)
    denied = blind.write(approvals.decide, driver.local_caller, waiting.id, Verdict.DENY)
    assert denied.status is Status.CANCELLED
