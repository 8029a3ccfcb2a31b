"""Commands that run as another user."""

import os
import pwd
import time

import pytest

from oncegate.adapters.runners import Runners
from oncegate.adapters.runners.accounts import require_switchable
from oncegate.domain.errors import Misconfigured
from oncegate.domain.jobs.targets import Command, SecretCommand
from oncegate.domain.runs.executions import Status
from tests.adapters.runners.conftest import Attempt
from tests.adapters.runners.processes import running

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch user")


@pytest.fixture
def as_nobody():
    runners = Runners({}, run_as={"nobody"})
    yield lambda line, cwd="/": Attempt(runners, Command(line, cwd, user="nobody"), {}).start()
    runners.close()


def test_a_command_takes_on_the_users_ids_groups_and_home(as_nobody, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    line = "echo $(id -ru) $(id -G) $HOME $USER $LOGNAME $TMPDIR $PWD `cat /dev/stdin` >/dev/stderr"
    attempt, entry = as_nobody(line, "/usr"), pwd.getpwnam("nobody")
    assert attempt.outcome().status is Status.SUCCESS
    expected = entry.pw_uid, entry.pw_gid, entry.pw_dir, "nobody", "nobody", "/usr", "{}"
    assert attempt.printed.decode().split() == list(map(str, expected))


def test_a_folder_is_entered_as_the_user(as_nobody, tmp_path):
    (tmp_path / "open").mkdir(0o755)
    (tmp_path / "open/file").write_text("hidden")
    tmp_path.chmod(0o700)
    attempt = as_nobody("cat file", str(tmp_path / "open"))
    assert attempt.outcome().status is Status.FAILED
    assert b"hidden" not in attempt.printed
    assert str(tmp_path) in attempt.printed.decode()


def test_the_guardian_kills_another_users_command(as_nobody):
    attempt = as_nobody("sleep 40 & a=$!; setsid sleep 40 & echo $$ $a $!; wait")
    pids = attempt.first_line().split()
    attempt.run.allow_until(time.monotonic())
    assert "lease ran out" in attempt.outcome().reason
    assert not any(map(running, pids))


@pytest.mark.parametrize(
    ("user", "code"), [("nobody", "user_not_allowed"), ("no-such-user", "user_unknown")]
)
def test_without_run_as_no_user_is_switched_to(perform, user, code):
    outcome, printed = perform(Command("id", "/", user=user))
    assert (outcome.reason.code, printed) == (code, "")


def test_the_workers_own_user_needs_no_switch(perform):
    assert perform(Command("id -un", "/", user="root"))[1] == "root\n"


def test_what_is_refused_at_start_up(tmp_path, monkeypatch):
    tmp_path.chmod(0o700)
    require_switchable({"nobody", "root"}, [tmp_path])
    with pytest.raises(Misconfigured, match="no such user"):
        require_switchable({"no-such-user"}, [])
    with pytest.raises(Misconfigured, match="can read or change"):
        require_switchable({"nobody"}, [tmp_path.parents[-1]])
    monkeypatch.setattr(os, "geteuid", lambda: 1234)
    with pytest.raises(Misconfigured, match="runs as root"):
        require_switchable({"nobody"}, [])


def test_a_secrets_command_runs_as_the_jobs_user():
    target = Command('test "$WHO" = nobody', "/", {"WHO": SecretCommand("id -un")}, "nobody")
    runners = Runners({}, run_as={"nobody"})
    assert Attempt(runners, target, {}).start().outcome().status is Status.SUCCESS
    runners.close()
