"""The decorators that a `Gate` offers for a host's own routes. They load Starlette on first use."""

from collections.abc import Callable, Collection, Coroutine
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, overload

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.library.operations import Blocking, Part

if TYPE_CHECKING:
    from oncegate.entrypoints.http.host.depends import Dependencies
    from oncegate.entrypoints.http.host.guards import Guards
    from oncegate.entrypoints.http.host.idempotent import Idempotency

P = ParamSpec("P")
Handler = Callable[P, object]
Guarded = Callable[P, Coroutine[Any, Any, Any]]


class Decorator(Protocol):
    def __call__(self, handler: Handler[P], /) -> Guarded[P]: ...


class Guarding(Part[Blocking]):
    """By default a guard admits only the gate's tenant. It sets `request.state.principal`."""

    @overload
    def require_token(self, handler: Handler[P], /) -> Guarded[P]: ...
    @overload
    def require_token(self, /, *scopes: str, any_tenant: bool = False) -> Decorator: ...
    def require_token(self, /, *scopes: Any, any_tenant: bool = False) -> Any:
        """Admit a service token that has all of *scopes*, within its `host_limit`.

        With *any_tenant* it may be any tenant's, and the handler must go by `principal.tenant`.
        """
        if len(scopes) == 1 and callable(scopes[0]):
            return self.require_token(any_tenant=any_tenant)(scopes[0])
        return partial(self._guards.protect, self._guards.token(scopes, any_tenant))

    @overload
    def require_admin(self, handler: Handler[P], /) -> Guarded[P]: ...
    @overload
    def require_admin(self, /) -> Decorator: ...
    def require_admin(self, handler: Any = None, /) -> Any:
        """Admit an admin who is signed in. A write also needs the CSRF token."""
        from oncegate.entrypoints.http.host.guards import admin

        return _either(partial(self._guards.protect, admin), handler)

    @overload
    def require_device(self, handler: Handler[P], /) -> Guarded[P]: ...
    @overload
    def require_device(self, /) -> Decorator: ...
    def require_device(self, handler: Any = None, /) -> Any:
        """Admit a direct device, or a paired one with its buyer."""
        from oncegate.entrypoints.http.host.guards import device

        return _either(partial(self._guards.protect, device), handler)

    @overload
    def idempotent(self, handler: Handler[P], /) -> Guarded[P]: ...
    @overload
    def idempotent(
        self, /, *, rerun_unknown: bool = False, forget: Collection[int] = ()
    ) -> Decorator: ...
    def idempotent(
        self, handler: Any = None, /, *, rerun_unknown: bool = False, forget: Collection[int] = ()
    ) -> Any:
        """Run the handler once for each `Idempotency-Key`, and replay its answer. Below a guard.

        A run that raised or crashed is not repeated, unless *rerun_unknown* says that is safe.
        An answer with a status in *forget* is not kept, and leaves its key free.
        """
        from oncegate.entrypoints.http.host.idempotent import Repeats

        repeats = Repeats.of(rerun_unknown, forget)
        return _either(partial(self._idempotency.protect, repeats), handler)

    @cached_property
    def depends(self) -> "Dependencies":
        """The guards for FastAPI, as in `Depends(gate.depends.token("orders:write"))`."""
        if find_spec("fastapi") is None:
            raise Misconfigured("gate.depends needs FastAPI, which is not installed.")
        from oncegate.entrypoints.http.host.depends import Dependencies

        return Dependencies(self._guards)

    @cached_property
    def _guards(self) -> "Guards":
        from oncegate.entrypoints.http.host.guards import Guards

        return Guards(lambda: self._runtime)

    @cached_property
    def _idempotency(self) -> "Idempotency":
        from oncegate.entrypoints.http.host.idempotent import Idempotency

        return Idempotency(self._guards)


def _either(decorator: Callable[[Any], object], handler: object) -> object:
    """Let a decorator be written with parentheses or without."""
    return decorator if handler is None else decorator(handler)
