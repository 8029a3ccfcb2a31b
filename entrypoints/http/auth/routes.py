"""Every route of this folder."""

from oncegate.entrypoints.http.auth import device_login, exchange, login, sso, verify

routes = [*verify.routes, *login.routes, *device_login.routes, *exchange.routes, *sso.routes]
