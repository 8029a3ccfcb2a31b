"""The rules for parameters that need stored data: choices from a result, and a job's URL."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from oncegate.domain.access.principals import ServicePrincipal, Staff, covers
from oncegate.domain.errors import Damaged, InvalidParams, PepperMissing
from oncegate.domain.jobs import urls
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import ChoicesFrom, Param, Scalar, Value
from oncegate.domain.jobs.targets import Http
from oncegate.domain.runs import choices, results
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs

T = TypeVar("T")


def refusal(tx: Tx, job: Job, values: Mapping[str, Value], *, sends: bool = True) -> str | None:
    """Return why the job cannot start with these resolved *values*, or None if it can.

    An execution that only starts others, such as a fan-out, *sends* no request itself.
    """
    try:
        for param in job.rules.params:
            if param.choices_from and param.name in values:
                source = _source(tx, job.tenant, param)
                found = _choices(tx, param, source, shared_only=False) if source else ()
                choices.require_among(param, found, values[param.name])
        if sends and job.rules.params:
            _check_url(tx, job, values)
    except InvalidParams as error:
        return error.detail
    return None


def with_choices(tx: Tx, asker: Staff | ServicePrincipal, job: Job) -> Job:
    """Return the job for display, with the present choices filled in.

    They are part of another job's result, so only an asker who could read that result gets them.
    """
    if not any(param.choices_from for param in job.rules.params):
        return job
    params = tuple(_as_seen_by(tx, asker, each) for each in job.rules.params)
    return replace(job, rules=replace(job.rules, params=params))


def source_of(source: ChoicesFrom, lookup: Callable[[str], T | None]) -> tuple[T, str] | None:
    """Return the job that lists the choices, and their path within its result."""
    found = ((lookup(name), path) for name, path in source.readings)
    return next(((job, path) for job, path in found if job is not None), None)


def _as_seen_by(tx: Tx, asker: Staff | ServicePrincipal, param: Param) -> Param:
    if (source := _source(tx, asker.tenant, param)) is None:
        return param
    job, _ = source
    if not isinstance(asker, ServicePrincipal) and covers(asker, job.name, job.rules.group):
        return replace(param, choices=_choices(tx, param, source, shared_only=False))
    shared = _choices(tx, param, source, shared_only=True)
    return replace(param, choices=shared, choices_from=None)


def _source(tx: Tx, tenant: str, param: Param) -> tuple[Job, str] | None:
    def lookup(name: str) -> Job | None:
        job = granted_jobs.lookup(tx, tenant, name)
        return job if job and job.name == name and not job.pruned else None

    return source_of(param.choices_from, lookup) if param.choices_from else None


def _choices(
    tx: Tx, param: Param, source: tuple[Job, str], *, shared_only: bool
) -> tuple[Scalar, ...]:
    job, path = source
    latest = tx.executions.latest_success(job.id)
    if latest is None or (shared_only and not (job.rules.share_output and latest.shares_output)):
        return ()
    return choices.listed(param, results.decode(latest.result), path)


def _check_url(tx: Tx, job: Job, values: Mapping[str, Value]) -> None:
    with suppress(Damaged, PepperMissing):  # The worker checks the URL again before it sends.
        if isinstance(target := tx.jobs.definition(job.revision).target, Http):
            urls.filled(target.url, [param.name for param in job.rules.params], values)
