"""Every route of this folder."""

from oncegate.entrypoints.http.device import claims, evidence, workers

routes = [*claims.routes, *evidence.routes, *workers.routes]
