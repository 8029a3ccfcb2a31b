"""Commands go on through whatever happens to the gate or its database."""

import shutil
import signal
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from oncegate import Gate
from oncegate.adapters.sql import migrations
from tests.support import processes
from tests.support.docs import ROOT
from tests.support.nginx import is_open
from tests.support.services import Postgres
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, alive, ended, history, lines, sql, working

COUNTS = "echo $$ >> pids; n=0; until [ -e go ]; do echo $((n+=1)); sleep 0.02; done; echo $n > n"


@pytest.fixture
def clock():
    return None


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def counted(folder):
    return "".join(f"{n + 1}\n" for n in range(int((folder / "n").read_text())))


def assert_nothing_is_left(home):
    """Only the gate that is up has files in the spool."""
    eventually(lambda: not processes.command_workers(home))
    eventually(
        lambda: sorted(e.suffix for e in home.glob("spool/*")) in ([], [".running", ".sock"])
    )


def test_a_command_goes_on_through_a_restart_and_a_kill(gate, apply, home, tmp_path, stack):
    apply(f"""
        jobs.long.command = "{COUNTS}"
        jobs.endless.command = "echo $$ >> pids; sleep 120"
    """)
    first = stack.enter_context(processes.serve(home))
    assert not processes.command_workers(home)
    long, endless = gate.trigger("long"), gate.trigger("endless")
    lines(tmp_path / "pids", 2)
    assert first.stop() == 0
    assert [each["count"] for each in first.events("commands_go_on")] == [2]

    second = stack.enter_context(processes.serve(home, port=first.port))
    gate.executions.cancel(endless.id)
    assert ended(gate, endless).status == "CANCELLED"
    second.kill()

    stack.enter_context(processes.worker(home))
    (tmp_path / "go").touch()
    done = ended(gate, long)
    assert (history(done), done.output) == (["accepted", "running", "success"], counted(tmp_path))
    assert_nothing_is_left(home)


def test_outcomes_wait_on_disk_without_secrets_and_timeouts_hold(gate, apply, home, tmp_path):
    apply(f"""
        [jobs.brief]
        command = '''echo $$ >> pids; {UNTIL_GO}; echo "is $ONCEGATE_PARAM_KEY"
            echo "{{\\"key\\": \\"$ONCEGATE_PARAM_KEY\\"}}" > $ONCEGATE_RESULT'''
        params.key = {{ type = "string", secret = true }}
        [jobs.slow]
        command = "echo $$ >> pids; sleep 120"
        timeout = "2s"
    """)
    with processes.worker(home):
        brief = gate.trigger("brief", params={"key": "hunter2-hunter2"})
        slow = gate.trigger("slow")
        commands = lines(tmp_path / "pids", 2)
    (tmp_path / "go").touch()
    eventually(lambda: sum(each.stat().st_size > 0 for each in home.glob("spool/*.outcome")) == 2)
    assert not any(map(alive, commands))
    assert not any(b"hunter2" in each.read_bytes() for each in home.glob("spool/*.outcome"))
    processes.end_command_workers(home)  # as when the machine is rebooted
    with processes.worker(home):
        brief, slow = ended(gate, brief), ended(gate, slow)
        assert_nothing_is_left(home)
    assert (brief.status, brief.output, brief.result) == ("SUCCESS", "is ***\n", None)
    assert (slow.status, slow.reason) == ("TIMED_OUT", "It ran past its timeout of 2s.")


def test_a_remote_worker_delivers_what_it_had_when_it_was_killed(
    gate, apply, home, tmp_path, stack
):
    apply(f"""
        defaults.runs_on = "web"
        jobs.brief.command = "echo $$ >> pids; {UNTIL_GO}; seq 200000"
        jobs.brief.output_limit = "2MiB"
        jobs.endless.command = "echo $$ >> pids; sleep 120"
    """)
    issued = gate.devices.issue("web-1", kind="worker", labels="web", groups="default")
    (tmp_path / "web-1.json").write_text(issued.model_dump_json())
    server = stack.enter_context(processes.serve(home))
    start = partial(
        processes.worker, home, "--url", server.url, "--credential", "web-1.json", cwd=tmp_path
    )
    with start():
        brief, endless = gate.trigger("brief"), gate.trigger("endless")
        lines(tmp_path / "pids", 2)
        server.kill()
        (tmp_path / "go").touch()
        kept = partial(tmp_path.glob, ".oncegate-spool/*.outcome")
        eventually(lambda: any(each.read_bytes().endswith(b"}") for each in kept()))
    with start() as successor:
        stack.enter_context(processes.serve(home, port=server.port))
        brief, endless = ended(gate, brief), ended(gate, endless)
        eventually(lambda: not [*tmp_path.glob(".oncegate-spool/*")])
        assert successor.stop() == 0
    assert (brief.status, brief.output.split()) == ("SUCCESS", [*map(str, range(1, 200_001))])
    assert (endless.status, endless.reason) == ("LOST", "Its worker died, and its job with it.")


def test_a_dead_command_worker_is_replaced_and_its_command_is_lost_at_once(
    gate, apply, home, tmp_path
):
    apply("""
        [jobs.a]
        command = "echo $$ >> pids; [ $ONCEGATE_ATTEMPT = 2 ] || sleep 120"
        retries = 1
    """)
    with processes.worker(home, env={"ONCEGATE_CONCURRENCY": "1"}):
        execution = gate.trigger("a")
        lines(tmp_path / "pids")
        processes.end_command_workers(home)
        done = ended(gate, execution)
    assert history(done)[2:] == ["lost", "running", "success"]
    assert done.history[2].reason == "Its worker died, and its job with it."


