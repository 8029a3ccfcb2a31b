"""The usage guide: commands to paste, for any token or for one that was just made."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Grant, Scope
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import JobNotFound
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import Param, ParamType, Value
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import OFFERED, show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import Token
from oncegate.usecases.jobs import jobs

_SAMPLES: dict[ParamType, Value] = {
    ParamType.STRING: "text",
    ParamType.INTEGER: 1,
    ParamType.NUMBER: 1.5,
    ParamType.BOOLEAN: True,
    ParamType.DATE: "2027-01-31",
    ParamType.LIST: ["text"],
}

routes = Routes()


class GuideQuery(Query):
    job: str = ""


@dataclass(frozen=True, slots=True)
class Trigger:
    job: str
    """Empty if there is no job to offer."""
    samples: Mapping[str, Value]
    """A made-up value for each required parameter."""

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job.name, {p.name: _sample(p) for p in job.rules.params if p.required})


@dataclass(frozen=True, slots=True)
class Guide:
    address: str
    scopes: Collection[str]
    triggers: Sequence[Trigger]
    more_jobs: bool
    key: str
    """The idempotency key in the sample command. It is fixed, so pasting twice is a retry."""


@routes.get("/tasks/guide", page(Action.READ_JOBS))
async def show_guide(context: RequestContext, caller: AdminPrincipal) -> Response:
    sought, chosen, error = context.query(GuideQuery).job.strip(), None, None
    if sought:
        try:
            chosen = (await context.runtime.store.read_async(jobs.show, caller, sought))[0].job
        except JobNotFound as mistake:
            error = mistake
    guide = await compose(context, caller, chosen=chosen)
    return show(context, caller, "guide.html", error, guide=guide, sought=sought)


async def compose(
    context: RequestContext,
    caller: AdminPrincipal,
    token: Token | None = None,
    chosen: Job | None = None,
) -> Guide:
    """The whole guide, or the part of it that *token* allows. It begins with the job *chosen*."""
    scheme = "https" if context.secure else "http"
    within = Grant.of(token.jobs, token.groups) if token else None
    found = await context.runtime.store.read_async(jobs.first, caller, OFFERED + 1, within)
    offered = sorted(found.records[:OFFERED], key=_obstacles)
    if chosen:
        offered = [chosen, *(job for job in offered if job.id != chosen.id)]
    return Guide(
        context.public_url or f"{scheme}://{context.request.url.netloc}{context.root}",
        token.scopes if token else list(Scope),
        [Trigger.of(job) for job in offered] or [Trigger("", {})],
        len(found.records) > OFFERED,
        f"try-{secrets.token_hex(8)}",
    )


def _obstacles(job: Job) -> tuple[bool, bool]:
    """Sort first the jobs whose sample command works without editing."""
    return not job.enabled, any(param.required for param in job.rules.params)


def _sample(param: Param) -> Value:
    if param.choices:
        return [str(param.choices[0])] if param.type is ParamType.LIST else param.choices[0]
    bounds = (bound for bound in (param.min, param.max) if bound is not None)
    return next(bounds, _SAMPLES[param.type])
