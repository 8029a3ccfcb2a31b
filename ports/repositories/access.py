"""Service tokens, trusts, the idempotency records of a host's routes, tenants and the audit log."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.audit import AuditEvent, Targets
from oncegate.domain.access.grants import Grant
from oncegate.domain.access.host_replies import IdempotencyRecord
from oncegate.domain.access.tokens import Token
from oncegate.domain.access.trusts import Trust, TrustToken
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.causes import Cause


class Tokens(Protocol):
    def get(self, key_id: str, /) -> Token | None: ...
    def lock(self, key_id: str, /) -> Token | None: ...
    def add(self, token: Token, /) -> None: ...
    def save(self, token: Token, /) -> None: ...
    def touch(self, key_id: str, now: datetime, /) -> None: ...
    def unrevoked(self, tenant: str, account: str, /) -> Sequence[str]: ...
    def page(self, tenant: str, where: filters.Tokens, paging: Paging, /) -> Page[Token]: ...

    def issued_by(self, tenant: str, actor: str, /) -> Sequence[Token]:
        """The active tokens that *actor* issued, newest first."""

    def of_disabled_issuers(self, tenant: str, limit: int, /) -> Sequence[Token]:
        """Return the active, unrotated tokens whose issuer is now disabled."""


class Peppers(Protocol):
    """The ids of the peppers that have been used with this database. Peppers are never stored."""

    def known(self) -> Sequence[str]:
        """Return the pepper ids, oldest first."""

    def add(self, pepper_id: str, /) -> None: ...
    def in_use(self, pepper_id: str, /) -> bool:
        """Whether an active token or an encrypted value depends on the pepper."""


class Trusts(Protocol):
    def get(self, trust_id: str, /) -> Trust | None: ...
    def lock(self, trust_id: str, /) -> Trust | None: ...
    def named(self, tenant: str, name: str, /) -> Trust | None:
        """Return the active trust with this name, or else the newest revoked one."""

    def active(self, issuer: str, /) -> Sequence[Trust]:
        """Return the active trusts for *issuer*, across all tenants."""

    def any_active(self) -> bool: ...
    def add(self, trust: Trust, /) -> None: ...
    def save(self, trust: Trust, /) -> None: ...
    def page(self, tenant: str, where: filters.Trusts, paging: Paging, /) -> Page[Trust]: ...


class TrustTokens(Protocol):
    def get(self, digest: bytes, /) -> TrustToken | None: ...
    def add(self, token: TrustToken, /) -> None: ...
    def purge(self, limit: int, /) -> int:
        """Delete up to *limit* expired tokens."""


class ServiceAccounts(Protocol):
    def reserve(self, tenant: str, name: str, kind: Cause, /) -> Cause:
        """Permanently reserve a free account name for *kind*.

        Returns the kind that owns the name.
        """


class Replies(Protocol):
    def lock(self, key_digest: bytes, /) -> IdempotencyRecord | None: ...
    def add(self, reply: IdempotencyRecord, /) -> None: ...
    def save(self, reply: IdempotencyRecord, /) -> None: ...
    def remove(self, key_digest: bytes, /) -> None: ...
    def extend_leases(self, until: datetime, /) -> None:
        """Extend the lease of every running handler to *until*."""

    def purge(self, limit: int, /) -> int: ...


class Tenants(Protocol):
    """A tenant is not stored: it exists for as long as something belongs to it."""

    def names(self) -> Collection[str]: ...


class Audit(Protocol):
    def add(self, event: AuditEvent, /) -> None: ...
    def page(
        self,
        tenant: str,
        grant: Grant | None,
        where: filters.Audit,
        paging: Paging,
        only_of_jobs: bool = False,
        targets: Targets | None = None,
        /,
    ) -> Page[AuditEvent]:
        """List audit events. The caller must turn `where.job` into *grant*, and may widen
        `where.target` to *targets*.

        *only_of_jobs* omits events that concern no job. A filter that no index covers may stop
        early (see `Page.next`), unless *paging* asks for the exact total.
        """

    def job_changes(self, job: Job, names: Collection[str], limit: int, /) -> Sequence[AuditEvent]:
        """The latest events that changed *job* while it had one of *names*, newest first."""

    def purge(self, before: datetime, limit: int, /) -> int: ...
