"""The usage guide: commands to paste, for any token or for one that was just made."""

import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from starlette.responses import Response

from oncegate.domain.access import Scope
from oncegate.domain.authorization import Action
from oncegate.domain.jobs import Job
from oncegate.domain.params import Param, ParamType, Value
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.tokens import Terms
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import OFFERED, show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.service.jobs import JOBS
from oncegate.usecases import jobs

_SAMPLES: dict[ParamType, Value] = {
    ParamType.STRING: "text",
    ParamType.INTEGER: 1,
    ParamType.NUMBER: 1.5,
    ParamType.BOOLEAN: True,
    ParamType.DATE: "2027-01-31",
    ParamType.LIST: ["text"],
}

routes = Routes()


@dataclass(frozen=True, slots=True)
class Trigger:
    job: str
    path: str
    body: str

    @classmethod
    def of(cls, name: str, params: Sequence[Param] = ()) -> Self:
        needed = {param.name: _sample(param) for param in params if param.required}
        body = json.dumps({"params": needed}, ensure_ascii=False)
        return cls(name, f"{JOBS}/{quote(name)}/executions", body)


@dataclass(frozen=True, slots=True)
class Guide:
    address: str
    scopes: Collection[str]
    triggers: Sequence[Trigger]
    key: str
    """Written into the command, not made by it, so that pasting it twice is a retry."""


@routes.get("/tasks/guide", page(Action.READ_JOBS))
async def show_guide(context: RequestContext, caller: AdminPrincipal) -> Response:
    return show(context, caller, "guide.html", guide=await compose(context, caller))


async def compose(
    context: RequestContext, caller: AdminPrincipal, terms: Terms | None = None
) -> Guide:
    """The whole guide, or the part of it that *terms* allow."""
    runtime, scheme = context.runtime, "https" if context.secure else "http"
    within = terms.grant if terms else None
    offered = await runtime.store.read_async(jobs.first, caller, OFFERED, within)
    ordered = sorted(offered.records, key=_obstacles)
    return Guide(
        runtime.settings.public_url or f"{scheme}://{context.request.url.netloc}{context.root}",
        terms.scopes if terms else list(Scope),
        [Trigger.of(job.name, job.rules.params) for job in ordered] or [Trigger.of("JOB")],
        f"try-{secrets.token_hex(8)}",
    )


def _obstacles(job: Job) -> tuple[bool, bool]:
    """The job that is shown first should start with no editing."""
    return not job.enabled, any(param.required for param in job.rules.params)


def _sample(param: Param) -> Value:
    if param.choices:
        return [str(param.choices[0])] if param.type is ParamType.LIST else param.choices[0]
    bounds = (bound for bound in (param.min, param.max) if bound is not None)
    return next(bounds, _SAMPLES[param.type])
