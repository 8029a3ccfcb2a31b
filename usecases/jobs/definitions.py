"""Storing job definitions, in one transaction."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import asdict

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Damaged, Invalid
from oncegate.domain.jobs import differences
from oncegate.domain.jobs.changes import NO_EFFECTS, Change, Effects
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.jobs.sources import retired_name
from oncegate.domain.values import replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import inline_steps, jobs
from oncegate.usecases.runs import reviews


def plan(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    definitions: Sequence[Definition],
    prune: bool,
    merged: Collection[str] = (),
) -> list[Change]:
    """Return the changes that `apply` would make, or raise the error that it would raise.

    The jobs of the sources *merged* count as this source's.
    """
    authorize(tx, caller, Action.DEFINE_JOBS)
    tenant, own = caller.tenant, {source, *merged}
    leaving = set(tx.jobs.defined_by(tenant, *own) if prune else ())
    leaving -= {each.name for each in definitions}
    stored = _stored_jobs(tx, tenant, own, definitions, leaving)
    changes = [_change(tx, calendar, source, own, stored[each.name], each) for each in definitions]
    leaving -= {each.renamed_from for each in changes}
    pruned = filter(None, (tx.jobs.get(tenant, name) for name in sorted(leaving)))
    return changes + [Change(job.name, "pruned", job_id=job.id) for job in pruned]


def apply(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    definitions: Sequence[Definition],
    prune: bool,
    effects: Mapping[str, Effects] | None = None,
) -> list[Change]:
    """Store the definitions. A refusal is raised before anything is written.

    *effects* are those of the plan, by job name, and go into the audit events.
    """
    tenant, named = caller.tenant, {definition.name: definition for definition in definitions}
    names = {*named, *(each.renamed_from for each in definitions if each.renamed_from)}
    names.update(tx.jobs.defined_by(tenant, source) if prune else ())
    stored = list(filter(None, (tx.jobs.get(tenant, name) for name in names)))
    stored += [step for job in stored for step in tx.jobs.inline_steps(job)]
    # A job that another transaction creates after this point is not locked. Inserting it then fails
    # on its unique name, and the store runs this transaction again.
    held = [tx.jobs.lock(job_id) for job_id in sorted(job.id for job in stored)]
    changes = [
        replace(each, effects=effects[each.name]) if effects and each.name in effects else each
        for each in plan(tx, caller, calendar, source, definitions, prune)
    ]
    _rename(tx, tenant, held, changes)
    for change in changes:
        if change.action == "pruned":
            prune_job(tx, caller, source, change.name, change.effects)
        elif change.action != "unchanged":
            old = tx.jobs.lock(change.job_id) if change.job_id else None
            _define(tx, caller, calendar, source, old, named[change.name], change)
    return changes


def prune_job(
    tx: Tx, caller: LocalPrincipal, source: str, name: str, effects: Effects = NO_EFFECTS
) -> None:
    """Remove the job, if *source* still defines it."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    seen = tx.jobs.get(caller.tenant, name)
    old = seen and tx.jobs.lock(seen.id)
    if old and old.source == source and not old.pruned:
        tx.jobs.save(replace(old, pruned=True, next_fire_at=None))
        tx.waiting_runs.request_review(old.id)
        inline_steps.prune(tx, old)
        jobs.record(tx, caller, "job.prune", old, _facts(old), _effect_facts(effects) or None)


def _stored_jobs(
    tx: Tx, tenant: str, own: set[str], definitions: Sequence[Definition], leaving: set[str]
) -> dict[str, Job | None]:
    """Find the stored job that each definition continues. A new job has None."""
    namesakes = {each.name: tx.jobs.get(tenant, each.name) for each in definitions}
    found = {
        each.name: _renamed(tx, tenant, own, each, namesakes[each.name])
        for each in definitions
        if each.renamed_from
    }
    taken = {job.id for job in found.values() if job}
    for name, job in namesakes.items():
        if found.get(name):
            continue
        if job and job.id not in taken and not job.pruned and job.source not in own:
            raise Conflict(
                f"The job {name!r} is defined by {job.source}; prune it there first, or take it "
                f'over with renamed_from = "{name}".'
            )
        if job is None and leaving and (holders := tx.job_names.former_holders(tenant, name)):
            # Applying an older commit undoes a rename, although it has no `renamed_from`.
            job = tx.jobs.get(tenant, holders[-1])
            job = job if job and job.name in leaving else None
        found[name] = job if job and job.source in own and job.id not in taken else None
        taken.update([job.id] if job else ())
    return found


