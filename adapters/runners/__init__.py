"""What runs jobs, one module for each kind of target."""

import os
from asyncio import AbstractEventLoop
from collections.abc import Callable, Collection, Mapping
from typing import assert_never

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.runners.command import CommandRun
from oncegate.adapters.runners.function import FunctionRun
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.http import HttpRun
from oncegate.adapters.runners.importing import load
from oncegate.adapters.runners.isolated import program
from oncegate.adapters.runners.isolated.children import Children
from oncegate.adapters.runners.isolated.references import reference_to
from oncegate.adapters.runners.isolated.run import IsolatedRun
from oncegate.adapters.runners.result_file import ResultFolders
from oncegate.domain.messages import message
from oncegate.domain.steps import Workflow
from oncegate.domain.targets import Command, Function, Http, OnDevice, Python
from oncegate.ports.runner import Run, Task


class Runners:
    def __init__(
        self,
        functions: Mapping[str, Callable[..., object]],
        run_as: Collection[str] = (),
        host_loop: AbstractEventLoop | None = None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        """*functions* holds the decorated functions by job name, and may still grow.

        Commands may switch to the users in *run_as*. Async functions run on *host_loop*, if there
        is one. The processes of isolated jobs get *environ*.
        """
        program.refuse_worker_on_import()
        self._functions = functions
        self._run_as = run_as
        self._host_loop = host_loop
        self._guardian = Guardian()
        self._folders = ResultFolders(for_other_users=bool(run_as))
        self._children = Children(self._guardian, environ)

    def prepare(self, task: Task, output: Callable[[bytes], None], /) -> Run:
        match target := task.target:
            case Command():
                return CommandRun(task, target, output, self._guardian, self._folders, self._run_as)
            case Http():
                return HttpRun(task, target, output)
            case Python() if task.isolate:
                return IsolatedRun(task, lambda: target, output, self._children)
            case Python():
                return FunctionRun(lambda: load(target), task.params, output, self._host_loop)
            case Function() if task.isolate:
                return IsolatedRun(
                    task, lambda: reference_to(self._decorated(task)), output, self._children
                )
            case Function():
                return FunctionRun(
                    lambda: self._decorated(task), task.params, output, self._host_loop
                )
            case OnDevice() | Workflow():
                raise ValueError("No worker claims a device job or a workflow.")
            case _:
                assert_never(target)

    def close(self) -> None:
        """End the idle child processes, kill the jobs that still run, and end their guardian."""
        self._children.close()
        self._guardian.close()
        self._folders.close()

    def _decorated(self, task: Task) -> Callable[..., object]:
        if task.job_name not in self._functions:
            raise Failure(
                message(
                    "function_missing",
                    "This worker holds no function for the job %(job)s.",
                    job=task.job_name,
                )
            )
        return self._functions[task.job_name]
