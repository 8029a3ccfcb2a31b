"""What runs jobs."""

import os
from asyncio import AbstractEventLoop
from collections.abc import Callable, Collection, Mapping

from oncegate.ports.runner import Runner


def runner(
    functions: Mapping[str, Callable[..., object]],
    run_as: Collection[str] = (),
    host_loop: AbstractEventLoop | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Runner:
    from oncegate.adapters.runners import Runners

    return Runners(functions, run_as, host_loop, environ)