def _renamed(
    tx: Tx, tenant: str, own: set[str], new: Definition, namesake: Job | None
) -> Job | None:
    """The job that `renamed_from` names, unless there is none or the rename has been applied."""
    old = tx.jobs.get(tenant, new.renamed_from or new.name)
    if old is None or namesake is None or old.id == namesake.id:
        return old
    if namesake.source in own and old.name in tx.job_names.former(namesake.id):
        return None
    # If both exist, each has its own history and grants, and the plan shows the two apart.
    return old if namesake.pruned else None


def _change(
    tx: Tx, calendar: Calendar, source: str, own: set[str], job: Job | None, new: Definition
) -> Change:
    rules = new.rules
    # Refuse a schedule that never fires only if it is new, so a past one-off job may stay in its
    # file.
    retimed = job is None or job.pruned or job.rules.timing != rules.timing
    if retimed and (rules.schedules or rules.at) and not jobs.next_slot(rules, calendar, tx.now):
        key = "schedule" if rules.schedule else "at"
        raise Invalid(f"Job {new.name!r}, key {key!r}: it has no future run time.")
    if job is None:
        return Change(new.name, "created")
    renamed, moved = job.name != new.name, job.source not in own
    if renamed and _functions_wait(tx, job):
        raise Conflict(
            f"The job {job.name!r} cannot be renamed while its executions wait, because they need "
            "a function of that name; let them run, or cancel them."
        )
    change = Change(new.name, "created", job_id=job.id)
    change = replace(change, renamed_from=job.name if renamed or moved else None)
    if job.pruned:
        return change
    found = differences.of_source(job.source, source) if moved else ()
    try:
        old = tx.jobs.definition(job.revision)
        keys = new.changes_from(old)
        found += differences.between(old, new) if keys or renamed else ()
    except Damaged:
        keys = ("target",)  # Treat it as changed, so that applying the job again repairs it.
    change = replace(change, keys=keys, differences=found)
    if renamed:
        return replace(change, action="renamed")
    return replace(change, action="updated" if keys or moved else "unchanged")


def _functions_wait(tx: Tx, job: Job) -> bool:
    return any(
        each.placement.runner is RunnerKind.FUNCTION and tx.waiting_runs.count(each.id)
        for each in (job, *tx.jobs.inline_steps(job))
    )


def _rename(tx: Tx, tenant: str, held: Sequence[Job], changes: Sequence[Change]) -> None:
    """Give each job its planned name, and make the grants that name it follow.

    A pruned job whose name goes to another job is renamed too, so that its grants stay with it.
    """
    holders = {job.name: job for job in held}
    moving = {each.job_id: each for each in changes if each.renamed_from not in (None, each.name)}
    retired = [
        (job, retired_name(job.name, job.id))
        for each in changes
        if (job := holders.get(each.name)) and job.id != each.job_id and job.id not in moving
    ]
    renames = retired + [
        (tx.jobs.lock(job_id), each.name) for job_id, each in moving.items() if job_id
    ]
    for job, name in renames:
        tx.job_names.rename(job, name)
        inline_steps.rename(tx, job, name)
    if renames:
        tx.job_names.rename_in_grants(tenant, {job.name: name for job, name in renames})


def _define(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    old: Job | None,
    new: Definition,
    change: Change,
) -> None:
    job = Job.defined(caller.tenant, source, new, tx.random(8))
    new = replace(new, renamed_from=None)  # It directs this apply, and is no part of the job.
    if old is None:
        job = tx.jobs.add(jobs.rescheduled(tx, job, calendar), new)
    else:
        job = replace(job, id=old.id, enabled=old.enabled, last_fired_at=old.last_fired_at)
        if old.pruned or old.rules.timing != job.rules.timing:
            job = jobs.rescheduled(tx, job, calendar)
        else:
            job = replace(job, next_fire_at=old.next_fire_at, cursor_moved_at=old.cursor_moved_at)
        tx.jobs.save(job, new)
        reviews.request_after_edit(tx, old, job.rules)
    inline_steps.define(tx, job, new)
    after = {**_facts(job), **_effect_facts(change.effects)}
    if old is None or old.pruned:
        jobs.record(tx, caller, "job.create", job, None, after)
    else:
        before = {**_facts(old), "revision": old.revision}
        after |= {"changed": change.keys, "revision": job.revision}
        jobs.record(tx, caller, "job.update", job, before, after)


def _effect_facts(effects: Effects) -> audit.Facts:
    return {key: value for key, value in asdict(effects).items() if value}


def _facts(job: Job) -> audit.Facts:
    schedule = (
        job.rules.all_schedules if isinstance(job.rules.schedule, tuple) else job.rules.schedule
    )
    return {"source": job.source, "group": job.rules.group, "schedule": schedule}
