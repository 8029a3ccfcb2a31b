import pytest

from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.totals import Ended, Pending
from oncegate.usecases.jobs import metrics

pytestmark = pytest.mark.both_databases


def test_every_end_counts_once_for_its_tenant_whatever_the_grant(stage, clock):
    job = stage.job(overlap=Overlap.SKIP)
    stage.abroad.job("far")
    running, skipped = stage.running(), stage.run()
    clock.advance("2s")
    stage.finish(running)
    stage.run()
    figures = stage.read(metrics.figures, stage.service(scopes=["metrics:read"], groups=["ops"]))
    assert (figures.now, figures.jobs) == (clock.now, {job.id: "report"})
    assert set(figures.ended) == {
        Ended(job.id, Status.SUCCESS, 1, 2000, clock.now),
        Ended(job.id, Status.SKIPPED, 1, 0, skipped.ended_at),
    }
    assert figures.pending == [Pending(job.id, Status.ACCEPTED, 1, clock.now)]
