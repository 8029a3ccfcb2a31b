"""An execution, and its state transitions from acceptance to its end."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from msgspec import field

from oncegate.domain.durations import format_duration
from oncegate.domain.errors import Conflict, LeaseLost
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import Value, resolve
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.jobs.polling import TRY_LATER, Poll
from oncegate.domain.jobs.receivers import Ending
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.messages import message
from oncegate.domain.runs import results
from oncegate.domain.runs.causes import Cause, Start, TriggerType
from oncegate.domain.runs.items import FanOut
from oncegate.domain.runs.masking import Mask
from oncegate.domain.runs.resources import Resources
from oncegate.domain.runs.secret_params import concealed, secret_names
from oncegate.domain.text import as_prose, is_prose
from oncegate.domain.values import Frozen, Hidden, replace

MAX_REASON = 1000
TRIED = "try_later"
"""The event that ends an attempt which asked to be tried again later."""

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
SHORT_ID = re.compile("[0-9a-f]{8}")
"""Matches the last eight characters of an id, which the console shows as its short form."""


class Status(StrEnum):
    ACCEPTED = "ACCEPTED"
    RUNNING = "RUNNING"
    SUCCESS = "SUCCESS"
    FAILED = "FAILED"
    TIMED_OUT = "TIMED_OUT"
    CANCELLED = "CANCELLED"
    LOST = "LOST"
    SKIPPED = "SKIPPED"

    @property
    def final(self) -> bool:
        return self in ENDINGS


ENDINGS = {
    Status.SUCCESS: Ending.SUCCESS,
    Status.FAILED: Ending.FAILURE,
    Status.TIMED_OUT: Ending.FAILURE,
    Status.LOST: Ending.FAILURE,
    Status.CANCELLED: Ending.CANCELLED,
    Status.SKIPPED: Ending.SKIPPED,
}


class Wait(StrEnum):
    """What an execution that has not ended is waiting for."""

    APPROVAL = "approval"
    TIME = "time"
    """The time that its trigger asked for."""
    RETRY = "retry"
    """The delay before its next attempt."""
    PAUSE = "pause"
    """The end of a pause that covers it."""
    OVERLAP = "overlap"
    """The end of an earlier execution of its job."""
    POOL = "pool"
    """A free slot in its job's pool."""
    WORKER = "worker"
    DEVICE = "device"
    STEPS = "steps"
    """A workflow waits for its steps, or a fan-out for its items, with no holder or lease."""


READY = (Wait.WORKER, Wait.DEVICE)
"""The waits that only a claim ends. Readiness is stored, so a wrong clock cannot hold work back."""


class Outcome(Frozen):
    """How one attempt ended."""

    status: Status
    reason: str | None = None
    exit_code: int | None = None
    result: str | None = None
    """A JSON object, as `results` writes it, with secrets masked."""
    whole_result: Hidden[str | None] = None
    """The result before masking, if masking changed it."""
    resources: Resources | None = None

    @property
    def asks_to_try_later(self) -> bool:
        return self.status is Status.FAILED and self.exit_code == TRY_LATER

    def with_result(self, written: bytes, mask: Mask) -> Self:
        """Attach the job's result, masked and unmasked.

        Raises `Invalid` if it is not a valid result.
        """
        whole = results.parse(written)
        shown = results.parse(written, mask) if mask else whole
        return replace(self, result=shown, whole_result=None if shown == whole else whole)


WORKFLOW = "workflow:"
"""The prefix of a workflow's name as an actor."""


class Plan(Frozen):
    """The part of a workflow or a fan-out that is fixed when it is accepted."""

    revisions: Mapping[str, int]
    """The pinned revision of every job that the workflow can run, at any depth, by job name."""
    timeout: timedelta | None = None
    resumed: Mapping[str, str] = field(default_factory=dict)
    """For a resumed workflow: the id of the failed execution that each step reruns, by step name.
    """
    continues: str | None = None
    """For a resumed workflow: the id of the execution that it resumes."""
    fan_out: FanOut | None = None


