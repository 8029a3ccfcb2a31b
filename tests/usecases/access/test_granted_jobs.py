"""Finding a job by the name that a caller gives."""

import pytest

from oncegate.domain import filters
from oncegate.domain.errors import JobNotFound
from oncegate.domain.paging import EVERYTHING
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.runs import executions
from tests.support.driver import definition
from tests.support.flows import inline_flow
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases


def test_a_nul_in_a_name_does_not_spoil_the_suggestion(driver, monkeypatch):
    monkeypatch.setattr(granted_jobs, "NEIGHBOURS", 1)
    driver.apply(*map(definition, ["audit", "backup", "report", "sync", "tidy"]))
    with refused(JobNotFound, r"There is no job '\x00report'; did you mean 'report'?"):
        driver.read(granted_jobs.find, driver.local_caller, "\0report")


def test_the_job_of_an_inline_step_is_not_found_by_its_id(driver):
    driver.apply(inline_flow("deploy", "build"))
    driver.run("deploy")
    [build] = driver.claim()
    with pytest.raises(JobNotFound):
        driver.read(granted_jobs.find, driver.local_caller, build.job_id)


def test_a_list_is_narrowed_to_a_workflow_or_to_an_inline_step_that_it_has(driver):
    def listed(job):
        where = filters.Executions(job=job)
        found = driver.read(executions.page, driver.local_caller, EVERYTHING, where)
        return [each.job_name for each in found.records]

    driver.apply(inline_flow("deploy", "build"))
    driver.run("deploy")
    assert (listed("deploy"), listed("deploy/build")) == (["deploy"], ["deploy/build"])
    with refused(JobNotFound, "There is no job 'deploy/test'; did you mean 'deploy'?"):
        listed("deploy/test")
