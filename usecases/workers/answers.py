"""What a check-in leads to, and its translation into the values of `ports.work`."""

from collections.abc import Container, Mapping, Sequence
from datetime import datetime

from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import ParamType, Value
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs.executions import TRIED, Execution, Status
from oncegate.domain.runs.secret_params import texts_to_mask
from oncegate.domain.values import Frozen, Hidden
from oncegate.domain.workers import contact
from oncegate.domain.workers.attempt_state import Lease, Limits
from oncegate.domain.workers.stuck_functions import can_stick, holds_others
from oncegate.ports.runner import Task
from oncegate.ports.work import Ack, Assignment, Report

RENEWALS_PER_LEASE = 4
_FOR_OUTPUT = Lease(0, 0)
"""It asks for the rest of a late outcome's output, and allows nothing to run."""


class Claimed(Frozen):
    execution: Execution
    definition: Definition
    secrets: Hidden[Mapping[str, Value]]
    has_inputs: bool
    max_file_size: int

    @property
    def params(self) -> Mapping[str, Value]:
        """What the job receives: its parameters, with the true values of the secret ones."""
        return {**self.execution.params, **self.secrets}

    def assignment(self, now: datetime) -> Assignment:
        run, definition, rules = self.execution, self.definition, self.definition.rules
        task = Task(
            run.id,
            run.job_name,
            run.attempt,
            definition.target,
            self.params,
            run.scheduled_for,
            run.tenant,
            rules.isolate,
            texts_to_mask(self.secrets),
            frozenset(each.name for each in rules.params if each.type is ParamType.DATE),
            declared_params=frozenset(each.name for each in rules.params),
            memory=rules.memory,
            has_inputs=self.has_inputs,
            max_file_size=self.max_file_size,
        )
        has_retry = run.retry_count < rules.retries
        limits = Limits(rules.timeout, can_stick(definition), holds_others(rules, run), has_retry)
        lease, outlives = _lease(run, now), contact.extension(run) is not None
        return Assignment(
            task, run.job_id, lease, limits, rules.output_limit, run.output_size, outlives
        )


class CheckInResult(Frozen):
    now: datetime
    claimed: Sequence[Claimed] = ()
    turns: Turns = Turns()
    """The worker's place in the rotation, to be passed to its next check-in."""
    stored: Mapping[tuple[str, int], Execution] = {}
    """The executions that the reports changed, by id and attempt."""
    acks: tuple[Ack, ...] = ()
    deferred: Mapping[str, Sequence[Report]] = {}
    """By tenant, the reports whose outcome was not stored because a lock was taken."""

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        return tuple(each.assignment(self.now) for each in self.claimed)


def acknowledge(
    report: Report,
    holder: str,
    execution: Execution | None,
    stored: Container[tuple[str, int]],
    now: datetime,
) -> Ack:
    """Answer a report. A repeated outcome gets the same answer as the first time."""
    key = report.execution_id, report.attempt
    if execution and key in stored:
        lease = _lease(execution, now) if execution.lease_ends_at else None
        return Ack(*key, lease, ended=lease is None, polls=execution.polling)
    if not (execution and report.outcome):
        return Ack(*key)
    if report.more_output and contact.awaits_outcome(execution, holder, report.attempt):
        return Ack(*key, _FOR_OUTPUT)
    # A failure that follows a request to cancel is recorded as cancelled.
    names = report.outcome.status.lower(), "cancelled", TRIED, contact.REPORTED_LATE
    own = (each for each in execution.events if (each.actor, each.attempt) == (holder, key[1]))
    if report.outcome.status is Status.LOST:  # The gate's own verdict bears the holder's name too.
        own = (each for each in own if each.reason == report.outcome.reason)
    return Ack(*key, ended=any(each.event in names for each in own))


def _lease(held: Execution, now: datetime) -> Lease:
    seconds = ((held.lease_ends_at or now) - now).total_seconds()
    extension = contact.extension_left(held).total_seconds()
    return Lease(seconds / RENEWALS_PER_LEASE, seconds + extension)
