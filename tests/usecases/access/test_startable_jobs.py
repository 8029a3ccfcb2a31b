"""The jobs that a service token is told it may start."""

import pytest

from oncegate.domain.errors import InsufficientScope, InvalidToken
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.usecases.access import startable_jobs
from tests.support.stage import definition

pytestmark = pytest.mark.both_databases


def offered(stage, caller, paging=EVERYTHING):
    found, more = stage.read(startable_jobs.page, caller, paging)
    return [job.name for job in found], more


def test_only_enabled_jobs_of_the_present_grant_are_offered(stage):
    stage.apply(*map(definition, "abc"), definition("hidden", group="secret"))
    stage.abroad.job("theirs")
    stage.switch(False, "b")
    caller = stage.service(scopes=["jobs:trigger"])
    assert offered(stage, caller, Paging(1, 2)) == (["a"], True)
    assert offered(stage, caller, Paging(2, 2)) == (["c"], False)
    stage.amend(caller.key_id, jobs=["c"], groups=[])
    assert offered(stage, caller) == (["c"], False)
    stage.revoke(caller.key_id)
    with pytest.raises(InvalidToken):
        offered(stage, caller)


def test_a_token_that_cannot_start_jobs_is_refused(stage):
    with pytest.raises(InsufficientScope):
        offered(stage, stage.service(scopes=["jobs:read"]))
