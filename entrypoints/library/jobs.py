"""`gate.jobs`."""

from datetime import datetime
from os import PathLike
from pathlib import Path

from oncegate.domain.durations import moment
from oncegate.domain.paging import EVERYTHING
from oncegate.entrypoints import jobfile
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.views import Job, JobChange, JobDetail
from oncegate.usecases import jobs, schedules

JobList = list[Job]
Changes = list[JobChange]
Times = list[datetime]


class Jobs(Part):
    def apply(
        self, file: str | PathLike[str], *, dry_run: bool = False, prune: bool = False
    ) -> Changes:
        """Store all of a job file or none of it. *prune* removes the jobs that have left it."""
        core, path = self._core(), Path(file)
        wanted = core.operator, core.calendar, path.name, jobfile.read(path, core.calendar), prune
        if dry_run:
            changes = core.store.read(jobs.plan, *wanted)
        else:
            changes = core.store.write(jobs.apply, *wanted)
        return [JobChange.copy_of(change) for change in changes]

    def list(self) -> JobList:
        core = self._core()
        page = core.store.read(jobs.page, core.operator, EVERYTHING)
        return [Job.of(standing) for standing in page.records]

    def show(self, job: str | int) -> JobDetail:
        core = self._core()
        return JobDetail.defined(*core.store.read(jobs.show, core.operator, job))

    def enable(self, job: str | int) -> Job:
        return self._set_enabled(job, True)

    def disable(self, job: str | int) -> Job:
        """Refuse new triggers and stop the schedule. What was accepted still runs."""
        return self._set_enabled(job, False)

    def next(
        self,
        expression: str,
        *,
        timezone: str = "UTC",
        after: datetime | str | None = None,
        count: int = 5,
    ) -> Times:
        """The next fire times of a schedule, in UTC."""
        core = self._core()
        start = moment(after, core.now()) or core.now()
        return schedules.preview(core.calendar, expression, timezone, start, count)

    def _set_enabled(self, job: str | int, enabled: bool) -> Job:
        core = self._core()
        return Job.of(
            core.store.write(jobs.set_enabled, core.operator, core.calendar, job, enabled)
        )
