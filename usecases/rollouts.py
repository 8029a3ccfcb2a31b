"""Applying a job file of any size: all of it or none of it, without holding up other writes.

A small change is one transaction. A large one is checked as a whole in a read, recorded in one
commit, and then stored in batches. If its process dies, a worker or the next apply finishes it.
"""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from oncegate.domain.errors import Conflict, Invalid, OncegateError
from oncegate.domain.jobs import Definition
from oncegate.domain.policy import Policy
from oncegate.domain.principals import LocalPrincipal
from oncegate.domain.rollouts import Rollout, RolloutContent
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases import definitions
from oncegate.usecases.definitions import Change

BATCH = 100
ABANDONED_AFTER = timedelta(minutes=1)


def apply(
    store: Store,
    caller: LocalPrincipal,
    calendar: Calendar,
    policy: Policy,
    source: str,
    wanted: Sequence[Definition],
    *,
    prune: bool = False,
    dry_run: bool = False,
) -> list[Change]:
    if policy.brokered:
        for definition in wanted:
            definition.require_brokerable()
    arguments = caller, calendar, source, wanted, prune
    if dry_run:
        return store.read(definitions.plan, *arguments)
    for earlier in store.read(_under_way):
        if (earlier.tenant, earlier.source) == (caller.tenant, source):
            resume(store, calendar, earlier)
    changes = store.read(definitions.plan, *arguments)
    if len(changes) <= BATCH:
        return store.write(definitions.apply, *arguments)

    changed = {change.name for change in changes if change.action != "unchanged"}
    content = RolloutContent(
        changed=tuple(each for each in wanted if each.name in changed),
        pruned=tuple(change.name for change in changes if change.action == "pruned"),
    )
    if changed:
        rollout, sealed = store.read(_prepare, caller, source, content)
        store.write(_record, rollout, sealed)
        if refusals := _carry_out(store, calendar, rollout, content):
            raise Conflict(f"The rest of the file was applied, but not this: {refusals[0]}")
    return changes


def abandoned(tx: Tx) -> Sequence[Rollout]:
    """Two processes may carry out one rollout together, so a slow one can count as abandoned."""
    return [each for each in _under_way(tx) if abs(tx.now - each.started_at) >= ABANDONED_AFTER]


def resume(store: Store, calendar: Calendar, rollout: Rollout) -> Sequence[OncegateError]:
    """Finish a rollout. Returns the refusals of the definitions that no longer fit."""
    content = store.read(lambda tx: tx.rollouts.content(rollout.id))
    return _carry_out(store, calendar, rollout, content) if content else []


def _under_way(tx: Tx) -> Sequence[Rollout]:
    return tx.rollouts.all()


def _prepare(
    tx: Tx, caller: LocalPrincipal, source: str, content: RolloutContent
) -> tuple[Rollout, tuple[str, bytes]]:
    rollout = Rollout(secrets.token_hex(16), caller.tenant, source, caller.actor, tx.now)
    return rollout, tx.rollouts.seal(rollout, content)


def _record(tx: Tx, rollout: Rollout, sealed: tuple[str, bytes]) -> None:
    if any(
        (each.tenant, each.source) == (rollout.tenant, rollout.source) for each in _under_way(tx)
    ):
        raise Conflict(f"{rollout.source} is being applied by another process; try again.")
    tx.rollouts.add(rollout, sealed)


def _carry_out(
    store: Store, calendar: Calendar, rollout: Rollout, content: RolloutContent
) -> list[OncegateError]:
    steps: list[Definition | str] = [*content.changed, *content.pruned]
    refusals = []
    for first in range(0, len(steps), BATCH):
        refusals += store.write(_store_batch, calendar, rollout, steps[first : first + BATCH])
    store.write(lambda tx: tx.rollouts.remove(rollout.id))
    return refusals


def _store_batch(
    tx: Tx, calendar: Calendar, rollout: Rollout, steps: Sequence[Definition | str]
) -> list[OncegateError]:
    """Store definitions, and prune names. Doing it twice changes nothing."""
    if not tx.rollouts.lock(rollout.id):
        return []  # Another process has finished it, and a later file may have been applied since.
    caller, refusals = LocalPrincipal(rollout.tenant, rollout.actor), list[OncegateError]()
    for step in steps:
        try:
            if isinstance(step, str):
                definitions.prune_job(tx, caller, rollout.source, step)
            else:
                definitions.apply(tx, caller, calendar, rollout.source, [step], prune=False)
        except (Conflict, Invalid) as error:  # Its name was taken, or its time passed, meanwhile.
            refusals.append(error)
    return refusals
