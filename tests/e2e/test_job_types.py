"""Commands under a real worker: their secrets, users, orphans and output."""

import os
import shutil
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from oncegate import Gate, Invalid, Misconfigured
from tests.support import processes
from tests.support.waiting import eventually
from tests.support.working import ended, lines, working

SECRET = "it's-the/db+password"

# The flag survives `exec`, so the worker inherits orphans as a container's first process does.
SUBREAPER = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); "
    "os.execv(sys.executable, [sys.executable, '-m', 'oncegate', *sys.argv[1:]])"
)


@pytest.fixture
def clock():
    return None


@pytest.fixture
def home(fresh_home):
    """In a folder that is open to every user, so that only the home's own mode protects it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield shutil.copytree(fresh_home, Path(name, "home"))


def test_a_traced_secret_is_in_no_stored_byte_or_answer(gate, apply, home, http, tmp_path):
    (tmp_path / "password").write_text(SECRET + "\n")
    apply("""
        [jobs.a]
        command = '''while IFS= read -rn1 letter; do printf %s "$letter"; done <<< "$KEY"
                     base64 <<< "admin:$KEY"; set -x; : "admin:$KEY"; exit 3'''
        shell = "/bin/bash"
        env.KEY = { secret_file = "password" }
        share_output = true
    """)
    with working(gate):
        done = ended(gate, gate.trigger("a"))
    token = gate.tokens.create("ci", scopes=["executions:read"], jobs="a").token
    headers = {"Authorization": f"Bearer {token}"}
    answer = http.get(f"/openapi/v1/executions/{done.id}", headers=headers)
    assert (done.exit_code, answer.json()["data"]["output"]) == (3, done.output)
    assert done.output.count("***") == 3
    assert "+ : 'admin:***'" in done.output
    stored = b"".join(path.read_bytes() for path in home.glob("oncegate.db*"))
    assert b"admin:***" in stored
    assert b"db+password" not in stored + answer.content


def test_a_scheduled_command_is_told_its_slot(gate, apply):
    apply('jobs.a = { command = "printf %s $ONCEGATE_SCHEDULED_FOR", schedule = "* * * * * ?" }')
    with working(gate):
        slot = eventually(lambda: gate.executions.list(status="SUCCESS"))[0]
        by_hand = ended(gate, gate.trigger("a"))
    assert datetime.fromisoformat(gate.executions.output(slot.id)) == slot.scheduled_for
    assert by_hand.output == ""


def test_a_job_keeps_as_much_output_as_it_was_accepted_with(gate, apply):
    job = 'jobs.a = { command = "seq 900000", output_limit = "%s" }'
    apply(job % "4MiB")
    large = gate.trigger("a")
    apply(job % "1KiB")
    small = gate.trigger("a")
    whole = "".join(f"{number}\n" for number in range(1, 900001))
    with working(gate):
        for execution, limit in ((large, 4 << 20), (small, 1 << 10)):
            half = limit // 2 - 32
            parts = ended(gate, execution).output.split(
                f"\n[... {len(whole) - 2 * half} bytes cut ...]\n"
            )
            is_exact = parts == [whole[:half], whole[-half:]]  # pytest would take long to compare
            assert is_exact


@pytest.mark.parametrize("gate_settings", [{"max_output_limit": "2MiB"}])
def test_a_decorated_job_cannot_pass_the_ceiling(gate):
    gate.job("a", output_limit="3MiB")(lambda: None)
    with pytest.raises(Invalid, match="'max_output_limit' is 2MiB"):
        gate.trigger("a")


def test_the_ceiling_cannot_pass_what_a_client_reads(home):
    Gate.open(home, max_output_limit="64MiB").close()
    with pytest.raises(Misconfigured, match=r"'max_output_limit' is wrong: .* at most 64MiB"):
        Gate.open(home, max_output_limit="65MiB")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")
def test_a_worker_that_inherits_orphans_leaves_no_zombies(gate, apply, home, tmp_path):
    apply('jobs.a.command = "sleep 40 & echo $! >> pids"')
    with processes.worker(home, program=(sys.executable, "-c", SUBREAPER)):
        runs = [gate.trigger("a") for _ in range(3)]
        assert {ended(gate, run).status for run in runs} == {"SUCCESS"}
        eventually(lambda: not any(psutil.pid_exists(int(pid)) for pid in lines(tmp_path / "pids")))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch user")
def test_only_a_worker_with_run_as_switches_user_and_the_home_stays_closed(gate, apply, home):
    apply(f"""
        defaults.cwd = "/"
        jobs.theirs = {{ command = "id -un; cat {home}/peppers", user = "nobody" }}
        jobs.ours.command = "true"
    """)
    theirs = gate.trigger("theirs")
    with working(gate):
        ended(gate, gate.trigger("ours"))
    assert gate.executions.show(theirs.id).status == "ACCEPTED"
    ours = gate.trigger("ours")
    with processes.worker(home, "--run-as", "nobody", env={"LC_ALL": "C"}):
        printed = ended(gate, theirs).output
    assert printed == f"nobody\ncat: {home}/peppers: Permission denied\n"
    assert gate.executions.show(ours.id).status == "ACCEPTED"
    refused = processes.run(home, "worker", "--run-as", "no-such-user", check=False)
    assert (refused.returncode, "no such user" in refused.stderr) == (1, True)
