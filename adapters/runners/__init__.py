"""What runs jobs, one module for each kind of target."""

import os
from asyncio import AbstractEventLoop
from collections.abc import Callable, Collection, Mapping
from datetime import UTC
from typing import assert_never

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.runners.attempt_files import AttemptFiles
from oncegate.adapters.runners.command import CommandRun
from oncegate.adapters.runners.folders import Folders
from oncegate.adapters.runners.function import FunctionRun
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.http import HttpRun
from oncegate.adapters.runners.importing import load
from oncegate.adapters.runners.isolated import program
from oncegate.adapters.runners.isolated.children import Children
from oncegate.adapters.runners.isolated.references import Reference, reference_to
from oncegate.adapters.runners.isolated.run import IsolatedRun
from oncegate.adapters.runners.masked_output import MaskedOutput
from oncegate.adapters.runners.masked_run import MaskedRun, Values
from oncegate.adapters.runners.meter import require_enforceable
from oncegate.adapters.runners.result_file import ResultFolders
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.jobs.targets import Command, Function, Http, OnDevice, Python
from oncegate.domain.messages import message
from oncegate.ports.current import CurrentAttempt
from oncegate.ports.runner import Run, Task, Transfers
from oncegate.ports.spool import Spool


class Runners:
    def __init__(
        self,
        functions: Mapping[str, Callable[..., object]],
        run_as: Collection[str] = (),
        host_loop: AbstractEventLoop | None = None,
        environ: Mapping[str, str] = os.environ,
        spool: Spool | None = None,
    ) -> None:
        """*functions* holds the decorated functions by job name, and may still grow.

        Commands may switch to the users in *run_as*. Async functions run on *host_loop*, if there
        is one. The processes of isolated jobs get *environ*.
        """
        program.refuse_worker_on_import()
        self._functions = functions
        self._run_as = run_as
        self._host_loop = host_loop
        self._guardian = Guardian(spool.lock_descriptors if spool else tuple)
        self._folders = ResultFolders(for_other_users=bool(run_as))
        self._file_folders = Folders()
        self._children = Children(self._guardian, environ)

    def prepare(
        self, task: Task, output: Callable[[bytes], None], transfers: Transfers | None = None, /
    ) -> Run:
        files = AttemptFiles(task, transfers, self._file_folders)
        return MaskedRun(task, output, files, self._prepare_job, self._guardian, self._run_as)

    def close(self) -> None:
        """End the idle child processes, kill the jobs that still run, and end their guardian."""
        self._children.close()
        self._guardian.close()
        self._folders.close()
        self._file_folders.close()

    def _prepare_job(
        self, task: Task, values: Values, output: MaskedOutput, files: AttemptFiles
    ) -> Run:
        require_enforceable(task.memory)
        match target := task.target:
            case Command():
                return CommandRun(
                    task, target, values, output, files, self._guardian, self._folders, self._run_as
                )
            case Http():
                return HttpRun(task, target, values, output)
            case Python() | Function():
                return self._prepare_python(task, target, values, output, files)
            case OnDevice() | Workflow():
                raise ValueError("No worker claims a device job or a workflow.")
            case _:
                assert_never(target)

    def _prepare_python(
        self,
        task: Task,
        target: Python | Function,
        values: Values,
        output: MaskedOutput,
        files: AttemptFiles,
    ) -> Run:
        env = {name: values[setting] for name, setting in target.env.items()}
        slot = task.scheduled_for and task.scheduled_for.astimezone(UTC)
        attempt = CurrentAttempt(
            task.execution_id, task.job_name, task.attempt, slot, env, *files.for_function()
        )

        def function() -> Callable[..., object]:
            return load(target) if isinstance(target, Python) else self._decorated(task)

        def reference() -> Python | Reference:
            return target if isinstance(target, Python) else reference_to(self._decorated(task))

        if task.isolate:
            return IsolatedRun(task, reference, attempt, output, self._children)
        return FunctionRun(function, task.arguments, attempt, output.write, self._host_loop)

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
