"""`gate.jobs`."""

from datetime import datetime
from os import PathLike
from pathlib import Path

from oncegate.domain.durations import moment
from oncegate.domain.paging import EVERYTHING
from oncegate.entrypoints.bootstrap import definitions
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
        runtime, path = self._runtime(), Path(file)
        wanted = (
            runtime.local_caller,
            runtime.calendar,
            path.name,
            definitions.from_file(path, runtime.calendar),
            prune,
        )
        if dry_run:
            changes = runtime.store.read(jobs.plan, *wanted)
        else:
            changes = runtime.store.write(jobs.apply, *wanted)
        return [JobChange.copy_of(change) for change in changes]

    def list(self) -> JobList:
        runtime = self._runtime()
        page = runtime.store.read(jobs.page, runtime.local_caller, EVERYTHING)
        return [Job.of(summary) for summary in page.records]

    def show(self, job: str | int) -> JobDetail:
        runtime = self._runtime()
        return JobDetail.defined(*runtime.store.read(jobs.show, runtime.local_caller, job))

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
        runtime = self._runtime()
        start = moment(after, runtime.now()) or runtime.now()
        return schedules.preview(runtime.calendar, expression, timezone, start, count)

    def _set_enabled(self, job: str | int, enabled: bool) -> Job:
        runtime = self._runtime()
        return Job.of(
            runtime.store.write(
                jobs.set_enabled, runtime.local_caller, runtime.calendar, job, enabled
            )
        )
