import json
import os
import pwd
import sys
import time

import pytest

from oncegate.adapters.runners import supervised
from oncegate.domain.jobs.targets import Command, FromEnv
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from tests.adapters.runners.processes import running

linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only the group is traced")

SUCCESS = Outcome(Status.SUCCESS, exit_code=0)


@pytest.fixture
def sh(tmp_path):
    return lambda line, **env: Command(line, str(tmp_path), env)


def sleeper(wrapper="", setup=":"):
    """A line that starts a child, and leaves its id in $child once it is under way."""
    inner = f"{setup}; echo $$ > ready; exec sleep 40"
    return f"mkfifo ready; {wrapper} sh -c '{inner}' & read child < ready"


def test_both_streams_are_kept_in_order_with_the_exit_code(perform, sh):
    outcome, printed = perform(sh("echo a; echo b >&2; echo c; exit 3"))
    assert outcome == Outcome(Status.FAILED, "The command exited with code 3.", 3)
    assert printed == "a\nb\nc\n"


def test_a_relative_program_is_found_in_the_folder(perform, sh, tmp_path):
    (tmp_path / "report.sh").write_text('#!/bin/sh\necho "$1"; pwd -P')
    (tmp_path / "report.sh").chmod(0o700)
    assert perform(sh(("./report.sh", "$HOME *"))) == (SUCCESS, f"$HOME *\n{tmp_path.resolve()}\n")


def test_a_script_saved_with_crlf_is_not_called_missing(perform, sh, tmp_path):
    (tmp_path / "report.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "report.sh").chmod(0o700)
    assert "its #! line ends in CRLF" in perform(sh(("./report.sh",)))[0].reason


@pytest.mark.parametrize("value", ["*", " a b ", "it's $HOME", "日本\n`id`", ""])
def test_parameters_arrive_unchanged(perform, sh, value):
    _, printed = perform(sh('cat; printf %s "$ONCEGATE_PARAM_DAY"'), day=value)
    stdin, _, variable = printed.partition("\n")
    assert (json.loads(stdin), variable) == ({"day": value}, value)


def test_large_parameters_arrive_whether_or_not_they_are_read(perform, sh):
    params = {"a": "x" * 60_000, "b": "y" * 60_000}
    assert json.loads(perform(sh(("cat",)), **params)[1]) == params
    assert perform(sh("head -c 200000 /dev/zero"), **params) == (SUCCESS, "\0" * 200_000)


@linux
def test_large_parameters_stay_in_memory_on_a_python_without_memfd(perform, sh, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    params = {"a": "x" * 60_000, "b": "y" * 60_000}
    _, printed = perform(sh("stat -f -c %T /dev/stdin; cat"), **params)
    file_system, stdin = printed.splitlines()
    assert (file_system, json.loads(stdin)) == ("tmpfs", params)


def test_the_environment_holds_only_what_is_meant_for_the_job(perform, sh, monkeypatch):
    monkeypatch.setenv("ONCEGATE_PEPPER", "hidden")
    monkeypatch.setenv("REPORT_KEY", "key")
    monkeypatch.setenv("LC_TIME", "C")
    _, printed = perform(sh(("env",), REGION=Secret("eu"), KEY=FromEnv("REPORT_KEY")), dry=True)
    env = dict(line.split("=", 1) for line in printed.splitlines())
    assert env.pop("ONCEGATE_RESULT").endswith(".json")
    assert {name: env[name] for name in env if name.startswith("ONCEGATE")} == {
        "ONCEGATE_PARAM_DRY": "true",
        "ONCEGATE_EXECUTION_ID": "e-1",
        "ONCEGATE_JOB": "job",
        "ONCEGATE_ATTEMPT": "2",
    }
    assert (env["REGION"], env["KEY"], env["LC_TIME"]) == ("eu", "key", "C")
    assert "PATH" in env
    assert "REPORT_KEY" not in env


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (Command(("./missing",), "/"), "No such file or directory (./missing)"),
        (Command(("true",), "/no/folder"), "No such file or directory (/no/folder)"),
        (Command(("/dev/null",), "/"), "Permission denied"),
        (Command("true", "/", {"KEY": FromEnv("NEVER_SET")}), "no variable NEVER_SET"),
        (Command("true", "/", {"KEY": Secret("hidden\0")}), "NUL"),
    ],
)
def test_a_command_that_cannot_start_says_why(perform, target, cause):
    outcome, _ = perform(target)
    assert (outcome.status, outcome.exit_code) == (Status.FAILED, None)
    assert cause in outcome.reason
    assert "hidden" not in outcome.reason


def test_five_mebibytes_with_no_newline_are_passed_on(perform, sh):
    outcome, printed = perform(sh(f"head -c {5 << 20} /dev/zero"))
    assert (outcome, len(printed)) == (SUCCESS, 5 << 20)


