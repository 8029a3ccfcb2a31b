"""Every route of this folder."""

from oncegate.entrypoints.http.admin import (
    access,
    approvals,
    audit,
    devices,
    evidence,
    executions,
    jobs,
    me,
    tokens,
    workers,
)

routes = [
    *me.routes,
    *jobs.routes,
    *executions.routes,
    *approvals.routes,
    *access.routes,
    *tokens.routes,
    *devices.routes,
    *evidence.routes,
    *workers.routes,
    *audit.routes,
]
