"""Looking up jobs by name within a caller's grant, and building grants from job names."""

from collections.abc import Collection

from oncegate.domain.access.grants import Grant, OnlyNamed
from oncegate.domain.access.principals import Staff, covers
from oncegate.domain.errors import Invalid, JobNotFound
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Job, reference
from oncegate.domain.messages import message
from oncegate.domain.text import MAX_LABEL, nearest
from oncegate.ports.transaction import Tx

NEIGHBOURS = 250
"""A misspelt name is compared with only this many names on each side, because comparing is slow."""


def find(tx: Tx, asker: Staff, name: str | int, *, pruned_too: bool = False) -> Job:
    """Return the job, or raise `JobNotFound` with a suggestion.

    *asker* must be authorized already.
    """
    job = lookup(tx, asker.tenant, name)
    if job and covers(asker, job.name, job.rules.group) and (pruned_too or not job.pruned):
        return job
    wrong = str(name)[:MAX_LABEL]
    storable = wrong.replace("\0", "")  # PostgreSQL refuses a NUL in text.
    meant = nearest(wrong, tx.jobs.names_near(asker.tenant, asker.grant, storable, NEIGHBOURS))
    if meant is None:
        raise JobNotFound(message("unknown_job", "There is no job %(name)s.", name=repr(wrong)))
    raise JobNotFound(
        message(
            "misspelt_job",
            "There is no job %(name)s; did you mean %(nearest)s?",
            name=repr(wrong),
            nearest=repr(meant),
        )
    )


def lookup(tx: Tx, tenant: str, name: str | int) -> Job | None:
    """The job of an inline step is never found, not even by its id."""
    meant = reference(name)
    job = None if meant is None else tx.jobs.get(tenant, meant)
    return job if job and inline.workflow_of(job.name) is None else None


def grant(tx: Tx, asker: Staff, names: Collection[str], groups: Collection[str]) -> Grant:
    """Build a grant.

    An unknown job is refused, or a future job of that name would be granted too.
    """
    try:
        return Grant.of((find(tx, asker, name).name for name in names), groups)
    except JobNotFound as error:
        raise Invalid(error.detail) from None


def with_present_names(tx: Tx, tenant: str, configured: Grant) -> Grant:
    """Update a grant from the settings, which a rename cannot rewrite as it does a stored one.

    A name means the first job that had it, so a later job of that name needs its id in the grant.
    """

    def present(name: str) -> str:
        job = lookup(tx, tenant, next(iter(tx.job_names.former_holders(tenant, name)), name))
        return job.name if job else name

    return Grant(frozenset(map(present, configured.jobs)), configured.groups)


def narrowed_grant(tx: Tx, asker: Staff, name: str | int | None) -> Grant | None:
    """Return the grant that filters a list: only the job *name*, or else the asker's own."""
    if name is None:
        return asker.grant
    owner, separator, step = str(name).partition(inline.SEPARATOR)
    job = find(tx, asker, owner, pruned_too=True)
    meant = job.name + separator + step
    if separator and all(each.name != meant for each in tx.jobs.inline_steps(job)):
        meant = find(tx, asker, name).name  # This raises the usual error.
    return OnlyNamed.of([meant], [])