class Event(Frozen):
    time: datetime
    event: str
    """A status in lower case, `try_later`, `cancel_requested`, `approved`, `pause_overridden`,
    `out_of_contact` or `reported_late`."""
    attempt: int
    actor: str | None = None
    reason: str | None = None
    output_start: int | None = None
    """At the start of a retry: how many bytes the earlier attempts printed."""
    extension: timedelta | None = None
    """At the start of an attempt that outlives the gate: `lost_after`, less the lease."""
    resources: Resources | None = None
    """At the end of an attempt that ran in processes of its own: what they used."""


class ExecutionSummary(Frozen):
    """All that the service door reads of an execution: no parameter, output or error text."""

    id: str
    tenant: str
    job_id: int
    job_name: str
    job_group: str
    trigger_type: TriggerType
    status: Status
    attempt: int
    shares_output: bool
    triggered_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    cause: Cause | None
    """None for a manual start from a release that did not record causes."""
    waiting_for: Wait | None
    parent_id: str | None = None
    """The workflow execution that this one is a step of. None once retention has deleted it."""
    polls: int = 0
    """How many attempts began because the one before asked to try later. They are not retries."""
    polling: bool = False
    """Whether the last attempt asked to try later, and the next has not begun."""

    @property
    def shown_wait(self) -> str | None:
        """The queue treats the time between polls like the delay before a retry."""
        return "poll" if self.polling and self.waiting_for is Wait.RETRY else self.waiting_for

    @property
    def duration(self) -> int | None:
        """The duration of the last attempt, in milliseconds."""
        return _between(self.started_at, self.ended_at)

    @property
    def retry_count(self) -> int:
        return max(self.attempt - self.polls - 1, 0)


