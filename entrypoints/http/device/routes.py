"""Every route of this folder."""

from oncegate.entrypoints.http.device import claims, evidence, worker_files, workers

routes = [*claims.routes, *evidence.routes, *workers.routes, *worker_files.routes]
