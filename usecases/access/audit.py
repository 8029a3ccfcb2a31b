"""Reading the audit log."""

from contextlib import suppress

from msgspec.structs import asdict

from oncegate.domain import filters
from oncegate.domain.access.audit import AuditEvent, Targets
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Permission
from oncegate.domain.access.principals import AdminPrincipal, Staff
from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.jobs import differences
from oncegate.domain.paging import EVERYTHING, Page, Paging
from oncegate.domain.people.users import SSO_MARK, shown_name
from oncegate.domain.runs.executions import UUID
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize


def page(
    tx: Tx, caller: Staff, paging: Paging, where: filters.Audit = filters.Audit()
) -> Page[AuditEvent]:
    caller = authorize(tx, caller, Action.READ_AUDIT)
    only_of_jobs = isinstance(caller, AdminPrincipal) and caller.role.takes_grant
    grant = granted_jobs.narrowed_grant(tx, caller, where.job)
    targets = None if where.target is None else _targets(tx, caller, where.target)
    found = tx.audit.page(caller.tenant, grant, where, paging, only_of_jobs, targets)
    return found.map(lambda event: as_seen_by(tx, caller, event))


def _targets(tx: Tx, reader: Staff, text: str) -> Targets:
    """Events hold ids, and the list shows names. One name may have had many ids, by rotation."""
    if UUID.fullmatch(text):
        return Targets([text])
    tenant, sought = reader.tenant, text.removesuffix("…")
    devices = tx.devices.page(tenant, filters.Devices(name=sought), EVERYTHING).records
    named = [(each.name, each.id) for each in devices]
    for user in tx.users.page(tenant, EVERYTHING).records:
        shown = shown_name(user.name)
        named += [(shown, user.name), (shown.removesuffix(SSO_MARK), user.name)]
    if hook := tx.hooks.named(tenant, sought.lower()):
        named.append((hook.name, hook.name))
    if _reads_tokens(reader):
        tokens = tx.tokens.page(tenant, filters.Tokens(name=sought), EVERYTHING).records
        named += [(name, each.key_id) for each in tokens for name in (each.account, each.prefix)]
        trusts = tx.trusts.page(tenant, filters.Trusts(name=sought), EVERYTHING).records
        named += [(each.name, each.id) for each in trusts]
    job = granted_jobs.lookup(tx, tenant, sought)
    return Targets(
        {text, *(stored for name, stored in named if name.casefold() == sought.casefold())},
        [*tx.job_names.former_holders(tenant, sought), *([job.id] if job else [])],
    )


def _reads_tokens(reader: Staff) -> bool:
    return not isinstance(reader, AdminPrincipal) or Permission.TOKENS_READ in reader.permissions


def as_seen_by(tx: Tx, reader: Staff, event: AuditEvent) -> AuditEvent:
    """The event as an authorized *reader* may see it. It never bypasses `tokens:read`."""
    if event.before and "revision" in event.before:  # Only the edit of a job records one.
        event = _with_differences(tx, reader, event)
    if _reads_tokens(reader):
        return event
    if event.action.startswith(("token.", "trust.")):
        return replace(event, before=None, after=None)
    if event.after:  # A job's gains and losses name tokens and trusts.
        rest = {key: each for key, each in event.after.items() if key not in ("gains", "losses")}
        return replace(event, after=rest or None)
    return event


def _with_differences(tx: Tx, reader: Staff, event: AuditEvent) -> AuditEvent:
    """Replace the event's two revisions with their differences.

    The log stores no values of a definition, because it is not encrypted as definitions are.
    """
    before, after = dict(event.before or {}), dict(event.after or {})
    old, new = (int(str(facts.pop("revision"))) for facts in (before, after))
    found = differences.of_source(before["source"], after["source"])
    with suppress(Damaged, PepperMissing):
        found += differences.between(tx.jobs.definition(old), tx.jobs.definition(new))
    # A step may name a job that is outside the reader's grant.
    shown = (each for each in found if reader.grant is None or not each.key.startswith("steps"))
    return replace(event, before=before, after=after | {"differences": list(map(asdict, shown))})
