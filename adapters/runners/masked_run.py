"""An attempt of any kind of job: it reads the job's values, runs it, and masks the secret ones."""

import math
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import lru_cache, partial
from typing import TypeVar

from oncegate.adapters.outbound.environment import reveal
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.outbound.shortage import outlasting_shortage
from oncegate.adapters.runners.attempt_files import AttemptFiles
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.masked_output import MaskedOutput, masking_streams
from oncegate.adapters.runners.process_run import require_wanted
from oncegate.adapters.runners.secret_command import SecretCommandRun
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import targets
from oncegate.domain.jobs.secret_parts import suspected
from oncegate.domain.jobs.targets import Function, Http, JobSetting, Python, SecretCommand
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.masking import Mask
from oncegate.domain.runs.secret_params import undeclared
from oncegate.domain.values import replace
from oncegate.ports.runner import Run, Task

Values = Mapping[JobSetting, str]
R = TypeVar("R", bound=Run)


class MaskedRun:
    """It runs each `secret_command` and then the job. Stop and kill go to whichever is running."""

    def __init__(
        self,
        task: Task,
        output: Callable[[bytes], None],
        files: AttemptFiles,
        prepare_job: Callable[[Task, Values, MaskedOutput, AttemptFiles], Run],
        guardian: Guardian,
        run_as: Collection[str],
    ) -> None:
        self._task = task
        self._values: dict[JobSetting, str] = {}
        self._output = MaskedOutput(output, partial(_mask, task, self._values))
        self._files = files
        self._prepare_job = prepare_job
        self._guardian = guardian
        self._run_as = run_as
        self._is_python = isinstance(task.target, Python | Function)
        self._settings = list(targets.settings(task.target))
        self._lock = threading.Lock()
        self._current: Run | None = None
        self._deadline = math.inf
        self._stopped = False

    def perform(self) -> Outcome:
        try:
            self._read_values()
            job = self._prepare_job(self._task, self._values, self._output, self._files)
            with masking_streams(self._output) if self._is_python else nullcontext():
                outcome = self._steered(job).perform()
            outcome = self._files.store(outcome, self._output)
        except Failure as failure:
            outcome = failure.outcome
        except Exception as error:  # its text could quote a secret
            kind = type(error).__name__
            reason = message("job_error", "The job could not run: %(error)s.", error=kind)
            outcome = Outcome(Status.FAILED, reason)
        finally:
            self._files.close()
        if self._is_python and outcome.result:  # the other kinds mask a result as they read it
            written, outcome = outcome.result.encode(), replace(outcome, result=None)
            with suppress(Invalid):  # Masking has made it too large.
                outcome = outcome.with_result(written, self._output.mask)
        return self._output.finish(outcome)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._current:
                self._current.stop()

    def kill(self) -> None:
        with self._lock:
            self._stopped = True
            if self._current:
                self._current.kill()

    def allow_until(self, deadline: float, /) -> None:
        with self._lock:
            self._deadline = deadline
            if self._current:
                self._current.allow_until(deadline)

    def _require_wanted(self) -> None:
        require_wanted(self._stopped, self._deadline)

    def _steered(self, run: R) -> R:
        with self._lock:
            self._require_wanted()
            run.allow_until(self._deadline)
            self._current = run
        return run

    def _read_values(self) -> None:
        if not self._settings:
            return
        env = outlasting_shortage(self._reveal, self._require_wanted, self._output.note)
        for name, setting in self._settings:
            if isinstance(setting, SecretCommand) and setting not in self._values:
                self._values[setting] = self._run_command(name, setting, env)

    def _reveal(self) -> dict[str, str]:
        """Read the values that need no command. Returns the variables among them."""
        named = {}
        for name, setting in self._settings:
            if not isinstance(setting, SecretCommand):
                if setting not in self._values:
                    self._values[setting] = reveal(setting)
                named[name] = self._values[setting]
        return {} if isinstance(self._task.target, Http) else named

    def _run_command(self, name: str, secret: SecretCommand, env: Mapping[str, str]) -> str:
        job, note = self._task.target, self._output.note
        run = SecretCommandRun(secret, job, env, note, self._guardian, self._run_as)
        if cause := self._steered(run).perform().reason:
            raise Failure(
                message(
                    "secret_command_failed",
                    "The secret_command for %(name)s failed. %(cause)s",
                    name=name,
                    cause=cause,
                )
            )
        return run.value


def _mask(task: Task, values: Values) -> Mask:
    own = list(_own_secrets(task, values))
    sent = [*task.secrets, *undeclared(task.params)]
    if isinstance(task.target, Python | Function):
        # A Python job can read all of the worker's environment. Another job may be changing it.
        environment = tuple((name, os.environ.get(name, "")) for name in os.environ)
        inherited, shared_mask = _environment_secrets(environment)
        if not own and not sent:
            return shared_mask
        own += inherited
    # A mask has limited room. In this order, no caller can crowd out the job's own secrets.
    return Mask(map(os.fsencode, (*sorted(own, key=len), *sorted(sent, key=len))))


def _own_secrets(task: Task, values: Values) -> Iterator[str]:
    for name, setting in targets.settings(task.target):
        if setting in values:
            yield from targets.secrets(name, setting, values[setting])
    if isinstance(task.target, Http):
        yield from suspected("url", task.target.url.value)


@lru_cache(maxsize=1)
def _environment_secrets(environment: tuple[tuple[str, str], ...]) -> tuple[list[str], Mask]:
    """The secrets in *environment*, and a mask of them that all jobs without their own share."""
    found = [each for name, value in environment for each in suspected(name, value)]
    return found, Mask(map(os.fsencode, found))
