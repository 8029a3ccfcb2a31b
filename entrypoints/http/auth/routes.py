"""Every route of this folder."""

from oncegate.entrypoints.http.auth import device_login, login, verify

routes = [*verify.routes, *login.routes, *device_login.routes]
