"""What runs jobs."""

import os
from asyncio import AbstractEventLoop
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from oncegate.ports.runner import Runner
from oncegate.ports.spool import Spool


def runner(
    functions: Mapping[str, Callable[..., object]],
    run_as: Collection[str] = (),
    host_loop: AbstractEventLoop | None = None,
    environ: Mapping[str, str] = os.environ,
    spool: Spool | None = None,
) -> Runner:
    from oncegate.adapters.runners import Runners

    return Runners(functions, run_as, host_loop, environ, spool)


def require_switchable(users: Collection[str], private: Sequence[Path]) -> None:
    """Refuse to start unless commands can run as *users*, and be kept from the *private* files."""
    from oncegate.adapters.runners import accounts

    accounts.require_switchable(users, private)


def load_all() -> None:
    """Import what the runners would import later, when an upgrade may have replaced the files."""
    import anyio

    import oncegate.adapters.outbound.request  # noqa: F401

    async def load_backend() -> None:
        await anyio.sleep(0)

    anyio.run(load_backend)


def served_users(run_as: Collection[str]) -> frozenset[str | None]:
    """The values of a job's `user` that this process serves."""
    return frozenset(run_as) or frozenset({None, _user_name(os.geteuid())})


@cache
def _user_name(uid: int) -> str | None:
    """Ask the system for the name, because `$USER` may name someone else."""
    import pwd  # Imported here, so that the library can be imported on a system without it.

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # A container's user may have no name.
        return None


def spool(folder: Path, holder: str) -> Spool:
    from oncegate.adapters.spool import FolderSpool

    return FolderSpool(folder, holder)


def spool_folder(preferred: Path, identity: str) -> Path:
    from oncegate.adapters.spool import folder_for

    return folder_for(preferred, identity)


def import_path() -> list[str]:
    from oncegate.adapters.runners.importing import original_path

    return original_path()


def original_open_files() -> int | None:
    from oncegate.adapters.runners.descriptors import original_limit

    return original_limit()