class Execution(ExecutionSummary, kw_only=True):
    revision: int
    placement: Placement
    actor: str
    params: Mapping[str, Value]
    """The parameter values, with a placeholder in place of each secret one."""
    scheduled_for: datetime | None = None
    due_at: datetime | None = None
    """When the execution's wait ends or expires, or when it became ready. Otherwise None."""
    waiting_since: datetime | None = None
    run_at: datetime | None = None
    pool: str | None = None
    askers: frozenset[str] = frozenset()
    holder: str | None = None
    lease_ends_at: datetime | None = None
    cancelling: bool = False
    exit_code: int | None = None
    reason: str | None = None
    output_size: int = 0
    events: tuple[Event, ...] = ()
    result: str | None = None
    step: str | None = None
    """The step's name, if this execution is a step of a workflow."""
    plan: Plan | None = None
    secret_params: frozenset[str] = frozenset()
    """The names of the parameters whose values are stored encrypted until it ends."""
    rerun_of: str | None = None
    """The id of the execution that this one reruns, which retention may have deleted."""
    reruns_own_slot: bool = False
    item: int | None = None
    """Its index, from 0, if this execution is an item of a fan-out."""
    item_count: int | None = None
    """For a fan-out: the length of its list, once that is stored."""

    @property
    def own_slot(self) -> datetime | None:
        """The slot of its own job's schedule that it runs for.

        None if the slot is its workflow's.
        """
        fills = self.reruns_own_slot or self.cause in (Cause.SCHEDULE, Cause.BACKFILL)
        return self.scheduled_for if fills else None

    @property
    def history(self) -> tuple[Event, ...]:
        return (Event(self.triggered_at, "accepted", 0, self.actor), *self.events)

    @property
    def last_attempt_duration(self) -> int | None:
        """The last attempt's duration in milliseconds.

        Unlike `duration`, it is set while a retry waits.
        """
        own = (each for each in self.events if each.attempt == self.attempt)
        ends = (each for each in own if each.event.upper() in ENDINGS or each.event == TRIED)
        return _between(self.started_at, next((each.time for each in ends), None))

    @property
    def resources(self) -> Resources | None:
        """What the last attempt used, once it has ended."""
        own = (each.resources for each in self.events if each.attempt == self.attempt)
        return next(filter(None, own), None)

    @property
    def whole_duration(self) -> int | None:
        """From the start of the first attempt to the end, pauses included, in milliseconds."""
        return _between(self.first_started_at, self.ended_at)

    @property
    def first_started_at(self) -> datetime | None:
        return next((each.time for each in self.events if each.event == "running"), None)

    @property
    def cancelled_by(self) -> str | None:
        """The actor who requested the cancellation, rather than the worker that carried it out."""
        if self.status is not Status.CANCELLED:
            return None
        asked = (each for each in self.events if each.event in ("cancel_requested", "cancelled"))
        return next((each.actor for each in asked), None)

    @property
    def queued(self) -> bool:
        return self.waiting_for is Wait.OVERLAP

    @property
    def paused(self) -> bool:
        return self.waiting_for is Wait.PAUSE

    @property
    def despite_pause(self) -> bool:
        """Whether an admin started it in spite of any pause, which goes for its steps too."""
        return bool(self.events) and self.events[0].event == "pause_overridden"

    @property
    def ready(self) -> bool:
        return self.waiting_for in READY

    @property
    def on_device(self) -> bool:
        return self.placement.runner is RunnerKind.DEVICE

    @property
    def fan_out(self) -> FanOut | None:
        return self.plan.fan_out if self.plan else None

    @property
    def kept(self) -> bool:
        """Whether it stands in a resume for a step or an item that had already succeeded."""
        return self.status is Status.SKIPPED and (self.result, self.item) != (None, None)

    @property
    def is_unstarted(self) -> bool:
        return self.status is Status.ACCEPTED and not self.attempt

    @property
    def is_workflow(self) -> bool:
        """Whether it runs nothing itself, but waits for steps or, as a fan-out, for items."""
        return self.placement.runner is RunnerKind.WORKFLOW

    @property
    def needs_tenant_lock(self) -> bool:
        """Whether changing this execution affects other jobs, through a pool or a workflow."""
        return self.pool is not None or self.parent_id is not None or self.is_workflow

    @property
    def as_actor(self) -> str:
        """The actor string under which this workflow appears in the history of its steps."""
        return WORKFLOW + self.job_name

    @property
    def interruption(self) -> Outcome:
        """The outcome of a workflow that was told to stop.

        Only a timeout's stop event has a reason.
        """
        if reason := self.events[-1].reason:
            return Outcome(Status.TIMED_OUT, reason)
        return Outcome(Status.CANCELLED, message("cancelled_running", "Cancelled while it ran."))

    def lacks_approval(self, rules: Rules) -> bool:
        """Whether the execution needs an approval before it can run.

        A retry needs none, and the approval of a fan-out covers its items.
        """
        if rules.approval is None or self.attempt > 0 or self.item is not None:
            return False
        return all(each.event != "approved" for each in self.events)

    def approve(self, actor: str, comment: str | None, now: datetime) -> Self:
        """Record the approval. The use case then decides what it waits for next."""
        return replace(self, events=(*self.events, Event(now, "approved", 0, actor, comment)))

    def wait(self, reason: Wait, now: datetime, until: datetime | None = None) -> Self:
        return replace(self, waiting_for=reason, waiting_since=now, due_at=until)

    def release(self, now: datetime) -> Self:
        """Make the execution ready to be claimed.

        A workflow is never claimed, so it starts at once.
        """
        if self.plan is not None:
            deadline = now + self.plan.timeout if self.plan.timeout else None
            events = (*self.events, Event(now, "running", 1))
            begun = replace(self, status=Status.RUNNING, attempt=1, started_at=now, events=events)
            return begun.wait(Wait.STEPS, now, deadline)
        if self.ready:
            return self
        return self.wait(Wait.DEVICE if self.on_device else Wait.WORKER, now, now)

    def skip(self, reason: str, now: datetime) -> Self:
        return self._end(Outcome(Status.SKIPPED, reason), None, now)

    def conclude(self, outcome: Outcome, now: datetime) -> Self:
        """End an execution that no worker holds: a workflow, or one that could not be started."""
        return self._end(outcome, None, now)

    def time_out(self, now: datetime) -> Self:
        """Ask a workflow that has timed out to stop, unless it is being cancelled already."""
        if self.cancelling or self.plan is None or self.plan.timeout is None:
            return replace(self, due_at=None)
        asked = Event(now, "cancel_requested", self.attempt, None, timed_out(self.plan.timeout))
        return replace(self, due_at=None, cancelling=True, events=(*self.events, asked))

    def start(
        self,
        holder: str,
        lease_ends_at: datetime,
        now: datetime,
        extension: timedelta | None = None,
    ) -> Self:
        attempt, printed = self.attempt + 1, self.output_size if self.attempt else None
        event = Event(now, "running", attempt, holder, output_start=printed, extension=extension)
        return replace(
            self,
            status=Status.RUNNING,
            attempt=attempt,
            polls=self.polls + self.polling,
            polling=False,
            started_at=now,
            due_at=None,
            waiting_for=None,
            waiting_since=None,
            holder=holder,
            lease_ends_at=lease_ends_at,
            exit_code=None,
            reason=None,
            result=None,
            events=(*self.events, event),
        )

    def require_lease(self, holder: str, attempt: int, now: datetime) -> Self:
        """Raise `LeaseLost` unless *holder* holds this *attempt* and its lease has not expired."""
        if not (self.is_held_by(holder, attempt) and self.leased(now)):
            raise LeaseLost
        return self

    def require_failed_workflow(self) -> Self:
        if not self.is_workflow:
            raise Conflict(message("not_a_workflow", "Only a workflow has failed steps to rerun."))
        if not self.status.final:
            raise Conflict(message("workflow_unfinished", "The workflow has not ended yet."))
        if self.status is Status.SUCCESS or self.kept:
            raise Conflict(message("workflow_succeeded", "No step of the workflow has failed."))
        return self

    def is_held_by(self, holder: str, attempt: int) -> bool:
        return (self.status, self.holder, self.attempt) == (Status.RUNNING, holder, attempt)

    def leased(self, now: datetime) -> bool:
        return self.lease_ends_at is not None and now < self.lease_ends_at

    def finish(
        self, outcome: Outcome, rules: Rules, now: datetime, paused: timedelta = timedelta()
    ) -> Self:
        """End the attempt, and with it the execution, unless it polls or may be retried.

        The time for which it was *paused* since its first attempt does not count toward `poll.for`.
        """
        if self.cancelling and outcome.status is Status.FAILED:
            outcome = replace(outcome, status=Status.CANCELLED)
        if rules.poll and outcome.asks_to_try_later:
            last_try = (self.first_started_at or now) + rules.poll.limit + paused
            if now < last_try:
                return self._poll_at(min(now + rules.poll.every, last_try), outcome, now)
            outcome = replace(outcome, reason=_polled_in_vain(rules.poll))
        ended = self._end(outcome, self.holder, now)
        failed = ENDINGS[outcome.status] is Ending.FAILURE
        if not failed or self.cancelling or self.retry_count >= rules.retries:
            return ended
        due_at = now + rules.pause_after(self.retry_count + 1)
        return replace(ended, status=Status.ACCEPTED, ended_at=None).wait(Wait.RETRY, now, due_at)

    def expire(self, rules: Rules, now: datetime) -> Self:
        """End an attempt whose lease ran out."""
        deadline = self.started_at + rules.timeout if self.started_at and rules.timeout else None
        if self.on_device and self.lease_ends_at == deadline:
            late = message("device_timed_out", "The device sent no result within the timeout.")
            outcome = Outcome(Status.TIMED_OUT, late)
        else:
            outcome = Outcome(
                Status.LOST, message("lease_expired", "Its lease ran out with no heartbeat.")
            )
        return self.finish(outcome, rules, now)

    def withdraw(self, reason: str, actor: str | None, now: datetime) -> Self:
        """End a waiting execution as CANCELLED."""
        return self._end(Outcome(Status.CANCELLED, reason), actor, now)

    def abandon(self, reason: str, actor: str, now: datetime) -> Self:
        return self._end(Outcome(Status.LOST, reason), actor, now)

    def cancel(self, actor: str, now: datetime) -> Self:
        """Cancel a waiting execution, or ask the holder of a running one to stop.

        This is idempotent.
        """
        if self.status is Status.ACCEPTED:
            reason = message("cancelled_waiting", "Cancelled while it waited.")
            return self.withdraw(reason, actor, now)
        if self.cancelling or self.status is Status.CANCELLED:
            return self
        if self.status.final:
            raise Conflict(
                message(
                    "already_ended",
                    "The execution has already ended as %(status)s.",
                    status=self.status,
                )
            )
        asked = Event(now, "cancel_requested", self.attempt, actor)
        return replace(self, cancelling=True, events=(*self.events, asked))

    def _poll_at(self, due_at: datetime, outcome: Outcome, now: datetime) -> Self:
        """Wait for the next try. The history keeps only the first and the latest such attempt."""
        ended = self._end(outcome, self.holder, now)
        dropped = [each.attempt for each in self.events if each.event == TRIED][1:]
        kept = (each for each in self.events if each.attempt not in dropped)
        events = (*kept, replace(ended.events[-1], event=TRIED))
        waiting = replace(ended, status=Status.ACCEPTED, ended_at=None, polling=True, events=events)
        return waiting.wait(Wait.RETRY, now, due_at)

    def _end(self, outcome: Outcome, actor: str | None, now: datetime) -> Self:
        reason = outcome.reason and _one_line(outcome.reason)
        name = outcome.status.lower()
        event = Event(now, name, self.attempt, actor, reason, resources=outcome.resources)
        return replace(
            self,
            status=outcome.status,
            ended_at=now,
            polling=False,
            due_at=None,
            waiting_for=None,
            waiting_since=None,
            lease_ends_at=None,
            exit_code=outcome.exit_code,
            reason=reason,
            result=outcome.result,
            events=(*self.events, event),
        )


