"""`gate.jobs`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from os import PathLike
from typing import Annotated, Any

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.durations import Duration, moment
from oncegate.domain.errors import Conflict, Invalid, JobNotTriggerable
from oncegate.domain.jobs.calendars import UnknownCalendar
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.pools import UnknownPool
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.jobs.sources import name as source_name
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.paging import Page
from oncegate.domain.values import replace
from oncegate.entrypoints.library.inputs import (
    JobName,
)
from oncegate.entrypoints.library.operations import (
    Get,
    Input,
    Listing,
    Local,
    M,
    Part,
    Post,
)
from oncegate.entrypoints.views import Job, JobChange, JobDetail
from oncegate.entrypoints.views.changes import JobHistory, PastChange
from oncegate.entrypoints.views.jobs import CheckedJob, ImportedCrontab
from oncegate.entrypoints.views.queueing import Backfill, BackfillSlot, Upcoming
from oncegate.usecases.hooks import hooks
from oncegate.usecases.jobs import backfills, history, jobs, schedules, sources
from oncegate.usecases.runs import approvals

File = Annotated[str | PathLike[str], Input("A job file in TOML, or a folder of them.", "PATH")]
SOURCE = Input(
    "What the jobs belong to.", "NAME", shown_default="the files' `source`, or the path's name"
)
ZONE = Input("An IANA name.", "ZONE", shown_default="this machine's")
SINCE = Input("A time (UTC unless it says), or this long ago: 8d.", "TIME")
UNTIL = Input("The last time to cover.", "TIME", shown_default="now")
AFTER = Input("UTC unless it says.", "TIME", shown_default="now")
RUNS_ON = Input("A label that a worker needs to run the jobs.", "LABEL")
Count = Annotated[int, Input("How many.", "N")]
History = list[PastChange]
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


class Jobs(Part[M]):
    @Local(adds=True, opens=False)
    def apply(
        self,
        file: File,
        *,
        dry_run: Annotated[bool, Input("Only show what would change.")] = False,
        prune: Annotated[
            bool, Input("Remove the jobs, pools and calendars that left this source.")
        ] = False,
        source: Annotated[str | None, SOURCE] = None,
    ) -> Changes:
        """Store all of a job file or folder, or none of it, and show what changes."""
        from oncegate.entrypoints.bootstrap import definitions

        runtime = self._runtime
        defined = definitions.from_path(file, runtime.calendar, runtime.patterns)
        path, given = definitions.located(file), defined.source if source is None else source
        owner = source_name(path.name if given is None else given)
        # This may be the file with the pool or the calendar of a decorated job.
        with suppress(UnknownPool, UnknownCalendar):
            runtime.ready()
        named = {each.hook for job in defined.jobs for each in job.rules.on}
        missing = self._read(hooks.missing, named) if named else set()
        vacant = self._read(approvals.vacant_approvers, defined.jobs)
        last_path = self._read(sources.last_path, owner)
        location = definitions.location(path, last_path, named=given is not None)
        changes = runtime.apply(
            owner, replace(defined, location=location), prune=prune, dry_run=dry_run
        )
        remarks = {
            job.name: definitions.remarks(job)
            + definitions.temporary_cwd(job, runtime.home)
            + _missing_hooks(job, missing)
            + [_VACANT.format(entry) for entry in vacant.get(job.name, ())]
            for job in defined.jobs
        }
        unrelated = {each.action for each in changes if each.kind == "job"} == {"created", "pruned"}
        if_pruned = [_UNRELATED.format(owner)] if unrelated else []
        return [
            JobChange.of(each, remarks.get(each.name, if_pruned), defined.files.get(each.name))
            if each.kind == "job"
            else JobChange.of(each, [], None)
            for each in changes
        ]

    @Local(opens=False, needs_home=False)
    def check(self, file: File) -> Checked:
        """Find the mistakes in a job file or folder. Needs no home."""
        from oncegate.entrypoints.bootstrap import definitions

        toolkit = self._transport.toolkit
        defined = definitions.from_path(file, toolkit.calendar, toolkit.patterns)
        return [
            CheckedJob(
                name=job.name, remarks=definitions.remarks(job) + _defined_elsewhere(job, defined)
            )
            for job in defined.jobs
        ]

    @Local(opens=False, needs_home=False)
    def schema(self) -> dict[str, Any]:
        """Give a JSON Schema of job files, for editors. Needs no home."""
        from oncegate.entrypoints.bootstrap import definitions

        return definitions.schema()

    @Local(opens=False, needs_home=False)
    def import_crontab(
        self,
        text: str,
        *,
        system: Annotated[bool, Input("It has a user column, as /etc/crontab does.")] = False,
        timezone: Annotated[str | None, ZONE] = None,
        busybox: Annotated[bool, Input("BusyBox's crond ran it, as on Alpine Linux.")] = False,
        runs_on: Annotated[str | Sequence[str], RUNS_ON] = (),
    ) -> ImportedCrontab:
        """Translate a crontab into a job file. Needs no home.

        A remark names each line whose behaviour will differ.
        """
        from oncegate.entrypoints.bootstrap import definitions

        labels = Rules(runs_on=(runs_on,) if isinstance(runs_on, str) else tuple(runs_on)).runs_on
        toml, remarks = definitions.from_crontab(
            text,
            self._transport.toolkit.calendar,
            system=system,
            timezone=timezone,
            busybox=busybox,
            runs_on=labels,
        )
        return ImportedCrontab(toml=toml, remarks=remarks)

    @Listing("/jobs", Action.READ_JOBS, "list_all_jobs", filters.Jobs)
    async def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> Page[Job]:
        """List the tenant's jobs, by name."""
        return (await self._transport.page(jobs.page, filters.Jobs, locals())).map(Job.of)

    @Get("/jobs/{job}", Action.READ_DEFINITIONS, "show_definition")
    async def show(self, job: JobName) -> JobDetail:
        """Show a job with its definition. Stored values are masked."""
        return JobDetail.defined(*await self._transport.read(jobs.show, job))

    @Get("/jobs/{job}/history", Action.READ_AUDIT, "show_job_history", answer=JobHistory)
    async def history(self, job: JobName) -> History:
        """Show what has changed in a job, when and by whom: the latest 100, newest first."""
        return [PastChange.of(each) for each in await self._transport.read(history.of_job, job)]

    @Post("/jobs/{job}/enable", Action.SWITCH_JOBS, "enable_job")
    async def enable(self, job: JobName) -> Job:
        """Let a job be started again, and resume its schedule."""
        calendar = self._runtime.calendar
        return Job.of(await self._transport.write(jobs.set_enabled, calendar, job, True))

    @Post("/jobs/{job}/disable", Action.SWITCH_JOBS, "disable_job")
    async def disable(self, job: JobName) -> Job:
        """Refuse new starts and stop the schedule. What was accepted still runs."""
        calendar = self._runtime.calendar
        return Job.of(await self._transport.write(jobs.set_enabled, calendar, job, False))

    @Post(
        "/jobs/{job}/backfill",
        Action.BACKFILL_JOBS,
        "backfill_job",
        body="BackfillBody",
        answer=Backfill,
        refuses=(Conflict, JobNotTriggerable),
    )
    async def backfill(
        self,
        job: JobName,
        *,
        since: Annotated[datetime | Duration, SINCE],
        until: Annotated[datetime | Duration | None, UNTIL] = None,
        dry_run: Annotated[bool, Input("Only show which slots are missing.")] = False,
        force: Annotated[bool, Input("Also start slots whose success may be forgotten.")] = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> Slots:
        """Start each past slot that has not succeeded, oldest first.

        Both ends of the period are included. Slots that are under way are left alone, so it is safe
        to repeat. In the library, `progress` is called with the slots done, and their total.
        """
        runtime = self._runtime
        now = runtime.now()
        if (first := moment(since, now)) is None:
            raise Invalid("A backfill needs a time to begin at.")
        period = backfills.Period(first, moment(until, now))
        slots = await self._transport.in_batches(
            backfills.backfill,
            runtime.calendar,
            job,
            period,
            dry_run=dry_run,
            force=force,
            progress=progress,
        )
        return [BackfillSlot.copy_of(slot) for slot in slots]

    @Local(opens=False, needs_home=False)
    def next(
        self,
        expression: Annotated[str, Input("A schedule in quotes: '0 9 * * 1-5'.", "EXPRESSION")],
        *,
        timezone: Annotated[str, Input("An IANA name.", "ZONE")] = "UTC",
        after: Annotated[datetime | str | None, AFTER] = None,
        count: Count = 5,
    ) -> Times:
        """Show when a schedule would fire. Needs no home."""
        toolkit = self._transport.toolkit
        now = toolkit.now()
        start = moment(after, now) or now
        return schedules.preview(toolkit.calendar, expression, timezone, start, count)

    @Get(
        "/jobs/{job}/upcoming",
        Action.READ_DEFINITIONS,
        "show_upcoming",
        answer=Upcoming,
        command=False,
    )
    async def upcoming(
        self,
        job: JobName,
        *,
        after: Annotated[datetime | str | None, AFTER] = None,
        count: Count = 5,
    ) -> Times:
        """Show a job's next slots: those of all its schedules, but none on a closed day."""
        now = self._runtime.now()
        start = moment(after, now) or now
        calendar = self._runtime.calendar
        return await self._transport.read(schedules.upcoming, calendar, job, start, count)


def _defined_elsewhere(job: Definition, file: JobFile) -> list[str]:
    pools = dict.fromkeys(each.rules.pool for each in job.with_inline)
    named = [("pool", pool, file.pools.keys()) for pool in pools]
    named.append(("calendar", job.rules.calendar, file.calendars.keys()))
    return [
        f"This file does not define the {noun} {name!r}, so another file must."
        for noun, name, defined in named
        if name is not None and name not in defined
    ]


def _missing_hooks(job: Definition, missing: set[str]) -> list[str]:
    return [
        f"There is no active hook named {name!r}; check the name, or run 'oncegate hooks create'."
        for name in sorted({each.hook for each in job.rules.on} & missing)
    ]
