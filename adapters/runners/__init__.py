"""What runs jobs, one module for each kind of target."""

from collections.abc import Callable, Mapping
from typing import assert_never

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.runners.command import CommandRun
from oncegate.adapters.runners.function import FunctionRun
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.http import HttpRun
from oncegate.adapters.runners.importing import load
from oncegate.domain.targets import Command, Function, Http, OnDevice, Python
from oncegate.ports.runner import Run, Task


class Runners:
    def __init__(self, functions: Mapping[str, Callable[..., object]]) -> None:
        """*functions* holds the decorated functions by job name, and may still grow."""
        self._functions = functions
        self._guardian = Guardian()

    def prepare(self, task: Task, output: Callable[[bytes], None], /) -> Run:
        match target := task.target:
            case Command():
                return CommandRun(task, target, output, self._guardian)
            case Http():
                return HttpRun(task, target, output)
            case Python():
                return FunctionRun(lambda: load(target), task.params, output)
            case Function():
                return FunctionRun(lambda: self._held(task.job_name), task.params, output)
            case OnDevice():
                raise ValueError("Only a device can run a device job.")
            case _:
                assert_never(target)

    def close(self) -> None:
        """Kill the commands that still run, and end their guardian."""
        self._guardian.close()

    def _held(self, job_name: str) -> Callable[..., object]:
        if job_name not in self._functions:
            raise Failure(f"This worker holds no function for the job {job_name}.")
        return self._functions[job_name]
