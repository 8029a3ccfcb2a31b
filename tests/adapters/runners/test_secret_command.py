import psutil
import pytest

from oncegate.adapters.runners import secret_command
from oncegate.domain.jobs.targets import Command, Http, SecretCommand
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from tests.support.receiver import Receiver, StoredResponse
from tests.support.waiting import eventually

HANGS = "echo hunter2; echo $$ > pid; exec sleep 600"


def job(line, folder, **env):
    return Command('echo "<$T>" ${#T}', str(folder), {"T": SecretCommand(line), **env})


def test_it_runs_for_each_attempt_in_the_jobs_folder_with_its_variables(perform, tmp_path):
    target = job('echo noise >&2; cat "$WHERE"', tmp_path, WHERE=Secret("vault"))
    for value in ("first", "the second"):
        (tmp_path / "vault").write_text(f"{value}\n")
        assert perform(target)[1] == f"<***> {len(value)}\n"


def test_it_gives_a_request_its_header(perform, tmp_path):
    (tmp_path / "vault").write_text("hunter2")
    headers = {"X-A": SecretCommand(("cat", "vault"), str(tmp_path))}
    with Receiver(StoredResponse(200, b"hunter2")) as receiver:
        assert perform(Http(Secret(receiver.url), headers=headers))[1] == "***"
    assert receiver.requests[0].headers["X-A"] == "hunter2"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("set -x; echo hunter2; exit 3", "The command exited with code 3."),
        ("false | cat", "The command printed nothing."),
        ("yes hunter2", "The command printed more than 64 KiB."),
        (("nowhere",), "The command could not start: No such file or directory (nowhere)."),
    ],
)
def test_its_failure_fails_the_attempt_and_shows_nothing_of_it(perform, tmp_path, line, cause):
    outcome, printed = perform(job(line, tmp_path))
    assert (outcome.status, outcome.exit_code, printed) == (Status.FAILED, None, "")
    assert outcome.reason == f"The secret_command for T failed. {cause}"


def test_it_is_killed_at_its_time_limit_whatever_the_lease(prepare, tmp_path, monkeypatch):
    monkeypatch.setattr(secret_command, "TIME_LIMIT", 0.3)
    attempt = prepare(job(HANGS, tmp_path))
    attempt.run.allow_until(1e12)
    assert attempt.start().outcome().reason.endswith("did not end within 0.3 seconds.")
    assert not attempt.printed


def test_a_stop_ends_it_and_the_job_never_starts(prepare, tmp_path):
    attempt = prepare(job("trap 'exit 0' TERM; " + HANGS.replace("exec ", ""), tmp_path)).start()
    pid = tmp_path / "pid"
    eventually(lambda: pid.exists() and pid.read_text())
    attempt.run.stop()
    assert (attempt.outcome().status, attempt.printed) == (Status.FAILED, b"")
    assert not psutil.pid_exists(int(pid.read_text()))
