"""Finding executions by what they printed, a bounded amount of work at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from oncegate.domain.authorization import Action
from oncegate.domain.errors import ExecutionNotFound, Invalid
from oncegate.domain.executions import Execution, Status
from oncegate.domain.messages import message
from oncegate.domain.paging import Paging
from oncegate.domain.principals import Staff
from oncegate.ports.repositories.search import Entry
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases import executions, jobs
from oncegate.usecases.authorization import authorize

MAX_EXECUTIONS = 10_000
MAX_CHARACTERS = 64 * 2**20
"""One search stops once it has looked at this many executions, or at this much output."""
BATCH = 200
_NEWEST = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    """It is matched literally, and letter case counts."""
    job: str | int | None = None
    status: Status | None = None
    since: datetime | None = None
    after: str | None = None
    """The `next` of the search that this one continues."""
    limit: int = 50

    def __post_init__(self) -> None:
        if not self.text:
            raise Invalid(message("search_text_empty", "The text to search for is empty."))
        if self.after is not None and not re.fullmatch(r"[0-9]{1,18}", self.after):
            raise Invalid(
                message("search_position", "'after' must be the position that a search gave.")
            )
        Paging(size=self.limit)  # This refuses a limit that a list would refuse.

    def is_recent(self, entry: Entry) -> bool:
        return self.since is None or entry.triggered_at >= self.since

    def covers(self, entry: Entry) -> bool:
        return entry.has_output and self.status in (None, entry.status) and self.is_recent(entry)


@dataclass(frozen=True, slots=True)
class Matches:
    records: Sequence[Execution]
    """Newest first."""
    next: str | None
    """Where to go on from, or None if every execution has been searched."""


def grep(store: Store, caller: Staff, query: Query) -> Matches:
    """Each output is fetched in a short read of its own, and matched outside any transaction."""
    found: list[Execution] = []
    characters, position = 0, None
    for looked_at, entry in enumerate(_newest_first(store, caller, query)):
        if len(found) >= query.limit or looked_at >= MAX_EXECUTIONS or characters >= MAX_CHARACTERS:
            return Matches(found, str(position))
        position = entry.position
        if query.covers(entry):
            with suppress(ExecutionNotFound):  # Retention has deleted it meanwhile.
                output = store.read(executions.excerpt, caller, entry.execution_id).text
                characters += len(output)
                if query.text in output:
                    found.append(store.read(executions.get, caller, entry.execution_id))
    return Matches(found, None)


def _newest_first(store: Store, caller: Staff, query: Query) -> Iterator[Entry]:
    """The walk ends at a whole batch from before `since`, as times are only roughly in order."""
    batch = store.read(_batch, caller, query, int(query.after or _NEWEST))
    while any(map(query.is_recent, batch)):
        yield from batch
        batch = store.read(_batch, caller, query, batch[-1].position)


def _batch(tx: Tx, caller: Staff, query: Query, before: int) -> Sequence[Entry]:
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    job_id = None if query.job is None else jobs.find(tx, caller, query.job, pruned_too=True).id
    return tx.search.entries(caller.tenant, job_id, query.status, before, BATCH, caller.grant)