def accept(job: Job, start: Start, now: datetime, entropy: bytes) -> Execution:
    """Create an execution that is ready to be claimed. The caller may then make it wait."""
    placement = job.placement
    if start.machine:
        placement = replace(placement, machine=start.machine, holder=start.holder)
    if start.fan_out is not None:
        placement = Placement(RunnerKind.WORKFLOW)
    parent = start.parent
    params = resolve(start.declared(job.rules), start.params) if start.runs or not parent else {}
    secret = secret_names(job.rules.params, params, start.secret_params)
    return Execution(
        id=_uuid7(now, entropy),
        tenant=job.tenant,
        job_id=job.id,
        job_name=job.name,
        job_group=job.rules.group,
        trigger_type=start.trigger_type,
        status=Status.ACCEPTED,
        attempt=0,
        shares_output=job.rules.share_output,
        triggered_at=now,
        started_at=None,
        ended_at=None,
        cause=start.cause,
        waiting_for=Wait.DEVICE if placement.runner is RunnerKind.DEVICE else Wait.WORKER,
        revision=job.revision,
        placement=placement,
        actor=start.actor,
        params=concealed(params, secret),
        secret_params=secret,
        scheduled_for=start.slot,
        due_at=now,
        waiting_since=now,
        run_at=start.run_at,
        pool=None if start.fan_out else job.rules.pool,
        askers=start.askers,
        parent_id=parent.id if parent else None,
        step=parent.step if parent else None,
        item=parent.item if parent else None,
        rerun_of=start.rerun_of,
        reruns_own_slot=start.reruns_own_slot,
        events=(Event(now, "pause_overridden", 0, start.actor),) if start.despite_pause else (),
    )


