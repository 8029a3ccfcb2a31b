"""Pausing and resuming.

Either one only stores the pause, so it takes effect at its commit however many executions wait,
and fits into the reserve of a full disk. Reviews then move the waiting executions.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Grant
from oncegate.domain.access.principals import Staff, covers
from oncegate.domain.errors import Invalid
from oncegate.domain.instants import stamp
from oncegate.domain.messages import message
from oncegate.domain.paging import MOST
from oncegate.domain.queue import pauses
from oncegate.domain.queue.pauses import Pause
from oncegate.domain.runs.later import Later
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, replace
from oncegate.ports.store import urgent, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.queue import pausing
from oncegate.usecases.runs import reviews


class Selection(Frozen):
    """Naming no job and no group selects the tenant."""

    jobs: Collection[str] = ()
    groups: Collection[str] = ()


class PauseSummary(Frozen):
    pause: Pause
    job_name: str | None
    running: int = 0
    """How many of the attempts that it covers still run."""


@urgent
@uses_reserve
def pause(
    tx: Tx, caller: Staff, selection: Selection, reason: str, end: Later | None = None
) -> list[PauseSummary]:
    """Begin a pause for each selected job and group. It replaces an earlier pause of the same."""
    caller = authorize(tx, caller, Action.PAUSE_JOBS)
    reason, ends_at = pauses.checked_reason(reason), pauses.checked_end(end, tx.now)
    tx.pools.lock(caller.tenant)
    tx.pauses.exclude_claims(caller.tenant)
    selected = _selected(tx, caller, selection, pruned_too=False)
    for group in filter(None, (group for _, group in selected)):
        # A misspelt group would pause nothing, and the maintenance would go ahead all the same.
        if not tx.jobs.groups(caller.tenant, 1, Grant(groups=frozenset({group}))):
            text = message("pause_group", "No job is in the group %(group)s.", group=repr(group))
            raise Invalid(text)
    earlier = {each.selection: each for each in pausing.in_force(tx, caller.tenant)}
    if len(earlier.keys() | selected) > pauses.MAX_IN_FORCE:
        raise Invalid(
            message(
                "too_many_pauses",
                "At most %(most)s pauses can be in force; pause a group instead.",
                most=pauses.MAX_IN_FORCE,
            )
        )
    begun = []
    for each in selected:
        if (old := earlier.get(each)) and (old.reason, old.ends_at) == (reason, ends_at):
            begun.append(old)
            continue
        if old:
            tx.pauses.save(old.end(tx.now))
        key = tx.random(16).hex()
        tx.pauses.add(
            new := Pause(key, caller.tenant, *each, reason, caller.actor, tx.now, ends_at)
        )
        _record(tx, caller, "pause.begin", old, new)
        begun.append(new)
    return _with_running(tx, caller, begun)


@urgent
@uses_reserve
def resume(tx: Tx, caller: Staff, selection: Selection) -> list[PauseSummary]:
    """End the pauses that were made with this selection, and return them. Others stay in force."""
    caller = authorize(tx, caller, Action.PAUSE_JOBS)
    tx.pools.lock(caller.tenant)
    selected, ended = _selected(tx, caller, selection, pruned_too=True), []
    for each in pausing.in_force(tx, caller.tenant):
        if each.selection in selected:
            tx.pauses.save(over := each.end(tx.now))
            _record(tx, caller, "pause.end", each, None)
            ended.append(_summary(tx, over))
    return ended


def review(tx: Tx, caller: Staff) -> None:
    """Review the first of the waiting executions now. A scheduler reviews the rest."""
    reviews.advance_next(tx, authorize(tx, caller, Action.PAUSE_JOBS).tenant)


def visible(tx: Tx, caller: Staff) -> list[PauseSummary]:
    """The pauses in force that cover a job within the caller's grant, oldest first."""
    caller = authorize(tx, caller, Action.READ_JOBS)
    present = pausing.in_force(tx, caller.tenant)
    return [_summary(tx, each) for each in present if _concerns(tx, caller, each)]


def progress(tx: Tx, caller: Staff) -> list[PauseSummary]:
    """`visible`, with how many attempts still run."""
    caller = authorize(tx, caller, Action.READ_JOBS)
    return _with_running(tx, caller, [each.pause for each in visible(tx, caller)])


def _selected(
    tx: Tx, caller: Staff, selection: Selection, *, pruned_too: bool
) -> list[tuple[int | None, str | None]]:
    jobs = (granted_jobs.find(tx, caller, name, pruned_too=pruned_too) for name in selection.jobs)
    groups = (label(name, "A group") for name in selection.groups)
    found = [*((job.id, None) for job in jobs), *((None, group) for group in groups)]
    return list(dict.fromkeys(found)) or [(None, None)]


def _concerns(tx: Tx, asker: Staff, pause: Pause) -> bool:
    if asker.grant is None:
        return True
    if pause.job_group is not None:
        return pause.job_group in tx.jobs.groups(asker.tenant, MOST, asker.grant)
    job = None if pause.job_id is None else tx.jobs.get(asker.tenant, pause.job_id)
    return job is None or covers(asker, job.name, job.rules.group)


def _summary(tx: Tx, pause: Pause) -> PauseSummary:
    job = None if pause.job_id is None else tx.jobs.get(pause.tenant, pause.job_id)
    return PauseSummary(pause, job.name if job else None)


def _with_running(tx: Tx, asker: Staff, present: Sequence[Pause]) -> list[PauseSummary]:
    running = Counter(
        pause.id
        for held in filter(None, map(tx.executions.get, tx.queue.leased() if present else ()))
        if held.tenant == asker.tenant and covers(asker, held.job_name, held.job_group)
        for pause in pausing.covering(tx, present, held)
    )
    return [replace(_summary(tx, each), running=running[each.id]) for each in present]


def _record(tx: Tx, caller: Staff, action: str, old: Pause | None, new: Pause | None) -> None:
    if pause := new or old:
        target = _summary(tx, pause).job_name or pause.job_group or pause.tenant
        event = audit.event(caller, tx.now, action, target, _facts(old), _facts(new), pause.job_id)
        tx.audit.add(event)


def _facts(pause: Pause | None) -> audit.Facts | None:
    if pause is None:
        return None
    covered = "job" if pause.job_id else "group" if pause.job_group else "tenant"
    until = pause.ends_at and stamp(pause.ends_at)
    return {"covers": covered, "reason": pause.reason, "until": until}
