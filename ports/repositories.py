"""One small repository for each noun.

`get` reads; `lock` reads and keeps other writers off the row until the transaction ends; `take`
locks rows that no other writer holds, and passes over the rest. A `purge` deletes one batch and
says how many rows went.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from oncegate.domain.access import Grant
from oncegate.domain.audit import AuditEvent
from oncegate.domain.deliveries import Delivery
from oncegate.domain.devices import AccessToken, Claim, Device
from oncegate.domain.evidence import Evidence
from oncegate.domain.executions import Execution, Progress, Status
from oncegate.domain.idempotency import Receipt
from oncegate.domain.jobs import Definition, Job
from oncegate.domain.output import Chunk
from oncegate.domain.paging import Page, Paging
from oncegate.domain.replies import Reply
from oncegate.domain.sessions import Session
from oncegate.domain.tokens import Token, TokenStatus
from oncegate.domain.totals import Ended, Pending
from oncegate.domain.users import User


class Tokens(Protocol):
    def get(self, key_id: str, /) -> Token | None: ...
    def lock(self, key_id: str, /) -> Token | None: ...
    def add(self, token: Token, /) -> None: ...
    def save(self, token: Token, /) -> None: ...
    def touch(self, key_id: str, now: datetime, /) -> None: ...
    def unrevoked(self, tenant: str, account: str, /) -> Sequence[str]: ...
    def page(
        self, tenant: str, name: str | None, status: TokenStatus | None, paging: Paging, /
    ) -> Page[Token]:
        """Newest first. *name* matches any part of the account."""


class Peppers(Protocol):
    """The ids of the peppers that this database has met. Never the peppers themselves."""

    def known(self) -> Sequence[str]:
        """Oldest first."""

    def add(self, pepper_id: str, /) -> None: ...
    def in_use(self, pepper_id: str, /) -> bool:
        """Whether an active token or an encrypted value depends on it."""


class Users(Protocol):
    def get(self, user_id: str, /) -> User | None: ...
    def named(self, name: str, /) -> User | None: ...
    def lock(self, name: str, /) -> User | None: ...
    def add(self, user: User, /) -> None: ...
    def save(self, user: User, /) -> None: ...
    def page(self, tenant: str, paging: Paging, /) -> Page[User]: ...


class Sessions(Protocol):
    def get(self, digest: bytes, /) -> Session | None: ...
    def add(self, session: Session, /) -> None: ...
    def remove(self, digest: bytes, /) -> None: ...
    def purge(self, limit: int, /) -> int: ...


class Devices(Protocol):
    def get(self, device_id: str, /) -> Device | None: ...
    def lock(self, device_id: str, /) -> Device | None: ...
    def add(self, device: Device, /) -> None: ...
    def save(self, device: Device, /) -> None: ...
    def page(self, tenant: str, paging: Paging, /) -> Page[Device]: ...


class AccessTokens(Protocol):
    def get(self, digest: bytes, /) -> AccessToken | None: ...
    def add(self, token: AccessToken, /) -> None: ...
    def purge(self, limit: int, /) -> int: ...


class Claims(Protocol):
    def get(self, device_id: str, key: bytes, /) -> Claim | None: ...
    def of(self, device_id: str, execution_id: str, /) -> Sequence[Claim]: ...
    def add(self, claim: Claim, /) -> None: ...
    def save(self, claim: Claim, /) -> None: ...


class Jobs(Protocol):
    def get(self, tenant: str, job: str | int, /) -> Job | None:
        """By name or id, pruned or not."""

    def lock(self, job_id: int, /) -> Job: ...
    def hold(self, job_id: int, /) -> None:
        """`lock`, without the reading."""

    def add(self, job: Job, definition: Definition, /) -> Job:
        """Returns the job with its id."""

    def save(self, job: Job, definition: Definition | None = None, /) -> None:
        """A *definition* is stored as the job's revision."""

    def definition(self, revision: int, /) -> Definition: ...
    def page(self, tenant: str, grant: Grant | None, paging: Paging, /) -> Page[Job]:
        """By name, without the pruned."""

    def search(self, tenant: str, text: str, paging: Paging, /) -> Page[Job]:
        """As `page`, but those with *text* in their name or group."""

    def names(self, tenant: str, /) -> Mapping[int, str]:
        """By id, in the order of `page`."""

    def groups(self, tenant: str, limit: int, /) -> Sequence[str]:
        """In order, and only those that still have a job."""

    def take_due(self, limit: int, /) -> Sequence[Job]: ...
    def next_fire_at(self) -> datetime | None: ...
    def reseal(self, limit: int, /) -> int:
        """Encrypt a batch of definitions again, under the newest pepper."""


