"""`gate.depends`: the guards as FastAPI dependencies."""

from collections.abc import AsyncIterator
from typing import Generic, TypeVar

from fastapi.openapi.models import APIKey, APIKeyIn, HTTPBearer
from fastapi.openapi.models import SecurityBase as Scheme
from fastapi.security.base import SecurityBase
from starlette.requests import Request
from starlette.responses import Response

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.host import guards
from oncegate.entrypoints.http.host.guards import Admit, Guards
from oncegate.entrypoints.http.host.idempotent import WRAPPED
from oncegate.entrypoints.views.principals import AdminPrincipal, DevicePrincipal, ServicePrincipal

P = TypeVar("P")

_TOKEN = HTTPBearer(description="A service token, which begins with `fja_`.")
_ADMIN = APIKey.model_validate(
    {
        "in": APIKeyIn.cookie,
        "name": cookies.SESSION,
        "description": "An admin's session. A write also needs `X-CSRF-Token`.",
    }
)
_DEVICE = HTTPBearer(description="A buyer's access token, or a device's secret with `X-Device-ID`.")


class Dependency(SecurityBase, Generic[P]):
    """FastAPI shows a dependency of this kind as a security scheme."""

    def __init__(self, of: Guards, admit: Admit, name: str, model: Scheme) -> None:
        self._guards, self._admit = of, admit
        self.scheme_name, self.model = name, model

    async def __call__(self, request: Request, response: Response) -> AsyncIterator[P]:
        admission = await self._guards.enter(self._admit, request, response)
        if name := getattr(request.scope.get("endpoint"), WRAPPED, None):
            raise Misconfigured(
                f"On {name}, @gate.idempotent() must be below the route's decorator."
            )
        with self._guards.inside(admission):
            yield request.state.principal


class Dependencies:
    """Asking twice gives the same object, so it can be a key of `app.dependency_overrides`."""

    def __init__(self, of: Guards) -> None:
        self._guards = of
        self._tokens: dict[tuple[frozenset[str], bool], Dependency[ServicePrincipal]] = {}
        self._admin = Dependency[AdminPrincipal](of, guards.admin, "OncegateAdmin", _ADMIN)
        self._device = Dependency[DevicePrincipal](of, guards.device, "OncegateDevice", _DEVICE)

    def token(self, *scopes: str, any_tenant: bool = False) -> Dependency[ServicePrincipal]:
        """A service token with all of *scopes*. With *any_tenant*, go by `principal.tenant`."""
        admit = self._guards.token(scopes, any_tenant)
        dependency = Dependency[ServicePrincipal](self._guards, admit, "OncegateToken", _TOKEN)
        return self._tokens.setdefault((frozenset(scopes), any_tenant), dependency)

    def admin(self) -> Dependency[AdminPrincipal]:
        """An admin's session and, on a write, its CSRF token."""
        return self._admin

    def device(self) -> Dependency[DevicePrincipal]:
        """A direct device, or a paired one with its buyer."""
        return self._device
