"""What runs jobs."""

from collections.abc import Callable, Mapping

from oncegate.ports.runner import Runner


def runner(functions: Mapping[str, Callable[..., object]]) -> Runner:
    from oncegate.adapters.runners import Runners

    return Runners(functions)
