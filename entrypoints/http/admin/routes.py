"""Every route of this folder."""

from oncegate.entrypoints.http.admin import audit, devices, evidence, executions, jobs, me, tokens

routes = [
    *me.routes,
    *jobs.routes,
    *executions.routes,
    *tokens.routes,
    *devices.routes,
    *evidence.routes,
    *audit.routes,
]
