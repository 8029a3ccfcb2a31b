"""What a device may claim and report in a check-in is decided by its stored credential."""

import pytest

from oncegate.domain.errors import InvalidToken
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import replace
from oncegate.ports.work import Ack
from oncegate.usecases.access import authentication
from oncegate.usecases.workers import attempts, devices
from tests.support.driver import HERE, report_on

pytestmark = pytest.mark.both_databases


@pytest.fixture
def till(driver):
    driver.job("photo", target=OnDevice())
    device, secret = driver.device(jobs=["photo"], groups=())
    return driver.read(authentication.admit_device, secret, device.id, HERE)[0]


def check_in(driver, worker, *reports, free=0):
    return driver.write(attempts.check_in, worker, driver.policy, reports, free)


def success(execution):
    return report_on(execution, NewOutput.of(b"done"), Outcome(Status.SUCCESS))


def test_a_device_claims_only_what_is_granted_and_nothing_once_revoked(driver, till):
    driver.job("scan", target=OnDevice())
    driver.job("command")
    _, _, photo = map(driver.run, ("scan", "command", "photo"))
    widened = replace(till, grant=replace(till.grant, groups=frozenset({"default"})))
    [claimed] = check_in(driver, widened, free=8).claimed
    assert (claimed.execution.id, claimed.execution.holder) == (photo.id, till.actor)
    driver.write(devices.revoke, driver.local_caller, till.device_id)
    with pytest.raises(InvalidToken):
        check_in(driver, till, free=8)


def test_a_device_cannot_report_on_anothers_attempt(driver, till):
    driver.job()
    foreign = driver.running()
    assert check_in(driver, till, success(foreign)).acks == (Ack(foreign.id, 1),)
    assert driver.stored(foreign) == foreign


def test_a_devices_own_clock_does_not_extend_its_lease(driver, till, clock):
    driver.run("photo")
    [claimed] = check_in(driver, till, free=1).claimed
    clock.now = claimed.execution.lease_ends_at
    late = replace(success(claimed.execution), within_lease=True)
    assert check_in(driver, till, late).acks == (Ack(late.execution_id, 1),)
