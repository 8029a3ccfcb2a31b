import pytest

from oncegate.domain.access.grants import Grant
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.targets import Command
from oncegate.usecases.jobs import boots

pytestmark = pytest.mark.both_databases


def boot(driver, machine, boot_id):
    boots.fire(driver.runtime.store, Claimant("worker", machine=machine), boot_id)


def test_a_job_runs_once_for_each_boot_and_only_on_that_machine(driver, clock):
    driver.job(schedule="@reboot")
    for machine in "web", "db", "web":
        boot(driver, machine, "first")
    assert driver.claim(machine="mail") == []
    for machine in "web", "db":
        [running] = driver.claim(machine=machine)
        driver.finish(running)
    clock.advance("400d")
    boot(driver, "web", "first")
    assert driver.claim(machine="web") == []
    boot(driver, "web", "second")
    assert len(driver.claim(machine="web")) == 1


def test_no_other_job_runs_at_a_boot(driver):
    driver.job("described", description="@reboot")
    driver.job("foreign", target=Command(("true",), "/", user="postgres"), schedule="@reboot")
    driver.job("off", schedule="@reboot")
    driver.switch(False, "off")
    boot(driver, "web", "first")
    assert driver.executions() == []


def test_an_enrolled_workers_boot_starts_only_its_tenants_granted_jobs(driver):
    for name, group in ("named", "default"), ("grouped", "web"), ("withheld", "default"):
        driver.job(name, group=group, schedule="@reboot")
    driver.abroad.job("named", schedule="@reboot")
    worker = Claimant("worker", machine="web", enrolled=True)
    boots.fire(driver.runtime.store, worker, "first", Grant.of(["named"], ["web"]))
    assert {each.job_name for each in driver.executions()} == {"named", "grouped"}
    assert driver.abroad.executions() == []