def test_a_command_that_a_killed_gate_had_not_handed_over_is_lost_at_once(
    gate, apply, home, tmp_path
):
    apply('jobs.a.command = "true"')
    with processes.worker(home) as killed:
        ended(gate, gate.trigger("a"))
        [command_worker] = processes.command_workers(home)
        command_worker.suspend()
        execution = gate.trigger("a")
        eventually(lambda: gate.executions.show(execution.id).status == "RUNNING")
        killed.kill()
    command_worker.resume()
    with working(gate):
        assert ended(gate, execution).status == "LOST"


def test_the_port_is_free_during_a_drain_and_ctrl_c_stops_earlier_commands(
    gate, apply, home, tmp_path, stack
):
    (tmp_path / "waits.py").write_text(
        "import pathlib, time\n"
        "def run():\n"
        f"    open({str(tmp_path / 'pids')!r}, 'a').write('0\\n')\n"
        f"    while not pathlib.Path({str(tmp_path / 'go')!r}).exists(): time.sleep(0.02)\n"
    )
    apply("""
        jobs.function.python = "waits:run"
        jobs.endless.command = "echo $$ >> pids; sleep 120"
    """)
    old = stack.enter_context(processes.serve(home))
    function, endless = gate.trigger("function"), gate.trigger("endless")
    [command] = set(lines(tmp_path / "pids", 2)) - {"0"}
    old.popen.terminate()
    eventually(lambda: not is_open(old.port))
    new = stack.enter_context(processes.serve(home, port=old.port, env={"ONCEGATE_DRAIN": "1s"}))
    assert old.popen.poll() is None
    (tmp_path / "go").touch()
    assert (ended(gate, function).status, old.popen.wait(60)) == ("SUCCESS", 0)
    eventually(lambda: old.log.count('"event":"connected"') == 2)

    new.popen.send_signal(signal.SIGINT)
    assert (new.popen.wait(60), alive(command)) == (0, False)
    assert gate.executions.show(endless.id).reason == "Its worker shut down before it ended."
    assert_nothing_is_left(home)


def test_commands_go_on_through_an_outage_of_the_database(home, tmp_path, stack):
    """The outage is longer than the lease, and one command ends as it begins."""
    postgres = stack.enter_context(Postgres())
    (tmp_path / "jobs.toml").write_text(f"""
        defaults = {{ retries = 1, lease = "1s", lost_after = "10m" }}
        jobs.brief.command = "echo $$ >> pids; until [ -e down ]; do sleep 0.02; done; echo done"
        jobs.long.command = "{COUNTS}"
    """)
    url = postgres.empty()
    gate = stack.enter_context(Gate.create(home, database=url, worker=False))
    gate.jobs.apply(tmp_path / "jobs.toml")
    stack.enter_context(processes.worker(home, env={"ONCEGATE_DATABASE": url}))
    brief, long = gate.trigger("brief"), gate.trigger("long")
    lines(tmp_path / "pids", 2)
    postgres.stop()
    (tmp_path / "down").touch()
    time.sleep(2.5)
    postgres.start()
    brief = ended(gate, brief)
    (tmp_path / "go").touch()
    long = ended(gate, long)
    assert (brief.status, brief.output) == ("SUCCESS", "done\n")
    assert (long.status, long.output) == ("SUCCESS", counted(tmp_path))
    assert len(lines(tmp_path / "pids")) == 2


NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{latest}"


def upgrade():
    op.add_column("executions", sa.Column("added", sa.Text()))
"""


def test_a_command_spans_an_upgrade_of_the_files_and_the_schema(gate, apply, home, tmp_path, stack):
    def install(name):
        folder = tmp_path / name
        shutil.copytree(ROOT / "oncegate", folder / "oncegate")
        start = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
        start += "runpy.run_module('oncegate', run_name='__main__')"
        return folder, {"program": (sys.executable, "-c", start, str(folder))}

    leaves = "cp n $ONCEGATE_FILES; echo {} > $ONCEGATE_RESULT"
    apply(f'jobs.long.command = "{COUNTS}; {leaves}"')
    execution = gate.trigger("long")
    folder, program = install("site")
    old = stack.enter_context(processes.serve(home, **program))
    lines(tmp_path / "pids")
    [worker] = processes.command_workers(home)
    assert str(folder) in worker.cmdline()
    assert old.stop() == 0

    # The old files are gone, and the new ones have one more migration.
    shutil.rmtree(folder)
    folder, program = install("site-new")
    versions = folder / "oncegate" / Path(migrations.__file__).parent.relative_to(ROOT / "oncegate")
    (versions / "versions/9999_added.py").write_text(NEXT_MIGRATION.format(latest=migrations.HEAD))
    processes.run(home, "db", "upgrade", **program)
    assert sql(home / "oncegate.db", "SELECT added FROM executions") == [(None,)]

    stack.enter_context(processes.serve(home, **program))
    (tmp_path / "go").touch()
    done = ended(gate, execution)
    assert (history(done), done.output) == (["accepted", "running", "success"], counted(tmp_path))
    assert (done.result, len(gate.executions.files(done.id))) == ({}, 1)
    assert_nothing_is_left(home)
    assert '"error":"Unavailable"' in old.log
    assert "ModuleNotFoundError" not in old.log
