"""Creating hooks, changing their secrets, ending them, and reading their logs."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from oncegate.domain import filters
from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import HookPrincipal, LocalPrincipal, Staff
from oncegate.domain.alerts.conditions import Condition, ConditionKind
from oncegate.domain.errors import Conflict, NotFound
from oncegate.domain.hooks import hooks
from oncegate.domain.hooks.hook_deliveries import LOG_LENGTH, HookDelivery
from oncegate.domain.hooks.hooks import Hook
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.domain.jobs.subscriptions import HOOK_NAME, check_hook_name
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.secret import Secret
from oncegate.domain.text import choice
from oncegate.domain.values import Frozen
from oncegate.ports.store import revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize

JOBS_NAMED = 100


class HookSummary(Frozen):
    hook: Hook
    jobs: Sequence[str]
    """The names of up to `JOBS_NAMED` jobs that subscribe to the hook."""
    latest: HookDelivery | None


def create(
    tx: Tx, caller: LocalPrincipal, name: str, provider: str, given: Secret | None
) -> tuple[HookSummary, Secret]:
    authorize(tx, caller, Action.MANAGE_HOOKS)
    name, provider = check_hook_name(name.strip()), choice(provider, PROVIDERS, "provider")
    if (namesake := tx.hooks.named(caller.tenant, name)) and not namesake.revoked_at:
        raise Conflict(f"There is already a hook named {name!r}; rotate or revoke it.")
    hook = Hook(tx.random(16).hex(), caller.tenant, name, provider, tx.now)
    secret = _new_secret(tx, hook, given)
    tx.hooks.add(hook, {hook.generation: secret})
    _record(tx, caller, "hook.create", None, hook)
    return _summary(tx, hook), secret


@revocation
def rotate(
    tx: Tx, caller: LocalPrincipal, name: str, overlap: timedelta | None, given: Secret | None
) -> tuple[HookSummary, Secret]:
    """Replace a hook's secret.

    The current one stays valid for *overlap*, and any older one ends now.
    """
    authorize(tx, caller, Action.MANAGE_HOOKS)
    old = tx.hooks.lock(_find(tx, caller, name).id)
    new, secret = old.rotate(overlap, tx.now), _new_secret(tx, old, given)
    kept = {old.generation: tx.hooks.secrets(old.id)[old.generation]} if overlap else {}
    tx.hooks.save(new, kept | {new.generation: secret})
    if overlap:
        unused = ConditionKind.UNUSED_SECRET, f"{new.id} {new.generation}"
        tx.conditions.add(Condition(*unused, tx.now, expires_at=new.overlap_ends_at))
    _record(tx, caller, "hook.rotate", old, new)
    return _summary(tx, new), secret


def note_use(tx: Tx, sender: HookPrincipal) -> None:
    """Clear the warning about an unused new secret, now that the sender has used it."""
    subject = f"{sender.hook_id} {sender.generation}"
    if sender.generation > 1 and (
        unused := tx.conditions.get(ConditionKind.UNUSED_SECRET, subject)
    ):
        tx.conditions.remove(unused)


@revocation
def revoke(tx: Tx, caller: Staff, name: str) -> HookSummary:
    """Revoke a hook. This erases its secrets and frees its name for a new hook."""
    authorize(tx, caller, Action.REVOKE_HOOKS)
    old = tx.hooks.lock(_find(tx, caller, name).id)
    if (new := old.revoke(tx.now)) != old:
        tx.hooks.save(new, {})
        _record(tx, caller, "hook.revoke", old, new)
    return _summary(tx, new)


def show(tx: Tx, caller: Staff, name: str) -> HookSummary:
    authorize(tx, caller, Action.READ_HOOKS)
    return _summary(tx, _find(tx, caller, name))


def page(
    tx: Tx, caller: Staff, paging: Paging, where: filters.Hooks = filters.Hooks()
) -> Page[HookSummary]:
    authorize(tx, caller, Action.READ_HOOKS)
    return tx.hooks.page(caller.tenant, where, paging).map(lambda hook: _summary(tx, hook))


def missing(tx: Tx, caller: Staff, names: Iterable[str]) -> set[str]:
    """Return the *names* that no active hook has."""
    authorize(tx, caller, Action.READ_HOOKS)
    found = ((name, tx.hooks.named(caller.tenant, name)) for name in names)
    return {name for name, hook in found if hook is None or hook.revoked_at}


def deliveries(
    tx: Tx,
    caller: Staff,
    name: str,
    paging: Paging,
    where: filters.HookDeliveries = filters.HookDeliveries(),
) -> Page[HookDelivery]:
    """List a hook's deliveries. The log is short, so it is filtered in memory."""
    authorize(tx, caller, Action.READ_HOOKS)
    log = tx.hook_deliveries.latest(_find(tx, caller, name).id, LOG_LENGTH)
    found = list(filter(where.covers, log))
    return Page.cut(found[::-1] if where.sort == "oldest" else found, paging)


def _find(tx: Tx, asker: Staff, name: str) -> Hook:
    """Find a hook of the asker's tenant by its id or name."""
    hook = tx.hooks.get(name) if hooks.ID.fullmatch(name) else None
    if hook is None or hook.tenant != asker.tenant:
        hook = tx.hooks.named(asker.tenant, name) if HOOK_NAME.fullmatch(name) else None
    if hook is None:
        raise NotFound(message("unknown_hook", "There is no such hook."))
    return hook


def _new_secret(tx: Tx, hook: Hook, given: Secret | None) -> Secret:
    secret = hooks.given_secret(given) if given else hooks.format_secret(tx.random(32))
    PROVIDERS[hook.provider].check_secret(secret)
    return secret


def _summary(tx: Tx, hook: Hook) -> HookSummary:
    jobs = () if hook.revoked_at else tx.jobs.subscribers(hook.tenant, hook.name, JOBS_NAMED)
    latest = next(iter(tx.hook_deliveries.latest(hook.id, 1)), None)
    return HookSummary(hook, sorted(job.name for job in jobs), latest)


def _record(tx: Tx, actor: Staff, action: str, old: Hook | None, new: Hook) -> None:
    before = _facts(old) if old else None
    tx.audit.add(audit.event(actor, tx.now, action, new.name, before, _facts(new)))


def _facts(hook: Hook) -> audit.Facts:
    return {
        "id": hook.id,
        "provider": hook.provider,
        "status": hook.status,
        "generation": hook.generation,
        "overlapEndsAt": hook.overlap_ends_at,
    }
