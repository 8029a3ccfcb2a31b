"""What an alert says. It is plain text, which reads the same in a mail and in any chat."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from itertools import accumulate
from typing import Self
from urllib.parse import quote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec.structs import asdict

from oncegate.domain.access.tokens import Token
from oncegate.domain.alerts.conditions import STEADY, Condition, ConditionKind
from oncegate.domain.alerts.deliveries import Delivery
from oncegate.domain.durations import format_duration
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import Value, to_text
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.jobs.receivers import EventType
from oncegate.domain.jobs.secret_parts import suspected
from oncegate.domain.messages import Message
from oncegate.domain.runs import terminal
from oncegate.domain.runs.executions import Execution
from oncegate.domain.runs.secret_params import PLACEHOLDER
from oncegate.domain.text import as_prose
from oncegate.domain.values import Frozen, replace

TAIL_BYTES, TAIL_LINES = 1000, 20
MOST_LISTED = 10
LINE_BYTES = 500
VALUE_LENGTH = 120
BODY_BYTES = 1800
"""With the title, a body of this size fits Discord's 2,000 characters and WeCom's 2,048 bytes."""

# Chats write a mention as @name or in angle brackets: @everyone, <!channel>, <at user_id="all">.
_MENTION = re.compile(r"[@<]")
_ZERO_WIDTH_SPACE = "\u200b"
_SEARCHED = 1000
"""How much of a parameter is searched for a secret: more than an alert shows of it."""

_EXCEPTION_TYPE = re.compile(r"\w+(?=: |$)")


class Severity(StrEnum):
    """An alert's severity, ordered from the least severe to the most."""

    INFO = "info"
    SUCCESS = "success"
    WARNING = "warning"
    FAILURE = "failure"


_HEADLINES = {
    EventType.SUCCESS: ("succeeded", Severity.SUCCESS),
    EventType.FAILURE: ("failed", Severity.FAILURE),
    EventType.CANCELLED: ("was cancelled", Severity.INFO),
    EventType.SKIPPED: ("was skipped", Severity.INFO),
    EventType.MISSED: ("missed a run", Severity.FAILURE),
    EventType.SLOW: ("is slow", Severity.WARNING),
    EventType.RECOVERED: ("has recovered", Severity.SUCCESS),
    EventType.APPROVAL: ("is waiting for approval", Severity.WARNING),
}
_TALLIED: dict[str, str] = {
    EventType.SUCCESS: "succeeded",
    EventType.FAILURE: "failed",
    EventType.APPROVAL: "waiting for approval",
}
_COUNTED = {
    ConditionKind.FAILING: "Failures",
    ConditionKind.MISSING: "Misses",
    ConditionKind.SLOW: "Slow runs",
}


