"""Every route of this folder."""

from oncegate.entrypoints.http.service import executions, jobs, metrics

routes = [*jobs.routes, *executions.routes, *metrics.routes]