@dataclass(frozen=True, slots=True)
class ExecutionFilter:
    job_id: int | None = None
    status: Status | None = None
    since: datetime | None = None


class Executions(Protocol):
    def progress(self, execution_id: str, /) -> Progress | None: ...
    def get(self, execution_id: str, /) -> Execution | None: ...
    def lock(self, execution_id: str, /) -> Execution | None: ...
    def add(self, execution: Execution, receipt: Receipt | None = None, /) -> None: ...
    def save(self, execution: Execution, /) -> None: ...
    def receipt(
        self, job_id: int, owner: str, key: bytes, /
    ) -> tuple[Receipt, Progress] | None: ...
    def drop_receipt(self, execution_id: str, /) -> None: ...
    def latest(self, job_id: int, count: int, /) -> Sequence[Progress]:
        """Newest first."""

    def page(self, tenant: str, where: ExecutionFilter, paging: Paging, /) -> Page[Execution]:
        """Newest first."""

    def ended(self, before: datetime, records_before: datetime, limit: int, /) -> Sequence[str]:
        """Those that ended *before*, or *records_before* if they have evidence, and have neither a
        live receipt nor a pending delivery.
        """

    def remove(self, execution_ids: Collection[str], /) -> None:
        """With their output, claims, deliveries and records of evidence."""


class Queue(Protocol):
    """The executions that have not ended."""

    def next_due_at(self, lanes: frozenset[str], /) -> datetime | None: ...
    def take_due(self, lanes: frozenset[str], limit: int, /) -> Sequence[Execution]:
        """Oldest first."""

    def unsent_lanes(self, since: datetime, /) -> Sequence[str]:
        """The workers' lanes with an execution that is due, and that has not been sent *since*."""

    def mark_sent(self, lane: str, since: datetime, limit: int, /) -> Sequence[str]:
        """Take the oldest of those, and note that they are sent now."""

    def any_for_device(self, tenant: str, grant: Grant, /) -> bool: ...
    def take_for_device(self, tenant: str, grant: Grant, /) -> Execution | None: ...
    def busy(self, job_id: int, /) -> bool:
        """Whether one of the job's executions runs, or waits for anything but its turn."""

    def first_queued(self, job_id: int, /) -> str | None: ...
    def overdue(self, limit: int, /) -> Sequence[str]:
        """Those whose lease has run out."""

    def held_by(self, holder: str, /) -> Mapping[str, bool]:
        """What *holder* runs, and whether each is being cancelled."""


class Totals(Protocol):
    def add(self, execution: Progress, /) -> None:
        """Count one that has just ended."""

    def ended(self, tenant: str, /) -> Sequence[Ended]: ...
    def pending(self, tenant: str, /) -> Sequence[Pending]: ...


class Output(Protocol):
    def add(self, execution_id: str, chunks: Iterable[Chunk], /) -> None: ...
    def drop(self, execution_id: str, within: range, /) -> None: ...
    def since(self, execution_id: str, offset: int, /) -> Sequence[Chunk]: ...


class Deliveries(Protocol):
    def add(self, delivery: Delivery, /) -> None: ...
    def save(self, delivery: Delivery, /) -> None: ...
    def lock(self, delivery_id: str, /) -> Delivery | None: ...
    def of(self, execution_id: str, /) -> Sequence[Delivery]: ...
    def take_due(self, limit: int, /) -> Sequence[Delivery]: ...
    def next_due_at(self) -> datetime | None: ...


class Replies(Protocol):
    def lock(self, slot: bytes, /) -> Reply | None: ...
    def add(self, reply: Reply, /) -> None: ...
    def save(self, reply: Reply, /) -> None: ...
    def purge(self, limit: int, /) -> int: ...


class Evidences(Protocol):
    def get(self, evidence_id: str, /) -> Evidence | None: ...
    def add(self, evidence: Evidence, /) -> None: ...
    def of(self, execution_id: str, /) -> Sequence[Evidence]: ...
    def uses(self, sha256: str, /) -> bool: ...


@dataclass(frozen=True, slots=True)
class AuditFilter:
    since: datetime | None = None
    until: datetime | None = None
    actors: Sequence[str] = ()
    job_id: int | None = None


class Audit(Protocol):
    def add(self, event: AuditEvent, /) -> None: ...
    def page(self, tenant: str, where: AuditFilter, paging: Paging, /) -> Page[AuditEvent]:
        """Newest first."""

    def purge(self, before: datetime, limit: int, /) -> int: ...
