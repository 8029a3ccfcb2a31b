from datetime import timedelta

import pytest

from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.rules import Misfire
from oncegate.domain.runs.executions import Event, Status
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.upkeep import recovery

pytestmark = pytest.mark.both_databases


def test_nothing_that_may_have_run_since_the_backup_starts_again(driver, runtime, clock):
    hook = Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")
    driver.job(schedule="@hourly", misfire=Misfire.RUN_ONCE, retries=1, notify=[hook])
    unfinished, taken_at = [driver.running().id, driver.run().id], clock.now
    clock.advance("3h")
    driver.write(recovery.resume, driver.local_caller, runtime.calendar, unfinished, taken_at)
    assert [(each.status, each.events[-1]) for each in driver.executions()] == [
        (Status.LOST, Event(clock.now, "lost", attempt, "olive", recovery.UNKNOWN))
        for attempt in (1, 0)
    ]
    assert driver.stored_job().next_fire_at == clock.now + timedelta(hours=1)
    assert not driver.write(deliveries.take_due, 1)
    assert driver.last_event() == ("db.restore", "olive", "2027-01-04T08:00:00Z", None, {"lost": 2})
