"""Sending again what was given up, and who may ask for it."""

import pytest

from oncegate.domain.access.roles import Role
from oncegate.domain.alerts.deliveries import DeliveryStatus
from oncegate.domain.errors import ExecutionNotFound, Forbidden
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.runs import executions
from tests.support.people import change, person
from tests.support.stage import Notifier

pytestmark = pytest.mark.both_databases

HOOK = Webhook(Secret("https://hooks.invalid/path"), "HOOK_SECRET")


def test_what_was_given_up_is_sent_again_once_and_recorded(stage, clock):
    job = stage.job(notify=[HOOK])
    ended = stage.finish(stage.running())
    while taken := stage.write(deliveries.take_due, 1):
        deliveries.deliver(stage.runtime.store, Notifier("It answered 502."), *taken[0])
        clock.advance("1d")
    [failed] = stage.detail(ended).deliveries
    assert failed.status is DeliveryStatus.FAILED
    sam = person(stage, "sam", jobs=["report"])
    before = len(stage.events())
    for _ in range(2):
        assert stage.write(executions.redeliver, sam, ended.id).id == ended.id
    [revived] = stage.detail(ended).deliveries
    assert (revived.id, revived.due_at) == (failed.id, clock.now)
    [event] = stage.events()[before:]
    assert (event.time, event.job_id) == (clock.now, job.id)
    after = {"deliveries": [failed.id]}
    assert stage.last_event() == ("execution.redeliver", sam.actor, ended.id, None, after)


def test_it_takes_an_operator_whose_present_grant_holds_the_job(stage):
    stage.job()
    execution, sam = stage.run(), person(stage, "sam", groups=["default"])
    change(stage, "sam", groups=["other"])
    for caller, error in (
        (sam, ExecutionNotFound),
        (stage.abroad.local_caller, ExecutionNotFound),
        (person(stage, "vic", Role.VIEWER), Forbidden),
    ):
        with pytest.raises(error):
            stage.write(executions.redeliver, caller, execution.id)
