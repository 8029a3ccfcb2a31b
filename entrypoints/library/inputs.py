"""The parameters that several operations take."""

from collections.abc import Iterable
from typing import Annotated, overload

from oncegate.domain.access.grants import Scope
from oncegate.entrypoints.library.operations import Input

Names = str | Iterable[str]

JobName = Annotated[str | int, Input("A job's name or id.", "JOB")]
Key = Annotated[str | None, Input("An idempotency key: a repeat starts nothing new.", "KEY")]
DespitePause = Annotated[bool, Input("Run it even during a pause, with its steps and retries.")]
LIMIT = Input("At most this many.", "N", minimum=1)

# The terms of a token, which trusts share. Users and devices share the grant.
SCOPES = Input(f"{', '.join(Scope)}, or one of your own.", "SCOPE", "--scope")
JOBS = Input("Grant a job.", "JOB", "--job")
GROUPS = Input("Grant every job of a group.", "GROUP", "--group")
ALLOW_IPS = Input("Admit only these addresses.", "CIDR", "--allow-ip")
ReadLimit = Annotated[int | None, Input("Reads a minute.", "N")]
TriggerLimit = Annotated[int | None, Input("Triggers a minute.", "N")]
HostLimit = Annotated[int | None, Input("Requests a minute to a host's own routes.", "N")]


@overload
def names(given: Names) -> tuple[str, ...]: ...
@overload
def names(given: None) -> None: ...
def names(given: Names | None) -> tuple[str, ...] | None:
    """A single name counts as a list of one name, not as a list of its letters."""
    if given is None:
        return None
    return (given,) if isinstance(given, str) else tuple(given)
