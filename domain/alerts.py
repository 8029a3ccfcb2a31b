"""What an alert says. It is plain text, which reads the same in a mail and in any chat."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain import terminal
from oncegate.domain.conditions import Condition, ConditionKind
from oncegate.domain.deliveries import Delivery
from oncegate.domain.durations import format_duration
from oncegate.domain.executions import Execution
from oncegate.domain.jobs import Job
from oncegate.domain.receivers import EventType
from oncegate.domain.tokens import Token

TAIL_BYTES, TAIL_LINES = 1000, 20
MOST_LISTED = 10
LINE_BYTES = 500
BODY_BYTES = 1800
"""With the title, it stays under Discord's 2,000 characters and WeCom's 2,048 bytes."""

# Chats write a mention as @name or in angle brackets: @everyone, <!channel>, <at user_id="all">.
_MENTION = re.compile(r"[@<]")
_ZERO_WIDTH_SPACE = "\u200b"


class Severity(StrEnum):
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
_COUNTED = {
    ConditionKind.FAILING: "Failures",
    ConditionKind.MISSING: "Misses",
    ConditionKind.SLOW: "Slow runs",
}


@dataclass(frozen=True, slots=True)
class Alert:
    """It waits in the outbox as JSON, so a new field needs a default."""

    title: str
    """It becomes a mail's subject, so it holds only our own words and a job's name."""
    severity: Severity
    lines: Sequence[str]
    page: str | None = None
    """The path of the console's page that says more."""
    command: str | None = None
    """What shows the same, for a gate that has no `public_url`."""
    output: str = ""

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"severity": Severity(fields["severity"])})

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def counting(self, *conditions: Condition) -> Self:
        counts = (
            f"{_COUNTED[each.kind]}: {each.occurrences} since {_time(each.since)}"
            for each in conditions
        )
        return replace(self, lines=(*self.lines, *counts))

    def with_output(self, tail: str) -> Self:
        lines = terminal.as_shown(tail).rstrip().splitlines()
        return replace(self, output="\n".join(lines[-TAIL_LINES:]))

    def body(self, public_url: str | None) -> str:
        """The link comes before the output, because some services cut a long message short."""
        lines = [_inert(line).encode()[:LINE_BYTES].decode(errors="ignore") for line in self.lines]
        if self.page and public_url:
            lines.append(public_url + self.page)
        elif self.command:
            lines.append(f"For more, run: oncegate {_inert(self.command)}")
        if not self.output:
            return "\n".join(lines)
        head = "\n".join([*lines, "", "The output ends with:", ""])
        tail = "\n".join(map(_inert, self.output.split("\n"))).encode()
        excess = len(head.encode()) + len(tail) - BODY_BYTES
        return head + tail[max(excess, 0) :].decode(errors="ignore")


def of_execution(event: EventType, execution: Execution, now: datetime) -> Alert:
    headline, severity = _HEADLINES[event]
    started, ended = execution.started_at, execution.ended_at
    facts = {
        "Time": _time(now),  # A redelivery can arrive hours later.
        "Status": execution.status,
        "Reason": execution.reason,
        "Exit code": execution.exit_code,
        "Scheduled for": execution.scheduled_for and _time(execution.scheduled_for),
        "Asked for by": execution.actor if event is EventType.APPROVAL else None,
        "Duration" if ended else "Running for": started and _length((ended or now) - started),
        "Attempts": execution.attempt if execution.attempt > 1 else None,
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value is not None]
    return Alert(
        f"{execution.job_name} {headline}",
        severity,
        (_job_line(execution.job_name, execution.tenant), *lines),
        f"/tasks/executions/{execution.id}",
        _command(execution.tenant, f"executions show {execution.id}"),
    )


def overdue(job: Job, within: timedelta, since: datetime) -> Alert:
    reason = f"Reason: It should succeed every {_length(within)}, and has not since {_time(since)}."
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
    alert = Alert("A delivery was given up", Severity.FAILURE, lines)
    if (execution := delivery.execution_id) is None:
        return alert
    return replace(
        alert, page=f"/tasks/executions/{execution}", command=f"executions show {execution}"
    )


def low_disk(machine: str, free: int) -> Alert:
    line = f"The gate's disk on {machine} has {free // 2**20} MiB free."
    return Alert("A disk is nearly full", Severity.WARNING, (line,))


def unserved(names_and_tenants: Sequence[tuple[str, str]]) -> Alert:
    lines = [_job_line(name, tenant) for name, tenant in names_and_tenants]
    title = "Work is waiting that no live worker can run"
    return Alert(title, Severity.FAILURE, _listed(lines), "/tasks/executions")


def _of_job(job: Job, title: str, severity: Severity, line: str) -> Alert:
    lines = _job_line(job.name, job.tenant), line
    command = _command(job.tenant, f"jobs show {job.name}")
    return Alert(title, severity, lines, f"/tasks/jobs/{job.id}", command)


def _job_line(name: str, tenant: str) -> str:
    return f"Job: {name}" if tenant == "default" else f"Job: {name} (tenant {tenant})"


def _command(tenant: str, words: str) -> str:
    return words if tenant == "default" else f"--tenant {shlex.quote(tenant)} {words}"


def _listed(lines: Sequence[str]) -> Sequence[str]:
    more = len(lines) - MOST_LISTED
    return (*lines[:MOST_LISTED], f"And {more} more.") if more > 0 else lines


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _length(length: timedelta) -> str:
    return format_duration(length) if length >= timedelta(seconds=1) else "under 1s"


def _inert(line: str) -> str:
    """The line, looking as it did, but unable to mention anyone or to start another line."""
    printable = "".join(char if char.isprintable() else " " for char in line)
    return _MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", printable)
