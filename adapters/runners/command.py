"""Command jobs: what the command is given, and what it leaves as its result."""

import json
from collections.abc import Collection, Mapping
from datetime import UTC

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.outbound.shortage import outlasting_shortage
from oncegate.adapters.runners.accounts import Account, account_for
from oncegate.adapters.runners.attempt_files import AttemptFiles
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.masked_output import MaskedOutput
from oncegate.adapters.runners.meter import Meter
from oncegate.adapters.runners.result_file import ResultFile, ResultFolders
from oncegate.adapters.runners.supervised import Started, SupervisedRun
from oncegate.domain.jobs.params import to_text
from oncegate.domain.jobs.targets import Command, JobSetting
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.ports.runner import Task


class CommandRun(SupervisedRun):
    def __init__(
        self,
        task: Task,
        target: Command,
        values: Mapping[JobSetting, str],
        output: MaskedOutput,
        files: AttemptFiles,
        guardian: Guardian,
        folders: ResultFolders,
        run_as: Collection[str] = (),
    ) -> None:
        """*run_as* names the users that this worker may switch to."""
        super().__init__(target, guardian, output.note)
        self._task = task
        self._values = values
        self._output = output
        self._files = files
        self._result = ResultFile(folders)
        self._run_as = run_as

    def perform(self) -> Outcome:
        try:
            started = outlasting_shortage(self._start, self._require_wanted, self._note)
            meter = Meter(started[0].pid, self._task.memory, self._pids)
            code = self._wait(started, self._output.write, meter)
            outcome = self._result.add_to(meter.add_to(self._outcome(code)), self._output.mask)
        except Failure as failure:
            outcome = failure.outcome
        except OSError as error:
            outcome = Outcome(Status.FAILED, self._not_started(error))
        except Exception as error:  # its text could quote the environment
            kind = type(error).__name__
            reason = message("command_error", "The command could not run: %(error)s.", error=kind)
            outcome = Outcome(Status.FAILED, reason)
        finally:
            self._result.close()
        return outcome

    def _start(self) -> Started:
        account = account_for(self._target.user, self._run_as)
        env = self._environment(account) | self._files.for_command(account)
        self._require_wanted()  # Fetching the inputs may have taken long.
        env |= self._result.create(account)
        if (stdin := self._target.stdin) is None:
            stdin = json.dumps(dict(self._task.params), ensure_ascii=False) + "\n"
        return self._spawn(account, env, stdin)

    def _environment(self, account: Account) -> dict[str, str]:
        task, target = self._task, self._target
        env = account.environment(target.shell)
        env.update((name, self._values[setting]) for name, setting in target.env.items())
        for name, value in task.params.items():
            env[f"ONCEGATE_PARAM_{name.upper()}"] = to_text(value)
        env["ONCEGATE_EXECUTION_ID"] = task.execution_id
        env["ONCEGATE_JOB"] = task.job_name
        env["ONCEGATE_ATTEMPT"] = str(task.attempt)
        if task.scheduled_for is not None:
            slot = task.scheduled_for.astimezone(UTC)
            env["ONCEGATE_SCHEDULED_FOR"] = f"{slot:%Y-%m-%dT%H:%M:%SZ}"
        return env