class Alert(Frozen):
    """The content of an alert.

    It is stored in the outbox as JSON, so a new field needs a default.
    """

    title: str
    """Used as a mail's subject, so it must hold only fixed text and a job's name."""
    severity: Severity
    lines: Sequence[str]
    page: str | None = None
    """The path of the console page with the details."""
    command: str | None = None
    """The command that shows the details. It replaces the link if there is no `public_url`."""
    output: str = ""
    step: str | None = None
    """The step of a workflow that printed the output."""
    items: Sequence[str] = ()
    """A list that follows the lines. The items that do not fit are counted."""
    gist: str | None = None
    """A short summary, which follows the title where a digest lists this alert."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        return msgspec.json.decode(text, type=cls)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def counting(self, zone: str, *conditions: Condition) -> Self:
        counts = (
            f"{_COUNTED[each.kind]}: {each.occurrences} since {_time(each.since, zone)}"
            for each in conditions
        )
        return replace(self, lines=(*self.lines, *counts))

    def with_output(self, tail: str, step: str | None = None) -> Self:
        lines = terminal.as_shown(tail).rstrip().splitlines()
        return replace(self, output="\n".join(lines[-TAIL_LINES:]), step=step)

    def bodies(self, public_url: str | None) -> list[str]:
        """Render the body at decreasing sizes. The sender picks the first that fits its service."""
        sizes = (int(BODY_BYTES * 0.9**step) for step in range(38))
        return list(dict.fromkeys(self.body(public_url, size) for size in sizes))

    def body(self, public_url: str | None, size: int = BODY_BYTES) -> str:
        """Render at most *size* bytes: the first lines, the link and the output's end."""
        link = [each for each in self._link(public_url) if len(each.encode()) < size * 2 // 3]
        room = size - _size_in_bytes(link)
        heading = f"The output{f' of step {self.step}' if self.step else ''} ends with:"
        tail = [_sanitized(line) for line in ("", heading, *self.output.split("\n")) if self.output]
        lines = [
            _sanitized(line).encode()[:LINE_BYTES].decode(errors="ignore") for line in self.lines
        ]
        head = _first_lines(lines, room - min(_size_in_bytes(tail), room // 2))
        items = _first_lines([_sanitized(each) for each in self.items], room - _size_in_bytes(head))
        return "\n".join(
            [*head, *items, *link, *_last_lines(tail, room - _size_in_bytes(head + items))]
        )

    def _link(self, public_url: str | None) -> list[str]:
        if self.page and public_url:
            return [public_url + self.page]
        return [f"For more, run: oncegate {_sanitized(self.command)}"] if self.command else []


def of_execution(
    event: EventType, execution: Execution, now: datetime, zone: str, *, output: bool
) -> Alert:
    """Build the alert for an execution's event, with times in the job's *zone*.

    *output* says whether the receiver may see text that the job produced.
    """
    headline, severity = _HEADLINES[event]
    started, ended = execution.started_at, execution.ended_at
    asks = event is EventType.APPROVAL
    reason = execution.reason if output else _reason_without_output(execution)
    facts = {
        "Asked for by": execution.actor if asks else None,
        "Time": _time(now, zone),  # Included because a redelivery can arrive hours later.
        "Status": execution.status,
        "Reason": reason,
        "Exit code": execution.exit_code,
        "Scheduled for": execution.scheduled_for and _time(execution.scheduled_for, zone),
        "Duration" if ended else "Running for": started
        and _duration_text((ended or now) - started),
        "Attempts": execution.retry_count + 1 if execution.retry_count else None,
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value is not None]
    return Alert(
        f"{execution.job_name} {headline}",
        severity,
        (_job_line(execution.job_name, execution.tenant), *lines),
        f"/tasks/executions/{execution.id}",
        _command(execution.tenant, f"executions show {execution.id}"),
        items=_parameters(execution) if asks else (),
        gist=f"asked for by {execution.actor}" if asks else reason and _short(reason),
    )


def flapping(failure: Alert, job_name: str, changes: Condition, zone: str) -> Alert:
    """The alert of a *failure*, reworded for a job that keeps failing and recovering."""
    line = (
        f"It has changed between failing and succeeding {changes.occurrences} times since "
        f"{_time(changes.since, zone)}. Until it has been steady for {_duration_text(STEADY)}, "
        "at most one alert an hour follows."
    )
    return replace(failure, title=f"{job_name} is flapping", lines=(*failure.lines, line))


def steady(job: Job, *, failing: bool) -> Alert:
    state, severity = ("failing", Severity.FAILURE) if failing else ("succeeding", Severity.SUCCESS)
    line = f"It has not changed between failing and succeeding for {_duration_text(STEADY)}."
    return _of_job(job, f"{job.name} has stopped flapping, and is {state}", severity, line)


def digest(deliveries: Sequence[Delivery]) -> Alert:
    """Merge alerts of one lane into one, which counts them and lists their titles, oldest first."""
    ordered = sorted(deliveries, key=lambda each: each.created_at)
    parts = [Alert.from_json(each.payload) for each in ordered]
    events = Counter(_TALLIED.get(each.event, each.event) for each in ordered)
    tally = ", ".join(f"{count} {word}" for word, count in events.most_common())
    counts, destination = Counter(each.title for each in parts), ordered[0].destination
    newest: dict[str, str] = {}
    for part in parts:
        times = f" ({counts[part.title]} times)" if counts[part.title] > 1 else ""
        gist = f": {part.gist}" if part.gist and len(counts) <= MOST_LISTED else ""
        # Move a repeated title to the end, so that the last line about a job shows its latest
        # state.
        newest.pop(part.title, None)
        newest[part.title] = part.title + times + gist
    span = dict.fromkeys(_time(each.created_at) for each in (ordered[0], ordered[-1]))
    tenant, noun = destination.tenant, "approvals" if destination.urgent else "executions"
    return Alert(
        f"{len(parts)} alerts: {tally}",
        max((each.severity for each in parts), key=list(Severity).index),
        [f"Time: {' to '.join(span)}", *[f"Tenant: {tenant}"] * (tenant not in (None, "default"))],
        f"/tasks/{noun}" if tenant else "/tasks/overview",
        _command(tenant, "executions list") if tenant else None,
        items=list(newest.values()),
    )


def overdue(job: Job, within: timedelta, since: datetime) -> Alert:
    last = _time(since, job.rules.timezone)
    reason = f"Reason: It should succeed every {_duration_text(within)}, and has not since {last}."
    return _of_job(job, f"{job.name} has not succeeded in time", Severity.FAILURE, reason)


def sample(job: Job | None) -> Alert:
    line = "This is a test. Nothing is wrong."
    if job is None:
        return Alert("Test of the gate's own alerts", Severity.INFO, (line,))
    return _of_job(job, f"Test of the alerts of {job.name}", Severity.INFO, line)


def expiring(tokens: Sequence[Token]) -> Alert:
    lines = [
        f"{token.account} ({token.key_id}, tenant {token.tenant}) "
        f"expires on {_time(token.expires_at)}."
        for token in tokens
    ]
    title = "A token is" if len(tokens) == 1 else f"{len(tokens)} tokens are"
    return Alert(
        f"{title} about to expire", Severity.WARNING, _listed(lines), "/tasks/tokens", "tokens list"
    )


def undelivered(delivery: Delivery) -> Alert:
    lines = (
        f"Receiver: {delivery.origin}",
        f"Event: {delivery.event}",
        f"Reason: {delivery.error}",
    )
    alert = Alert("A delivery was given up", Severity.FAILURE, lines, gist=delivery.origin)
    if (execution := delivery.execution_id) is None:
        return alert
    return replace(
        alert, page=f"/tasks/executions/{execution}", command=f"executions show {execution}"
    )


def low_disk(machine: str, free: int) -> Alert:
    line = f"The gate's disk on {machine} has {free // 2**20} MiB free."
    return Alert("A disk is nearly full", Severity.WARNING, (line,), gist=machine)


def unserved(names_and_tenants: Sequence[tuple[str, str]]) -> Alert:
    lines = [_job_line(name, tenant) for name, tenant in names_and_tenants]
    title = "Work is waiting that no live worker can run"
    return Alert(title, Severity.FAILURE, _listed(lines), "/tasks/executions")


def workers_away(last_contacts: Sequence[tuple[str, str, datetime]]) -> Alert:
    """Each item is a worker's name, its tenant and the time of its last contact."""
    lines = [
        f"Worker: {name}{'' if tenant == 'default' else f' (tenant {tenant})'}, "
        f"last contact at {time:%Y-%m-%d %H:%M} UTC"
        for name, tenant, time in last_contacts
    ]
    return Alert("A worker is away", Severity.FAILURE, _listed(lines), "/tasks/workers")


def _of_job(job: Job, title: str, severity: Severity, line: str) -> Alert:
    lines = _job_line(job.name, job.tenant), line
    command = _command(job.tenant, f"jobs show {inline.owner(job.name)}")
    workflow = inline.workflow_of(job.name)
    page = quote(workflow) if workflow else job.id
    return Alert(title, severity, lines, f"/tasks/jobs/{page}", command)


def _job_line(name: str, tenant: str) -> str:
    return f"Job: {name}" if tenant == "default" else f"Job: {name} (tenant {tenant})"


def _command(tenant: str, words: str) -> str:
    return words if tenant == "default" else f"--tenant {shlex.quote(tenant)} {words}"


def _listed(lines: Sequence[str]) -> Sequence[str]:
    more = len(lines) - MOST_LISTED
    return (*lines[:MOST_LISTED], f"And {more} more.") if more > 0 else lines


def _reason_without_output(execution: Execution) -> str | None:
    """Return the reason if the gate wrote it, or else at most the name of an exception's type.

    Text from the job itself may hold a secret.
    """
    reason = execution.reason
    if reason is None or isinstance(reason, Message):
        return reason
    on_worker = execution.placement.runner in (RunnerKind.WORKER, RunnerKind.FUNCTION)
    found = on_worker and _EXCEPTION_TYPE.match(reason)
    return found[0] if found else None


def _parameters(execution: Execution) -> list[str]:
    return [
        f"Parameter {name}: {_parameter_value(name, value)}"
        for name, value in execution.params.items()
        if name not in execution.secret_params
    ]


def _parameter_value(name: str, value: Value) -> str:
    """A value that looks like a secret stays out of a chat, even if it is not declared as one."""
    if any(suspected(name, to_text(value)[:_SEARCHED])):
        return PLACEHOLDER
    return _short(json.dumps(value, ensure_ascii=False, default=str))


def _short(text: str) -> str:
    return text if len(text) <= VALUE_LENGTH else f"{text[:VALUE_LENGTH]}…"


def _size_in_bytes(lines: Sequence[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _first_lines(lines: list[str], room: int) -> list[str]:
    """The first lines that fit in *room* bytes, and a count of the others."""
    if _size_in_bytes(lines) <= room:
        return lines
    room -= _size_in_bytes([f"And {len(lines)} more."])
    kept = sum(end <= room for end in accumulate(_size_in_bytes([line]) for line in lines))
    return [*lines[:kept], f"And {len(lines) - kept} more."] if room >= 0 else []


def _last_lines(tail: list[str], room: int) -> list[str]:
    """Trim *tail* from the front to *room* bytes. Its heading stays if there is space."""
    if _size_in_bytes(tail) <= room:
        return tail
    heading = tail[:2] if 2 * _size_in_bytes(tail[:2]) < room else []
    text = "\n".join(tail[2:]).encode()
    excess = len(text) + 1 + _size_in_bytes(heading) - room
    return [*heading, text[max(excess, 0) :].decode(errors="ignore")]


def _time(time: datetime, zone: str = "UTC") -> str:
    try:
        local = time.astimezone(ZoneInfo(zone))
    # Fall back to UTC, because an error here would keep the execution from ending.
    except ZoneInfoNotFoundError:
        local = time.astimezone(UTC)
    return f"{local:%Y-%m-%d %H:%M %Z}"


def _duration_text(length: timedelta) -> str:
    return format_duration(length) if length >= timedelta(seconds=1) else "under 1s"


def _sanitized(line: str) -> str:
    """Replace control characters and defuse chat mentions, without changing how the line looks."""
    return _MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", as_prose(line))
