"""A gate as a source of work, over any `Transport`.

The executor's thread sends check-ins, one at a time. Another thread keeps a watch open, and wakes
the executor when the gate has news. A check-in that has nothing to say is answered from memory.
"""

import random
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from oncegate.domain.errors import InvalidToken, Misconfigured, OncegateError
from oncegate.domain.jobs.targets import moved_to
from oncegate.domain.messages import Message
from oncegate.domain.runs.executions import MAX_REASON
from oncegate.domain.values import replace
from oncegate.entrypoints.executor import TICK
from oncegate.entrypoints.executor.threads import spawn
from oncegate.entrypoints.remote.files import RemoteFiles
from oncegate.entrypoints.remote.transport import Transport
from oncegate.ports import worker_protocol as protocol
from oncegate.ports.telemetry import Log
from oncegate.ports.work import Ack, Assignment, CheckIn, Presence, Reply, Report
from oncegate.ports.worker_protocol import (
    Announcement,
    CheckInAnswer,
    CheckInRequest,
    News,
    Profile,
    WatchRequest,
    Wording,
)

ANSWER_SECONDS = 10
"""How long the gate may take to answer a small request that it does not hold."""
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0
BUSY_WATCH = 1.0
"""Seconds between the watches of a worker that knows of work, and has no slot for it."""
MOST_EMPTY_CLAIMS = 3
IDLE = 60.0
_ROOM_FOR_REPORTS = protocol.MAX_CHECK_IN - 128 * 1024


