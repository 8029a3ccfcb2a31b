"""Every route of this folder."""

from oncegate.entrypoints.http.device import claims, evidence

routes = [*claims.routes, *evidence.routes]
