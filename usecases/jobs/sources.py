"""Remembering where each source was applied from, and merging sources into a folder's."""

from collections.abc import Sequence

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.sources import Source
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


def last_path(tx: Tx, caller: LocalPrincipal, name: str) -> str | None:
    authorize(tx, caller, Action.DEFINE_JOBS)
    last = _stored(tx, caller.tenant, name)
    return last.path if last else None


def plan(tx: Tx, caller: LocalPrincipal, name: str, file: JobFile, prune: bool) -> list[str]:
    """Refuse a path that is not this source's own. Return the other sources that it takes over."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    if (location := file.location) is None:
        return []
    if last := _stored(tx, caller.tenant, name):
        from_new_path = prune and last.path != location.path
        at_risk = tx.jobs.defined_by(caller.tenant, name) if from_new_path else ()
        location.require_own(last, prunes_jobs=not _claimed(file).issuperset(at_risk))
        on_purpose = location.named and not location.is_folder and not file.jobs
        if not on_purpose:
            _require_related(last, file, at_risk)
    others = (each for each in tx.sources.of(caller.tenant) if each.name != name)
    return [each.name for each in others if location.takes_over(each)]


def record(tx: Tx, caller: LocalPrincipal, name: str, file: JobFile, prune: bool) -> list[str]:
    """Store the source's path, and give it the jobs and pools of the sources that it takes over.

    Returns the names of those sources.
    """
    tx.pools.lock(caller.tenant)
    tenant, merged = caller.tenant, plan(tx, caller, name, file, prune)
    if file.location is None:
        return []
    last, path = _stored(tx, tenant, name), file.location.path
    if last and file.location.is_part_of(last) and not prune:
        path = last.path
    moved = last is None or last.mixed or last.path != path
    mixed = moved and not prune and not _claimed(file).issuperset(tx.jobs.defined_by(tenant, name))
    if (source := Source(tenant, name, path, mixed)) != last:
        tx.sources.save(source)
    if merged:
        tx.sources.merge(tenant, merged, name)
        before, after = {"sources": merged}, {"path": path}
        tx.audit.add(audit.event(caller, tx.now, "source.merge", name, before, after))
    return merged


def _stored(tx: Tx, tenant: str, name: str) -> Source | None:
    return next((each for each in tx.sources.of(tenant) if each.name == name), None)


def _claimed(file: JobFile) -> set[str]:
    return {name for job in file.jobs for name in (job.name, job.renamed_from) if name}


def _require_related(last: Source, file: JobFile, stored: Sequence[str]) -> None:
    if stored and _claimed(file).isdisjoint(stored):
        raise Conflict(
            f"This would prune every job of the source {last.name!r}, which was last applied from "
            f"another path, {last.path}. Check the path. To remove them all, apply a file with an "
            f"empty [jobs], with --source {last.name} and --prune."
        )
