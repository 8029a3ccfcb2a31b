"""Building the overview. Its cost grows with the number of problems, not with the history."""

from contextlib import suppress
from datetime import timedelta

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import Staff
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.paging import Paging
from oncegate.domain.policy import Policy
from oncegate.domain.runs.executions import Status, Wait
from oncegate.domain.upkeep.overview import (
    CELL,
    CELLS,
    Overview,
    Track,
    cell_of,
    past_cells,
)
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import jobs
from oncegate.usecases.upkeep import attention

TRACKS = 12
RUNS_READ = 300
"""How many of a job's latest executions its track is drawn from."""


def show(tx: Tx, caller: Staff, calendar: Calendar, policy: Policy, own_tenant: str) -> Overview:
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    listed, cut = attention.find(tx, caller, policy, own_tenant)
    tracks = (_track(tx, calendar, job) for job in _jobs_to_draw(tx, caller))
    return Overview(tx.now, listed, cut, [each for each in tracks if not each.is_empty])


def _jobs_to_draw(tx: Tx, asker: Staff) -> list[Job]:
    """Choose the timeline's jobs from the failing, next-firing and latest-run ones.

    Sorted by name.
    """
    tenant, grant = asker.tenant, asker.grant
    ids = [each.job_id for each in tx.overview.failing_jobs(tenant, grant, TRACKS // 3)]
    upcoming = tx.overview.next_to_fire(tenant, grant, TRACKS)
    latest = tx.executions.page(tenant, grant, filters.Executions(), Paging(size=50, count_limit=0))
    ids += [*upcoming[: TRACKS // 3], *(each.job_id for each in latest.records), *upcoming]
    found = (tx.jobs.get(tenant, job_id) for job_id in list(dict.fromkeys(ids))[:TRACKS])
    listed = (job for job in found if job and not (job.pruned or inline.workflow_of(job.name)))
    return sorted(listed, key=lambda job: job.name)


def _track(tx: Tx, calendar: Calendar, job: Job) -> Track:
    latest = tx.executions.latest(job.id, RUNS_READ)
    known_from = -CELLS
    if len(latest) == RUNS_READ:
        known_from = max(cell_of(latest[-1].triggered_at, tx.now), known_from)
    upcoming, slot = [], job.next_fire_at
    # The job's time zone no longer exists. The scheduler reports that when the job fires.
    with suppress(Invalid):
        timetable = jobs.timetable(tx, job, calendar)
        while slot is not None and (cell := max(cell_of(slot, tx.now), 0)) < CELLS:
            upcoming.append(cell)
            cell_end = tx.now + (cell + 1) * CELL - timedelta(milliseconds=1)
            slot = timetable.slot_after(cell_end)
    delayed = (max(cell_of(due, tx.now), 0) for due in tx.overview.delayed(job.id, RUNS_READ))
    upcoming = sorted({*upcoming, *(cell for cell in delayed if cell < CELLS)})
    waiting = any(
        each.status is Status.ACCEPTED and each.waiting_for is not Wait.TIME for each in latest
    )
    return Track(job.name, past_cells(latest, tx.now), upcoming, known_from, waiting)
