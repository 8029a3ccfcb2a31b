"""`gate.jobs`."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from oncegate.domain import filters
from oncegate.domain.durations import Duration, moment
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import PYTHON_SOURCE, Definition
from oncegate.domain.jobs.pools import UnknownPool
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.text import label
from oncegate.entrypoints.bootstrap import definitions
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views import Job, JobChange, JobDetail
from oncegate.entrypoints.views.jobs import CheckedJob, ImportedCrontab
from oncegate.entrypoints.views.queueing import BackfillSlot
from oncegate.usecases.hooks import hooks
from oncegate.usecases.jobs import backfills, jobs, schedules
from oncegate.usecases.runs import approvers

JobList = list[Job]
Changes = list[JobChange]
Checked = list[CheckedJob]
Slots = list[BackfillSlot]
Times = list[datetime]

_VACANT = (
    "No one can approve as {!r} yet; that takes an enabled admin, or an operator who is granted "
    "the job."
)
_UNRELATED = (
    "This prunes every job of {!r}, because the file has none of them. If they come from another "
    "file of that name, give each file its own --source; applying that file brings them back."
)


class Jobs(Part):
    # Unlike the other parts, it gets the runtime before the decorated jobs have been stored.

    def apply(
        self,
        file: str | PathLike[str],
        *,
        dry_run: bool = False,
        prune: bool = False,
        source: str | None = None,
    ) -> Changes:
        """Store all of a job file or none of it. *prune* removes what has left it.

        Its jobs and pools belong to *source*, which is the file's name unless you give another.
        With *busybox*, the lines are read as BusyBox's crond reads them.
        """
        runtime, path = self._runtime(), Path(file)
        owner = path.name if source is None else _source(source)
        defined = definitions.from_file(path, runtime.calendar, runtime.patterns)
        with suppress(UnknownPool):  # This may be the file with the pool of a decorated job.
            runtime.ready()
        named = {each.hook for job in defined.jobs for each in job.rules.on}
        missing = runtime.store.read(hooks.missing, runtime.local_caller, named) if named else set()
        vacant = runtime.store.read(approvers.vacant, runtime.local_caller, defined.jobs)
        changes = runtime.apply(
            owner, defined.jobs, pool_sizes=defined.pools, prune=prune, dry_run=dry_run
        )
        remarks = {
            job.name: definitions.remarks(job)
            + _missing_hooks(job, missing)
            + [_VACANT.format(entry) for entry in vacant.get(job.name, ())]
            for job in defined.jobs
        }
        unrelated = {each.action for each in changes if each.kind == "job"} == {"created", "pruned"}
        if_pruned = [_UNRELATED.format(owner)] if unrelated else []
        return [
            JobChange(**asdict(change), remarks=remarks.get(change.name, if_pruned))
            if change.kind == "job"
            else JobChange.copy_of(change)
            for change in changes
        ]

    def check(self, file: str | PathLike[str]) -> Checked:
        """Read a job file as `apply` does, and raise its mistakes, without using the database."""
        runtime = self._runtime()
        defined = definitions.from_file(Path(file), runtime.calendar, runtime.patterns)
        return [
            CheckedJob(
                name=job.name, remarks=definitions.remarks(job) + _foreign_pool(job, defined)
            )
            for job in defined.jobs
        ]

    def schema(self) -> dict[str, Any]:
        """A JSON Schema of job files, for editors."""
        return definitions.schema()

    def import_crontab(
        self, text: str, *, system: bool = False, timezone: str | None = None, busybox: bool = False
    ) -> ImportedCrontab:
        """Translate the *text* of a crontab into a job file. Nothing is stored.

        A *system* crontab has a user column. *timezone* is the machine's unless you give another.
        """
        calendar = self._runtime().calendar
        toml, remarks = definitions.from_crontab(
            text, calendar, system=system, timezone=timezone, busybox=busybox
        )
        return ImportedCrontab(toml=toml, remarks=remarks)

    def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> JobList:
        self._runtime().ready()
        page = self._pages(jobs.page, self._filter(filters.Jobs, locals()))(EVERYTHING)
        return [Job.of(summary) for summary in page.records]

    def show(self, job: str | int) -> JobDetail:
        runtime = self._runtime().ready()
        return JobDetail.defined(*runtime.store.read(jobs.show, runtime.local_caller, job))

    def enable(self, job: str | int) -> Job:
        return self._set_enabled(job, True)

    def disable(self, job: str | int) -> Job:
        """Refuse new triggers and stop the schedule. What was accepted still runs."""
        return self._set_enabled(job, False)

    def backfill(
        self,
        job: str | int,
        *,
        since: datetime | Duration,
        until: datetime | Duration | None = None,
        dry_run: bool = False,
        force: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> Slots:
        """Start each past slot that has not succeeded and is not under way, oldest first.

        *since* and *until* are times, or durations for that long ago, and both are included.
        *force* also starts the slots whose success retention or a restore may have forgotten.
        *progress* is told how many slots have been dealt with, and how many there are.
        """
        runtime = self._runtime().ready()
        now = runtime.now()
        if (first := moment(since, now)) is None:
            raise Invalid("A backfill needs a time to begin at.")
        period = backfills.Period(first, moment(until, now))
        ports = runtime.store, runtime.local_caller, runtime.calendar
        slots = backfills.backfill(
            *ports, job, period, dry_run=dry_run, force=force, progress=progress
        )
        return [BackfillSlot.copy_of(slot) for slot in slots]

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
        runtime = self._runtime().ready()
        return Job.of(
            runtime.store.write(
                jobs.set_enabled, runtime.local_caller, runtime.calendar, job, enabled
            )
        )


class AsyncJobs(Async[Jobs]):
    apply = Twin(Jobs.apply)
    check = Twin(Jobs.check)
    schema = Twin(Jobs.schema)
    import_crontab = Twin(Jobs.import_crontab)
    list = Twin(Jobs.list)
    show = Twin(Jobs.show)
    enable = Twin(Jobs.enable)
    disable = Twin(Jobs.disable)
    backfill = Twin(Jobs.backfill)
    next = Twin(Jobs.next)


def _foreign_pool(job: Definition, file: JobFile) -> list[str]:
    if job.rules.pool is None or job.rules.pool in file.pools:
        return []
    return [f"This file does not define the pool {job.rules.pool!r}, so another file must."]


def _missing_hooks(job: Definition, missing: set[str]) -> list[str]:
    return [
        f"There is no active hook named {name!r}; check the name, or run 'oncegate hooks create'."
        for name in sorted({each.hook for each in job.rules.on} & missing)
    ]


def _source(name: str) -> str:
    if (source := label(name, "A source")) == PYTHON_SOURCE:
        raise Invalid(f"The source {PYTHON_SOURCE} is reserved for jobs that are defined in code.")
    return source
