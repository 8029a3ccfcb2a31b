"""Every route of this folder."""

from oncegate.entrypoints.http.service import executions, jobs, mcp, metrics

routes = [*jobs.routes, *executions.routes, *metrics.routes, *mcp.routes]
