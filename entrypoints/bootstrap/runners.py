"""What runs jobs."""

import os
from asyncio import AbstractEventLoop
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from oncegate.ports.runner import Runner


def runner(
    functions: Mapping[str, Callable[..., object]],
    run_as: Collection[str] = (),
    host_loop: AbstractEventLoop | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Runner:
    from oncegate.adapters.runners import Runners

    return Runners(functions, run_as, host_loop, environ)


def require_switchable(users: Collection[str], private: Sequence[Path]) -> None:
    """Refuse to start unless commands can run as *users*, and be kept from the *private* files."""
    from oncegate.adapters.runners import accounts

    accounts.require_switchable(users, private)


def served_users(run_as: Collection[str]) -> frozenset[str | None]:
    """The values of a job's `user` that this process serves."""
    return frozenset(run_as or {None, _user_name(os.geteuid())})


@cache
def _user_name(uid: int) -> str | None:
    """Ask the system for the name, because `$USER` may name someone else."""
    import pwd  # Imported here, so that the library can be imported on a system without it.

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # A container's user may have no name.
        return None
