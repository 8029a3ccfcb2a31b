"""`secret_command`: a command that runs before an attempt, and whose output is a secret.

Nothing that it prints is kept or quoted. Its error output is discarded, because it may hold the
secret, which is not yet known and so cannot be masked.
"""

import math
import time
from collections.abc import Callable, Collection, Mapping

from oncegate.adapters.outbound.environment import MAX_SECRET_FILE, secret_text
from oncegate.adapters.outbound.outcomes import SUCCESS, Failure
from oncegate.adapters.outbound.shortage import outlasting_shortage
from oncegate.adapters.runners.accounts import account_for
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.supervised import Started, SupervisedRun
from oncegate.domain.jobs.targets import Command, Python, SecretCommand, Target
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status

TIME_LIMIT = 30
"""In seconds."""


class SecretCommandRun(SupervisedRun):
    def __init__(
        self,
        secret: SecretCommand,
        job: Target,
        env: Mapping[str, str],
        note: Callable[[str], None],
        guardian: Guardian,
        run_as: Collection[str],
    ) -> None:
        """It runs with the user, shell and folder of *job*, and with the variables in *env*."""
        if isinstance(job, Command):
            command = Command(secret.secret_command, job.cwd, user=job.user, shell=job.shell)
        else:
            folder = job.cwd if isinstance(job, Python) else secret.folder
            command = Command(secret.secret_command, folder)
        super().__init__(command, guardian, note)
        self._env = env
        self._run_as = run_as
        self._printed = bytearray()
        self._lease_end = self._limit = math.inf

    @property
    def value(self) -> str:
        return secret_text(bytes(self._printed))

    def perform(self) -> Outcome:
        try:
            started = outlasting_shortage(self._start, self._require_wanted, self._note)
            self._start_time_limit()
            code = self._wait(started, self._keep)
        except Failure as failure:
            return failure.outcome
        except OSError as error:
            return Outcome(Status.FAILED, self._not_started(error))
        if time.monotonic() >= self._limit:
            reason = message(
                "secret_command_slow",
                "The command did not end within %(seconds)s seconds.",
                seconds=TIME_LIMIT,
            )
        elif code != 0:
            return self._outcome(code)
        elif not self.value.strip():
            reason = message("secret_command_silent", "The command printed nothing.")
        else:
            return SUCCESS
        return Outcome(Status.FAILED, reason)

    def allow_until(self, deadline: float, /) -> None:
        with self._lock:
            self._lease_end = deadline
            self._set_deadline(min(deadline, self._limit))

    def _start_time_limit(self) -> None:
        """Have the guardian enforce `TIME_LIMIT`, so that it holds even if the worker freezes."""
        with self._lock:
            self._limit = time.monotonic() + TIME_LIMIT
            self._set_deadline(min(self._lease_end, self._limit))

    def _start(self) -> Started:
        account = account_for(self._target.user, self._run_as)
        env = {**account.environment(self._target.shell), **self._env}
        return self._spawn(account, env, "", stderr=False)

    def _keep(self, data: bytes) -> None:
        self._printed += data
        if len(self._printed) > MAX_SECRET_FILE:
            raise Failure(message("secret_command_long", "The command printed more than 64 KiB."))