def timed_out(timeout: timedelta) -> str:
    length = format_duration(timeout)
    return message("timed_out", "It ran past its timeout of %(timeout)s.", timeout=length)


def _polled_in_vain(poll: Poll) -> str:
    return message(
        "poll_expired",
        "It still asked to try later after polling for %(length)s.",
        length=format_duration(poll.limit),
    )


def first_id_at(millis: int) -> str:
    """Return the lowest id that an execution created at *millis* can have."""
    digits = f"{max(millis, 0):012x}"
    return f"{digits[:8]}-{digits[8:]}-0000-0000-000000000000"


def millis_of_id(execution_id: str) -> int:
    return int(execution_id[:13].replace("-", ""), 16)


def _between(start: datetime | None, end: datetime | None) -> int | None:
    return None if start is None or end is None else to_millis(end) - to_millis(start)


def _uuid7(now: datetime, entropy: bytes) -> str:
    """Build a UUIDv7 (RFC 9562). It starts with the time, so inserts append to the index."""
    raw = bytearray(to_millis(now).to_bytes(6) + entropy[:10])
    raw[6] = raw[6] & 0x0F | 0x70
    raw[8] = raw[8] & 0x3F | 0x80
    text = raw.hex()
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


def _one_line(text: str) -> str:
    if len(text) <= MAX_REASON and is_prose(text):
        return text  # Return the same object, so that a `Message` keeps its code.
    return as_prose(text[:MAX_REASON])
