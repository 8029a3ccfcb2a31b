"""Which work a device is shown."""

import pytest

from oncegate.domain.access.grants import Grant
from oncegate.domain.jobs.targets import OnDevice
from oncegate.usecases.workers import backlogs
from tests.support.driver import definition

pytestmark = pytest.mark.both_databases


def test_a_device_sees_granted_work_by_priority_and_then_by_age(driver):
    driver.apply(
        definition("newer", OnDevice()),
        definition("older", OnDevice(), group="named"),
        definition("urgent", OnDevice(), priority=5),
        definition("hidden", OnDevice(), group="secret"),
        definition("command"),
    )
    driver.abroad.job("theirs", target=OnDevice())
    driver.abroad.run("theirs")
    for name in "hidden", "command", "older", "newer", "urgent":
        driver.run(name)
    heads = driver.read(backlogs.heads_for_device, "default", Grant.of(["older"], ["default"]))
    assert [head.job_name for head in heads] == ["urgent", "older", "newer"]
