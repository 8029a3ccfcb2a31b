"""The admin API: one module for each noun."""

from oncegate.entrypoints.http.admin import audit, devices, executions, jobs, me, tokens

routes = [
    *me.routes,
    *jobs.routes,
    *executions.routes,
    *tokens.routes,
    *devices.routes,
    *audit.routes,
]
