import pytest

from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.totals import Ended, Pending
from oncegate.usecases.jobs import jobs

pytestmark = pytest.mark.both_databases


def test_every_end_counts_once_for_its_tenant_whatever_the_grant(driver, clock):
    job = driver.job(overlap=Overlap.SKIP)
    driver.abroad.job("far")
    running, skipped = driver.running(), driver.run()
    clock.advance("2s")
    driver.finish(running)
    driver.run()
    figures = driver.read(jobs.figures, driver.service(scopes=["metrics:read"], groups=["ops"]))
    assert (figures.now, figures.jobs) == (clock.now, {job.id: "report"})
    assert set(figures.ended) == {
        Ended(job.id, Status.SUCCESS, 1, 2000, clock.now),
        Ended(job.id, Status.SKIPPED, 1, 0, skipped.ended_at),
    }
    assert figures.pending == [Pending(job.id, Status.ACCEPTED, 1, clock.now)]
