"""Audit events, which record who changed what."""

from collections.abc import Collection, Mapping
from datetime import datetime

from oncegate.domain.access.principals import Principal
from oncegate.domain.values import Frozen

Facts = Mapping[str, object]


class AuditEvent(Frozen):
    tenant: str
    time: datetime
    action: str
    actor: str
    target: str
    job_id: int | None
    address: str | None
    request_id: str | None
    before: Facts | None
    after: Facts | None


def event(
    caller: Principal,
    now: datetime,
    action: str,
    target: str,
    before: Facts | None = None,
    after: Facts | None = None,
    job_id: int | None = None,
) -> AuditEvent:
    address, request_id = caller.origin.address, caller.origin.request_id
    return AuditEvent(
        caller.tenant, now, action, caller.actor, target, job_id, address, request_id, before, after
    )


def spellings(actor: str) -> list[str]:
    """Return the actor strings that a search for *actor* matches: itself, and with each prefix."""
    return [actor, *(f"{door}:{actor}" for door in ("service", "admin", "device", "hook"))]


class Targets(Frozen):
    """Everything that the text of a search for a target can mean."""

    stored: Collection[str]
    """The ids and names that events hold as their target."""
    job_ids: Collection[int] = ()
    """The jobs of that name. The events of their executions match too."""
