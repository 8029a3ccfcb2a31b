"""The jobs that a service token is told it may start."""

import pytest

from oncegate.domain.errors import InsufficientScope, InvalidToken
from oncegate.domain.jobs.params import Param
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.usecases.access import startable_jobs
from tests.support.driver import definition

pytestmark = pytest.mark.both_databases


def offered(driver, caller, paging=EVERYTHING):
    found, more = driver.read(startable_jobs.page, caller, paging)
    return [job.name for job in found], more


def test_only_enabled_jobs_of_the_present_grant_are_offered(driver):
    driver.apply(*map(definition, "abc"), definition("hidden", group="secret"))
    driver.abroad.job("theirs")
    driver.switch(False, "b")
    caller = driver.service(scopes=["jobs:trigger"])
    assert offered(driver, caller, Paging(1, 2)) == (["a"], True)
    assert offered(driver, caller, Paging(2, 2)) == (["c"], False)
    driver.amend(caller.key_id, jobs=["c"], groups=[])
    assert offered(driver, caller) == (["c"], False)
    driver.revoke(caller.key_id)
    with pytest.raises(InvalidToken):
        offered(driver, caller)


def test_a_token_that_cannot_start_jobs_is_refused(driver):
    with pytest.raises(InsufficientScope):
        offered(driver, driver.service(scopes=["jobs:read"]))


@pytest.mark.parametrize(
    ("secret", "required", "names"),
    [(True, True, []), (True, False, ["report"]), (False, True, ["report"])],
)
def test_a_job_that_cannot_start_without_a_secret_is_not_offered(driver, secret, required, names):
    driver.job(params=(Param("code", secret=secret, required=required),))
    assert offered(driver, driver.service()) == (names, False)
