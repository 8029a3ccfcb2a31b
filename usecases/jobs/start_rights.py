"""Everything that can start a job, apart from the commands and the library, which always can."""

from collections.abc import Callable, Iterator

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Grant, Scope
from oncegate.domain.access.principals import Staff
from oncegate.domain.access.tokens import TokenStatus
from oncegate.domain.instants import stamp
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.messages import message
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.people.users import User
from oncegate.domain.runs.causes import Cause
from oncegate.domain.values import Frozen, replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import credentials, granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.access.credentials import Credential
from oncegate.usecases.workflows import plans


class StartRight(Frozen):
    kind: str
    name: str
    through: str
    """The grant or rule that lets the starter start the job, such as "group billing"."""
    id: str | None = None
    """The starter's id, for the kinds whose names are not unique."""


def of_job(tx: Tx, caller: Staff, name: str | int) -> list[StartRight]:
    """List everything that can start the job. A disabled job is treated as enabled."""
    caller = authorize(tx, caller, Action.READ_ACCESS)
    job = granted_jobs.find(tx, caller, name)
    return [right for find in FINDERS for right in find(tx, job)]


def through(grant: Grant | None, job: Job) -> str | None:
    """The part of *grant* that covers the job, if any does."""
    if grant is None:
        return message("through_all", "all jobs")
    if job.name in grant.jobs:
        return message("through_job", "job %(name)s", name=job.name)
    if job.rules.group in grant.groups:
        return message("through_group", "group %(name)s", name=job.rules.group)
    return None


def grants(tx: Tx, tenant: str) -> Iterator[tuple[str, Grant]]:
    """Name each credential and person who may start some jobs but not all, with their grant."""
    for kind, each in _starting_credentials(tx, tenant):
        yield f"{kind.value} {each.account}", each.terms.grant
    for user in _starting_people(tx, tenant):
        if user.grant is not None:
            yield f"person {user.name}", user.grant


def _starting_credentials(tx: Tx, tenant: str) -> Iterator[tuple[Cause, Credential]]:
    active = filters.Tokens(status=TokenStatus.ACTIVE)
    tokens = tx.tokens.page(tenant, active, EVERYTHING).records
    held = {Cause.TOKEN: [Credential(each.key_id, each.account, each.terms) for each in tokens]}
    held |= {kind.cause: list(kind.in_force(tx, tenant)) for kind in credentials.KINDS}
    for kind, of_kind in held.items():
        yield from ((kind, each) for each in of_kind if Scope.JOBS_TRIGGER in each.terms.scopes)


def _starting_people(tx: Tx, tenant: str) -> Iterator[User]:
    users = tx.users.page(tenant, EVERYTHING).records
    return (user for user in users if user.enabled and user.role in Action.START_JOBS.value.roles)


def _services(tx: Tx, job: Job) -> Iterator[StartRight]:
    for kind, each in _starting_credentials(tx, job.tenant):
        if part := through(each.terms.grant, job):
            yield StartRight(kind.value, each.account, part, each.id)


def _people(tx: Tx, job: Job) -> Iterator[StartRight]:
    for user in _starting_people(tx, job.tenant):
        if part := through(user.grant, job):
            how = message("through_role", "%(role)s, %(part)s", role=user.role, part=part)
            yield StartRight("person", user.name, how)


def _hooks(tx: Tx, job: Job) -> Iterator[StartRight]:
    for name in sorted({each.hook for each in job.rules.on}):
        if (hook := tx.hooks.named(job.tenant, name)) and not hook.revoked_at:
            how = message("through_hook", "subscription to %(kind)s events", kind=hook.provider)
            yield StartRight("hook", name, how, hook.id)


def _schedules(tx: Tx, job: Job) -> Iterator[StartRight]:
    rules = job.rules
    for schedule in rules.all_schedules:
        how = message("through_schedule", "schedule in %(zone)s", zone=rules.timezone)
        yield StartRight("schedule", schedule, how)
    if rules.at is not None and rules.at > tx.now:
        yield StartRight("schedule", stamp(rules.at), message("through_at", "at"))


def _workflows(tx: Tx, job: Job) -> Iterator[StartRight]:
    """Yield the workflows that run *job*, and whoever can start it only through them."""
    others = [find for find in FINDERS if find is not _workflows]
    direct = {(each.kind, each.name, each.id) for find in others for each in find(tx, job)}
    for workflow in plans.workflows_that_run(tx, job):
        yield StartRight("workflow", workflow.name, message("through_step", "a step"))
        for each in (each for find in others for each in find(tx, workflow)):
            if (each.kind, each.name, each.id) not in direct:
                how = message(
                    "through_workflow",
                    "workflow %(name)s: %(part)s",
                    name=workflow.name,
                    part=each.through,
                )
                yield replace(each, through=how)


FINDERS: list[Callable[[Tx, Job], Iterator[StartRight]]] = [
    _services,
    _people,
    _hooks,
    _schedules,
    _workflows,
]


def revoked_hooks(tx: Tx, caller: Staff, name: str) -> set[str]:
    """The names of the job's subscribed hooks that are revoked, and so no longer start it."""
    caller = authorize(tx, caller, Action.READ_DEFINITIONS)
    job = granted_jobs.find(tx, caller, name, pruned_too=True)
    hooks = (tx.hooks.named(job.tenant, each.hook) for each in job.rules.on)
    return {hook.name for hook in hooks if hook and hook.revoked_at}