class RemoteSource(RemoteFiles):
    """A `WorkSource`. While the gate is out of reach, it leaves the reports without an answer."""

    def __init__(
        self,
        transport: Transport,
        log: Log,
        users: Collection[str | None],
        boot_id: str | None = None,
        folder: str | None = None,
    ) -> None:
        """With a *folder*, the jobs that set no `cwd` run there."""
        super().__init__(transport)
        self._folder = folder
        self.refusal: OncegateError | None = None
        """Why the worker should end: the gate refused it, or its first contact showed a mistake."""
        self._log, self._boot_id = log, boot_id
        self._profile = Profile(protocol.PROTOCOL, tuple(sorted(users, key=str)))
        self._key = secrets.token_hex(16)
        self._presence: Presence | None = None
        self._has_work = self._in_doubt = self._has_answered = False
        self._cancelled, self._trouble = frozenset[str](), ""
        self._empty_claims = 0
        self._retry_at, self._pause = 0.0, FIRST_PAUSE
        self._announced, self._asked, self._closed = (threading.Event() for _ in range(3))

    def subscribe(self, wake: Callable[[], None]) -> Callable[[], None]:
        spawn("watch", self._watch, wake)
        return self._closed.set

    def announce(self, presence: Presence) -> None:
        self._presence = presence
        self._announced.set()

    def leave(self) -> None:
        presence, self._presence = self._presence, None
        if presence and self._has_answered and not self.refusal:
            request = WatchRequest(self._profile, Announcement(presence.version, 0))
            with suppress(OncegateError):  # The gate then notices the silence.
                self._transport.post(protocol.WATCH_PATH, protocol.encode(request), News, 2)

    def check_in(self, request: CheckIn) -> Reply:
        if self.refusal:
            bare = tuple(Ack(each.execution_id, each.attempt) for each in request.reports)
            return Reply(bare, pause=TICK, refused=True)
        if request.stuck_jobs != self._profile.stuck_jobs:
            self._profile = replace(self._profile, stuck_jobs=request.stuck_jobs)
        if not (request.reports or self._in_doubt or (request.free and self._has_work)):
            return Reply(cancelled=self._cancelled, pause=IDLE)
        if (left := self._retry_at - time.monotonic()) > 0:
            return Reply(cancelled=self._cancelled, pause=left)
        acks = list[Ack]()
        *earlier, last = _batches(request.reports)
        try:
            for batch in earlier:
                acks += self._deliver(batch, None).acks
            reply = self._deliver(last, min(request.free, protocol.MAX_REPORTS))
        except OncegateError as error:
            self._note(error)
            self._retry_at = time.monotonic() + _jittered(self._pause)
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            return Reply(tuple(acks), cancelled=self._cancelled, pause=TICK)
        self._pause = FIRST_PAUSE
        pause = 0 if reply.acks or reply.assignments else TICK
        assignments = tuple(map(self._at_home, reply.assignments))
        return replace(reply, acks=(*acks, *reply.acks), assignments=assignments, pause=pause)

    def _at_home(self, work: Assignment) -> Assignment:
        if self._folder is None:
            return work
        target = moved_to(work.task.target, self._folder)
        return replace(work, task=replace(work.task, target=target))

    def _deliver(self, reports: Sequence[Report], free: int | None) -> Reply:
        """A report that is refused, as too large for a proxy, must not hold up the others."""
        try:
            return self._send(reports, free)
        except Misconfigured:
            acks = list[Ack]()
            for each in reports if len(reports) > 1 else ():
                with suppress(Misconfigured):
                    acks += self._send([each], None).acks
            if not acks:
                raise
        return Reply(tuple(acks), cancelled=self._cancelled)

    def _send(self, reports: Sequence[Report], free: int | None) -> Reply:
        """Without *free*, it sends a key that has claimed nothing, and so gets no assignments."""
        key = secrets.token_hex(16) if free is None else self._key
        request = CheckInRequest(self._profile, key, free or 0, tuple(reports), _wordings(reports))
        body = protocol.encode(request)
        if free:
            self._has_work, self._in_doubt = False, True
        seconds = ANSWER_SECONDS + len(body) / protocol.SLOWEST_UPLOAD
        answer = self._transport.post(protocol.CHECK_IN_PATH, body, CheckInAnswer, seconds)
        self._note(None)
        if free is not None:
            self._in_doubt = False
            if answer.key_used:
                self._key = secrets.token_hex(16)
        if free:
            self._empty_claims = 0 if answer.reply.assignments else self._empty_claims + 1
        if free and len(answer.reply.assignments) >= free:
            self._has_work = True
        elif free:
            self._asked.set()
        self._cancelled = answer.reply.cancelled
        return answer.reply

    def _watch(self, wake: Callable[[], None]) -> None:
        pause = FIRST_PAUSE
        self._announced.wait(1)
        while not (self._closed.is_set() or self.refusal):
            try:
                news = self._ask_for_news()
            except Exception as error:
                if not self._closed.is_set():
                    self._note(error)
                self._closed.wait(0 if self.refusal else _jittered(pause))
                pause = min(2 * pause, LONGEST_PAUSE)
                continue
            self._note(None)
            is_news = news.has_work or news.cancelled - self._cancelled
            pause, self._retry_at, self._cancelled = FIRST_PAUSE, 0, news.cancelled
            self._asked.clear()
            self._has_work |= news.has_work
            wake()
            if self._has_work:
                self._asked.wait(BUSY_WATCH)
            # A gate that is stopping holds no watch, and work may be visible but not claimable.
            if not is_news or self._empty_claims > MOST_EMPTY_CLAIMS:
                self._closed.wait(TICK)
        wake()

    def _ask_for_news(self) -> News:
        presence, said = self._presence, None
        if presence:
            said = Announcement(presence.version, presence.concurrency, self._boot_id)
        is_busy = self._has_work and presence is not None
        key = None if is_busy or presence is None else self._key
        wait = 0 if is_busy or self._trouble or not self._has_answered else protocol.HOLD
        known = frozenset(islice(self._cancelled, protocol.MAX_CONCURRENCY))
        body = protocol.encode(WatchRequest(self._profile, said, key, known, wait))
        news = self._transport.post(protocol.WATCH_PATH, body, News, wait + ANSWER_SECONDS)
        if said:
            self._boot_id = None
        return news

    def _note(self, error: Exception | None) -> None:
        """Log each change of the connection's state once, and decide whether to give up."""
        trouble = "" if error is None else f"{type(error).__name__} {error}"
        if isinstance(error, InvalidToken):
            self.refusal = InvalidToken(
                "The gate refused this worker's credential: "
                "it is revoked, disabled, or not one of that gate's."
            )
        elif isinstance(error, Misconfigured) and not self._has_answered:
            self.refusal = error
        elif error and trouble != self._trouble:
            self._log.failure("gate_unreachable", error)
        elif error is None and (self._trouble or not self._has_answered):
            self._has_answered = True
            self._log.info("connected")
        self._trouble = trouble


def _batches(reports: Sequence[Report]) -> Iterator[list[Report]]:
    """Split the reports into check-ins that the gate accepts. There is always at least one."""
    batch, room = list[Report](), _ROOM_FOR_REPORTS
    for report in map(_sendable, reports):
        size = len(protocol.encode((report, _wordings([report]))))
        if batch and (size > room or len(batch) == protocol.MAX_REPORTS):
            yield batch
            batch, room = [], _ROOM_FOR_REPORTS
        batch.append(report)
        room -= size
    yield batch


def _sendable(report: Report) -> Report:
    """An exception's text can be of any length, and can hold what UTF-8 cannot encode."""
    if not (report.outcome and report.outcome.reason):
        return report
    reason = report.outcome.reason[:MAX_REASON].encode(errors="backslashreplace").decode()
    if reason == report.outcome.reason:
        return report
    return replace(report, outcome=replace(report.outcome, reason=reason))


def _wordings(reports: Sequence[Report]) -> dict[str, Wording]:
    return {
        each.execution_id: Wording(
            reason.code,
            {key: text[: protocol.MAX_ARGUMENT] for key, text in reason.arguments.items()},
        )
        for each in reports
        if each.outcome and isinstance(reason := each.outcome.reason, Message)
    }


def _jittered(seconds: float) -> float:
    """Workers that failed together must not all come back together."""
    return random.uniform(seconds / 2, seconds)  # noqa: S311
