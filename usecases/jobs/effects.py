"""What a planned change does beyond its own job: to workflows, waiting runs and rights to start."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

from oncegate.domain.errors import Conflict, Damaged, Invalid
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.changes import Change, Effects
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.values import replace
from oncegate.domain.workflows import nesting
from oncegate.ports.transaction import Tx
from oncegate.usecases.jobs import start_rights

MOST_NAMED = 50


def require_unused(
    tx: Tx, tenant: str, wanted: Sequence[Definition], changes: Sequence[Change]
) -> None:
    """Refuse to prune or rename a job while a workflow that stays has a step with its name."""
    applied = {each.name: each for each in wanted}
    gone = {each.name: "pruned" for each in changes if each.action == "pruned"}
    gone |= {each.renamed_from: "renamed" for each in changes if each.renamed_from}
    for name in sorted({*tx.workflows.defined(tenant), *applied}) if gone else ():
        job = None if name in applied or name in gone else tx.jobs.get(tenant, name)
        workflow = applied.get(name) or _definition(tx, job)
        for step in nesting.steps_of(workflow).values() if workflow else ():
            # A workflow of this apply may mean the new job that takes a renamed job's name.
            if step.job in gone and (job or step.job not in applied):
                where = f" of {job.source}" if job else ""
                takeover = any(each.renamed_from == each.name == step.job for each in changes)
                if not takeover:
                    raise Conflict(
                        f"The job {step.job!r} cannot be {gone[step.job]} while the workflow "
                        f"{name!r}{where} uses it; change that workflow first."
                    )


def added_to(
    tx: Tx, tenant: str, wanted: Sequence[Definition], changes: Sequence[Change]
) -> list[Change]:
    """Return the jobs' *changes*, each with its `effects`."""
    applied = {each.name: each for each in wanted}
    renamed = {each.renamed_from: each.name for each in changes if each.renamed_from}
    holders = cache(lambda: _Holders(tx, tenant))

    @cache
    def stored(name: str) -> Definition | None:
        return _definition(tx, tx.jobs.get(tenant, name))

    def planned(name: str) -> Definition | None:
        return applied.get(name) or stored(name)

    def effects(change: Change) -> Effects:
        old = tx.jobs.get(tenant, change.job_id) if change.job_id else None
        granted_as = old.name if old else None
        before = holders().rights(_definition(tx, old), granted_as, stored, renamed)
        after = holders().rights(applied.get(change.name), granted_as, planned, {})
        gone = (old, *tx.jobs.inline_steps(old)) if old and change.action == "pruned" else ()
        cancels = sum(tx.waiting_runs.count(each.id) for each in gone)
        return Effects(cancels, _listed(after - before), _listed(before - after))

    return [
        each if each.action == "unchanged" else replace(each, effects=effects(each))
        for each in changes
    ]


class _Holders:
    """Who is granted each job and group. Those who may start every job never gain or lose one."""

    def __init__(self, tx: Tx, tenant: str) -> None:
        self._by_job: dict[str | None, set[str]] = defaultdict(set)
        self._by_group: dict[str, set[str]] = defaultdict(set)
        for holder, grant in start_rights.grants(tx, tenant):
            for job in grant.jobs:
                self._by_job[job].add(holder)
            for group in grant.groups:
                self._by_group[group].add(holder)

    def rights(
        self,
        job: Definition | None,
        granted_as: str | None,
        lookup: nesting.Lookup,
        renamed: Mapping[str, str],
    ) -> set[str]:
        """Name each holder who can start *job*, and each job that its steps let them start."""
        if job is None:
            return set()
        direct = self._by_job[granted_as] | self._by_group[job.rules.group]
        direct |= {f"hook {each.hook}" for each in job.rules.on}
        steps = set[str]()
        with suppress(Invalid):  # A stored workflow may have become part of a cycle.
            used = nesting.jobs_used(job, lookup)
            steps = {renamed.get(each, each) for each in used if not inline.workflow_of(each)}
        return direct | {
            f"{holder}, to run {step} as a step" for holder in direct for step in steps
        }


def _definition(tx: Tx, job: Job | None) -> Definition | None:
    with suppress(Damaged):
        if job and not job.pruned:
            return tx.jobs.definition(job.revision)
    return None


def _listed(rights: set[str]) -> tuple[str, ...]:
    rest = len(rights) - MOST_NAMED
    return *sorted(rights)[:MOST_NAMED], *([f"and {rest:,} more"] if rest > 0 else [])