@pytest.mark.parametrize(("how", "signal"), [("stop", "SIGTERM"), ("kill", "SIGKILL")])
def test_both_children_are_gone(prepare, sh, how, signal):
    attempt = prepare(sh("sleep 40 & a=$!; sleep 40 & echo $a $!; wait")).start()
    children = attempt.first_line().split()
    assert all(map(running, children))
    getattr(attempt.run, how)()
    assert attempt.outcome().reason == f"The command was ended by {signal}."
    assert not any(map(running, children))


@linux
@pytest.mark.parametrize(
    "start",
    [
        sleeper("setsid", "exec >/dev/null 2>&1"),
        sleeper("setsid --fork"),
        sleeper("timeout 40", "exec >/dev/null 2>&1"),
    ],
    ids=["own session", "own session and orphaned", "own group"],
)
def test_a_child_that_left_the_group_is_stopped_too(prepare, sh, start):
    attempt = prepare(sh(f"{start}; echo $child; sleep 40")).start()
    child = attempt.first_line()
    attempt.run.stop()
    attempt.outcome()
    assert not running(child)


@pytest.mark.parametrize("wrapper", ["", pytest.param("setsid", marks=linux)])
def test_the_run_lasts_until_a_child_that_ignores_sigterm_is_killed(prepare, sh, wrapper):
    start = sleeper(wrapper, 'trap "" TERM; exec >/dev/null 2>&1')
    attempt = prepare(sh(f"{start}; echo $child; wait")).start()
    child = attempt.first_line()
    attempt.run.stop()
    with pytest.raises(TimeoutError):
        attempt.outcome(0.3)
    assert running(child)
    attempt.run.kill()
    attempt.outcome()
    assert not running(child)


def test_a_stopped_command_may_clean_up(prepare, sh):
    line = f"{sleeper()}; trap 'echo tidy; exit 0' TERM; echo up; wait"
    attempt = prepare(sh(line)).start()
    attempt.first_line()
    attempt.run.stop()
    assert (attempt.outcome(), attempt.printed) == (SUCCESS, b"up\ntidy\n")


@pytest.mark.parametrize("setup", [":", "exec >/dev/null 2>&1", 'trap "" TERM'])
def test_what_a_command_leaves_running_is_ended(perform, sh, setup, monkeypatch):
    monkeypatch.setattr(supervised, "LEFTOVER_GRACE", 0.1)
    outcome, printed = perform(sh(f"{sleeper(setup=setup)}; echo $child"))
    assert outcome == SUCCESS
    assert not running(printed.split()[0])
    assert "left running" in printed


def test_a_command_that_closes_its_output_is_still_waited_for(perform, sh):
    assert perform(sh("exec >&- 2>&-; sleep 0.1; exit 4"))[0].exit_code == 4


@pytest.mark.parametrize(
    "halt",
    [lambda run: run.stop(), lambda run: run.kill(), lambda run: run.allow_until(time.monotonic())],
)
def test_a_run_halted_beforehand_never_starts(prepare, sh, tmp_path, halt):
    attempt = prepare(sh("touch ran"))
    halt(attempt.run)
    assert attempt.start().outcome().reason.startswith("It was stopped")
    assert not (tmp_path / "ran").exists()


def test_a_kill_that_races_the_start_is_not_lost(prepare, sh):
    for delay in range(20):
        attempt = prepare(sh(("sleep", "40"))).start()
        time.sleep(delay / 10_000)
        attempt.run.kill()
        assert attempt.outcome().status is Status.FAILED


def test_steering_a_finished_run_leaves_the_next_alone(prepare, sh):
    finished = prepare(sh("true")).start()
    finished.outcome()
    following = prepare(sh("echo up; sleep 0.2")).start()
    following.first_line()
    finished.run.allow_until(0)
    finished.run.kill()
    assert following.outcome() == SUCCESS


def test_a_command_gets_what_cron_gives_it_unless_its_env_says_otherwise(perform, sh):
    line, name = "set -u; echo $LOGNAME $USER $SHELL", pwd.getpwuid(os.geteuid()).pw_name
    assert perform(sh(line)) == (SUCCESS, f"{name} {name} /bin/sh\n")
    own = {variable: Secret("own") for variable in ("LOGNAME", "USER", "SHELL")}
    assert perform(sh(line, **own)) == (SUCCESS, "own own own\n")


def test_a_failing_bash_line_fails(perform):
    outcome, printed = perform(Command("echo $SHELL; false &> /dev/null", "/", shell="/bin/bash"))
    assert (outcome.exit_code, outcome.reason.code, printed) == (1, "command_exited", "/bin/bash\n")


@pytest.mark.parametrize("stdin", ["", "one\ntwo"])
def test_stdin_takes_the_place_of_the_parameters(perform, stdin):
    assert perform(Command("cat", "/", stdin=stdin), day="monday") == (SUCCESS, stdin)
