"""Every route of this folder."""

from oncegate.entrypoints.http.admin import (
    access,
    approvals,
    audit,
    devices,
    evidence,
    executions,
    hooks,
    jobs,
    me,
    overview,
    second_factor,
    sessions,
    tokens,
    trusts,
    workers,
)

routes = [
    *me.routes,
    *second_factor.routes,
    *sessions.routes,
    *overview.routes,
    *jobs.routes,
    *executions.routes,
    *approvals.routes,
    *access.routes,
    *tokens.routes,
    *trusts.routes,
    *devices.routes,
    *hooks.routes,
    *evidence.routes,
    *workers.routes,
    *audit.routes,
]
