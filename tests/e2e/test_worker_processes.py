"""Real workers and servers, and what signals do to their runs."""

import fcntl
import os
import signal
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path

import httpx2
import psutil
import pytest

from tests.support import processes
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, alive, ended, history, lines, working

# An attempt fails at once if an earlier one, or its child, still holds the lock.
ALONE = "exec 9> lock; flock -n 9 || exit 7"


@pytest.fixture
def clock():
    return None


@pytest.fixture
def gate_settings():
    return {"drain": "1s"}


def freeze(worker, database):
    """SIGSTOP, at a moment when it holds no lock: on SQLite that would stop every writer."""
    process = psutil.Process(worker.pid)

    def frozen():
        process.suspend()
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        try:
            for name in "turnstile", "lock":
                with Path(f"{database}-{name}").open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            process.resume()

    eventually(frozen)


def test_a_killed_workers_runs_die_with_it_and_are_lost_or_retried(gate, apply, home, tmp_path):
    apply(f"""
        [defaults]
        overlap = "skip"
        [jobs.once]
        command = "echo $$ >> pids; {UNTIL_GO}"
        [jobs.again]
        command = "{ALONE}; echo $$ >> pids; {UNTIL_GO}"
        retries = 1
    """)
    with processes.worker(home) as worker:
        once, again = gate.trigger("once"), gate.trigger("again")
        commands = lines(tmp_path / "pids", 2)
        processes.end_command_workers(home)
        worker.kill()
    eventually(lambda: not any(map(alive, commands)))
    (tmp_path / "go").touch()
    with working(gate):
        assert history(ended(gate, once)) == ["accepted", "running", "lost"]
        assert history(ended(gate, again))[2:] == ["lost", "running", "success"]
        assert ended(gate, gate.trigger("once")).status == "SUCCESS"


def test_a_frozen_worker_is_succeeded_and_its_late_word_changes_nothing(
    gate, apply, home, database, tmp_path
):
    apply(f"""
        [jobs.a]
        command = "{ALONE}; echo $$ >> pids; [ $ONCEGATE_ATTEMPT = 2 ] || sleep 120"
        lease = "5s"
        retries = 1
    """)
    with processes.worker(home) as worker:
        execution = gate.trigger("a")
        lines(tmp_path / "pids")
        [command_worker] = processes.command_workers(home)
        freeze(worker, database)
        command_worker.suspend()
        with working(gate):
            done = ended(gate, execution)
        assert history(done)[-3:] == ["lost", "running", "success"]
        os.kill(worker.pid, signal.SIGCONT)
        command_worker.resume()
        [late] = eventually(lambda: worker.events("attempt"))
        assert late["code"] == "lease_lost"
    assert gate.executions.show(execution.id) == done


def test_ctrl_c_lets_runs_end_claims_no_more_and_stops_the_rest(gate, apply, home, tmp_path):
    apply(f"""
        jobs.brief.command = "echo $$ >> pids; {UNTIL_GO}"
        jobs.endless.command = "echo $$ >> pids; sleep 120"
    """)
    env = {"ONCEGATE_DRAIN": "3s"}
    with processes.worker(home, env=env) as worker:
        started = [gate.trigger(job) for job in ("brief", "endless")]
        commands = lines(tmp_path / "pids", 2)
        worker.popen.send_signal(signal.SIGINT)
        eventually(lambda: worker.events("draining"))
        (tmp_path / "go").touch()
        ended(gate, started[0])
        started.append(gate.trigger("brief"))
        assert worker.popen.wait(60) == 0
    brief, endless, unclaimed = (gate.executions.show(each.id) for each in started)
    assert (brief.status, endless.status, unclaimed.status) == ("SUCCESS", "LOST", "ACCEPTED")
    assert endless.reason == "Its worker shut down before it ended."
    assert not any(map(alive, commands))


def test_a_worker_apart_from_the_server_shows_its_output_live(gate, apply, home, tmp_path):
    apply(f'jobs.a.command = "echo one; {UNTIL_GO}; echo two"')
    token = gate.tokens.create("ci", scopes=["jobs:trigger", "executions:read"], jobs="a").token
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "order-0001"}
    with ExitStack() as stack:
        server = stack.enter_context(processes.serve(home, "--no-worker"))
        http = stack.enter_context(closing(httpx2.Client(headers=headers, trust_env=False)))
        answer = http.post(f"{server.url}/openapi/v1/jobs/a/executions", timeout=60)
        execution_id = answer.json()["data"]["id"]
        following = processes.Process(home, "executions", "output", execution_id, "--follow")
        stack.enter_context(following)
        worker = stack.enter_context(processes.worker(home))
        following.wait_until(lambda: following.log == "one\n")
        (tmp_path / "go").touch()
        assert (following.popen.wait(60), following.log) == (0, "one\ntwo\n")
        shown = http.get(f"{server.url}/openapi/v1/executions/{execution_id}", timeout=60)
    assert shown.json()["data"]["status"] == "SUCCESS"
    assert f":{worker.pid}:" in gate.executions.show(execution_id).worker


def test_two_schedulers_fire_each_slot_once(gate, apply, home, tmp_path):
    names = [f"job{number}" for number in range(5)]
    with processes.Process(home, "worker") as one, processes.worker(home) as two:
        one.wait_until(lambda: one.events("working"))
        apply(
            'defaults.command = "echo $ONCEGATE_EXECUTION_ID >> log"\n'
            'defaults.schedule = "* * * * * ?"' + "".join(f"\n[jobs.{name}]" for name in names)
        )
        lines(tmp_path / "log", 3 * len(names))
        for name in names:
            gate.jobs.disable(name)
        fired = [ended(gate, each) for each in gate.executions.list(limit=1000)]
        assert '"level":"error"' not in one.log + two.log
    ran = [each.id for each in fired if each.status == "SUCCESS"]
    assert sorted(lines(tmp_path / "log")) == sorted(ran)
    for name in names:
        own = [each for each in fired[::-1] if each.job_name == name]
        for earlier, later in pairwise(own):
            gap = (later.scheduled_for - earlier.scheduled_for).total_seconds()
            assert gap == 1 or (gap > 1 and earlier.status == "SKIPPED")  # the machine stalled
