"""The kinds of credential that open the service door, besides stored service tokens.

Each module here declares one as its `KIND`. Admitting its callers, reading it again for every
action, and listing it among those who can start a job all follow from that.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from oncegate.domain.access.principals import Origin, ServicePrincipal
from oncegate.domain.access.tokens import Terms
from oncegate.domain.runs.causes import Cause
from oncegate.domain.values import Frozen
from oncegate.ports.transaction import Tx


class Credential(Frozen):
    id: str
    account: str
    terms: Terms


class Kind(Frozen):
    cause: Cause
    """The kind's name, which is also the cause recorded on the executions that its callers start.
    """
    in_force: Callable[[Tx, str], Iterable[Credential]]
    """Lists a tenant's active credentials of this kind."""
    gave_out: Callable[[Tx, bytes], bool]
    """Whether this kind issued the token with this digest, even if it is no longer valid."""
    admit: Callable[[Tx, bytes, Origin], ServicePrincipal | None]
    """Returns the caller for the token with this digest, if it is valid from this origin."""


@cache
def kinds() -> Sequence[Kind]:
    return [import_module(each.name).KIND for each in iter_modules(__path__, f"{__name__}.")]
