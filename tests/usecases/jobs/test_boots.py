import pytest

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.targets import Command
from oncegate.usecases.jobs import boots

pytestmark = pytest.mark.both_databases


def boot(stage, machine, boot_id):
    boots.fire(stage.runtime.store, Claimant("worker", machine=machine), boot_id)


def test_a_job_runs_once_for_each_boot_and_only_on_that_machine(stage, clock):
    stage.job(schedule="@reboot")
    for machine in "web", "db", "web":
        boot(stage, machine, "first")
    assert stage.claim(machine="mail") == []
    for machine in "web", "db":
        [running] = stage.claim(machine=machine)
        stage.finish(running)
    clock.advance("400d")
    boot(stage, "web", "first")
    assert stage.claim(machine="web") == []
    boot(stage, "web", "second")
    assert len(stage.claim(machine="web")) == 1


def test_no_other_job_runs_at_a_boot(stage):
    stage.job("described", description="@reboot")
    stage.job("foreign", target=Command(("true",), "/", user="postgres"), schedule="@reboot")
    stage.job("off", schedule="@reboot")
    stage.switch(False, "off")
    boot(stage, "web", "first")
    assert stage.executions() == []
