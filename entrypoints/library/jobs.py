"""`gate.jobs`."""

from dataclasses import asdict
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from oncegate.domain.durations import moment
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import PYTHON_SOURCE
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.text import label
from oncegate.entrypoints.bootstrap import definitions
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.views import Job, JobChange, JobDetail
from oncegate.entrypoints.views.jobs import CheckedJob, ImportedCrontab
from oncegate.usecases import jobs, schedules

JobList = list[Job]
Changes = list[JobChange]
Checked = list[CheckedJob]
Times = list[datetime]

_UNRELATED = (
    "This prunes every job of {!r}, because the file has none of them. If they come from another "
    "file of that name, give each file its own --source; applying that file brings them back."
)


class Jobs(Part):
    def apply(
        self,
        file: str | PathLike[str],
        *,
        dry_run: bool = False,
        prune: bool = False,
        source: str | None = None,
    ) -> Changes:
        """Store all of a job file or none of it. *prune* removes the jobs that have left it.

        The jobs belong to *source*, which is the file's name unless you give another.
        """
        runtime, path = self._runtime(), Path(file)
        owner = path.name if source is None else _source(source)
        defined = definitions.from_file(path, runtime.calendar, runtime.patterns)
        changes = runtime.apply(owner, defined, prune=prune, dry_run=dry_run)
        remarks = {job.name: definitions.remarks(job) for job in defined}
        unrelated = {change.action for change in changes} == {"created", "pruned"}
        if_pruned = [_UNRELATED.format(owner)] if unrelated else []
        return [
            JobChange(**asdict(change), remarks=remarks.get(change.name, if_pruned))
            for change in changes
        ]

    def check(self, file: str | PathLike[str]) -> Checked:
        """Read a job file as `apply` does, and raise its mistakes, without using the database."""
        runtime = self._runtime()
        defined = definitions.from_file(Path(file), runtime.calendar, runtime.patterns)
        return [CheckedJob(name=job.name, remarks=definitions.remarks(job)) for job in defined]

    def schema(self) -> dict[str, Any]:
        """A JSON Schema of job files, for editors."""
        return definitions.schema()

    def import_crontab(
        self, text: str, *, system: bool = False, timezone: str | None = None
    ) -> ImportedCrontab:
        """Translate the *text* of a crontab into a job file. Nothing is stored.

        A *system* crontab has a user column. *timezone* is the machine's unless you give another.
        """
        calendar = self._runtime().calendar
        toml, remarks = definitions.from_crontab(text, calendar, system=system, timezone=timezone)
        return ImportedCrontab(toml=toml, remarks=remarks)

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


def _source(name: str) -> str:
    if (source := label(name, "A source")) == PYTHON_SOURCE:
        raise Invalid(f"The source {PYTHON_SOURCE} is reserved for jobs that are defined in code.")
    return source
