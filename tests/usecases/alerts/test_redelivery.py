"""Sending again what was given up, and who may ask for it."""

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.alerts.deliveries import DeliveryStatus
from oncegate.domain.errors import ExecutionNotFound, Forbidden
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.runs import executions
from tests.support.driver import Notifier
from tests.support.people import change, person

pytestmark = pytest.mark.both_databases

HOOK = Webhook(Secret("https://hooks.invalid/path"), "HOOK_SECRET")


def test_what_was_given_up_is_sent_again_once_and_recorded(driver, clock):
    job = driver.job(notify=[HOOK])
    ended = driver.finish(driver.running())
    while taken := driver.write(deliveries.take_due, 1):
        deliveries.deliver(driver.runtime.store, Notifier("It answered 502."), *taken[0])
        clock.advance("1d")
    [failed] = driver.detail(ended).deliveries
    assert failed.status is DeliveryStatus.FAILED
    sam = person(driver, "sam", jobs=["report"])
    before = len(driver.events())
    for _ in range(2):
        assert driver.write(executions.redeliver, sam, ended.id).id == ended.id
    [revived] = driver.detail(ended).deliveries
    assert (revived.id, revived.due_at) == (failed.id, clock.now)
    [event] = driver.events()[before:]
    assert (event.time, event.job_id) == (clock.now, job.id)
    after = {"deliveries": [failed.id]}
    assert driver.last_event() == ("execution.redeliver", sam.actor, ended.id, None, after)


def test_it_takes_an_operator_whose_present_grant_holds_the_job(driver):
    driver.job()
    execution, sam = driver.run(), person(driver, "sam", groups=["default"])
    change(driver, "sam", groups=["other"])
    for caller, error in (
        (sam, ExecutionNotFound),
        (driver.abroad.local_caller, ExecutionNotFound),
        (person(driver, "vic", Role.VIEWER), Forbidden),
    ):
        with pytest.raises(error):
            driver.write(executions.redeliver, caller, execution.id)
