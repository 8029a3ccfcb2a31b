"""Every route of this folder."""

from oncegate.entrypoints.http.service import evidence, executions, jobs, mcp, metrics, output

routes = [
    *jobs.routes,
    *executions.routes,
    *output.routes,
    *evidence.routes,
    *metrics.routes,
    *mcp.routes,
]
