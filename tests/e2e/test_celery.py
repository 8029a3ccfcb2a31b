"""The Celery engine, with real workers: `oncegate worker`, and a host's own."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from celery import Celery

from oncegate import Gate
from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.bootstrap import celery
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.entrypoints.worker import Worker
from tests.support import docs, processes
from tests.support.services import PASSWORD, Redis
from tests.support.waiting import eventually

JOBS = """
[jobs.note]
command = "echo $ONCEGATE_EXECUTION_ID >> notes; echo noted"
[jobs.second-time]
command = "test -e tried || { touch tried; exit 7; }"
retries = 1
[jobs.endless]
command = "echo started; sleep 600"
[jobs.slow]
command = "sleep 600"
timeout = "1s"
[jobs.current]
python = "oncegate:current"
[jobs.gated]
command = "until test -e open; do sleep 0.05; done"
"""


@pytest.fixture
def broker():
    with Redis() as server:
        yield server


@pytest.fixture
def env(broker, database):
    return {
        "ONCEGATE_DATABASE": database,
        "ONCEGATE_ENGINE": "celery",
        "ONCEGATE_REDIS_URL": broker.url,
        "ONCEGATE_LEASE": "5s",
    }


@pytest.fixture
def database(postgres):
    return postgres.wiped()


@pytest.fixture
def gate(home, env, tmp_path):
    (tmp_path / "jobs.toml").write_text(JOBS)
    with Gate(Runtime(Setup(home, environ=env)).open()) as gate:
        gate.jobs.apply(tmp_path / "jobs.toml")
        yield gate


def ended(gate, execution):
    return gate.executions.wait(execution.id, timeout=60)


def running(gate, job):
    execution = gate.trigger(job)
    eventually(lambda: gate.executions.show(execution.id).status == "RUNNING", 60)
    return execution


def test_a_celery_worker_keeps_every_promise_of_the_embedded_one(gate, home, env, broker, tmp_path):
    with processes.worker(home, env=env) as worker:
        endless = running(gate, "endless")
        slow, retried, note = map(gate.trigger, ["slow", "second-time", "note"])
        eventually(lambda: gate.executions.show(endless.id).output == "started\n")
        assert (ended(gate, note).status, ended(gate, note).output) == ("SUCCESS", "noted\n")
        assert ended(gate, slow).status == "TIMED_OUT"
        assert (ended(gate, retried).status, ended(gate, retried).retry_count) == ("SUCCESS", 1)

        asks = ended(gate, gate.trigger("current"))
        assert f"execution_id='{asks.id}', job='current', attempt=1" in asks.output

        dispatcher = celery.dispatcher(gate._runtime.settings)
        dispatcher.send("worker", [note.id, endless.id, "nonsense"] * 3)
        dispatcher.close()
        later = ended(gate, gate.trigger("note"))
        assert (tmp_path / "notes").read_text().split() == [note.id, later.id]

        def lease_end():
            return gate._runtime.store.read(lambda tx: tx.executions.get(endless.id)).lease_ends_at

        before = lease_end()
        eventually(lambda: lease_end() > before)
        gate.executions.cancel(endless.id)
        assert ended(gate, endless).status == "CANCELLED"
        assert ended(gate, endless).output == "started\n"

        gated = running(gate, "gated")
        worker.popen.send_signal(signal.SIGTERM)
        eventually(lambda: worker.events("draining"))
        (tmp_path / "open").touch()
        assert worker.popen.wait(60) == 0
    assert ended(gate, gated).status == "SUCCESS"
    assert all(line.startswith("{") for line in worker.log.splitlines()), worker.log
    assert PASSWORD not in worker.log


def test_what_outlasts_the_drain_is_stopped_and_recorded(gate, home, env):
    with processes.worker(home, env=env | {"ONCEGATE_DRAIN": "1s"}) as worker:
        endless = running(gate, "endless")
        assert worker.stop() == 0
    lost = gate.executions.show(endless.id)
    assert (lost.status, lost.reason) == ("LOST", "Its worker shut down before it ended.")


@contextmanager
def celery_worker(folder, env):
    command = [sys.executable, "-m", "celery", "-A", "shop", "worker", "-c2", "--without-mingle"]
    with (folder / "celery.log").open("w") as log:
        worker = subprocess.Popen(
            command, cwd=folder, env=processes.environment(env), stdout=log, stderr=log
        )
    try:
        yield
    finally:
        for process in [*psutil.Process(worker.pid).children(), worker]:
            process.kill()
        worker.wait()
        print((folder / "celery.log").read_text())


def test_a_hosts_own_celery_app_runs_jobs_even_after_their_messages_were_lost(
    gate, home, env, broker, tmp_path
):
    own_task = "@app.task\ndef touch():\n    open('touched', 'w').close()\n"
    (tmp_path / "shop.py").write_text(docs.block("many-machines.md", "shop.py") + own_task)
    relay = Worker(gate._runtime, serving=True).start()
    try:
        note = gate.trigger("note")
        eventually(lambda: broker.client.llen("oncegate.worker"))
        broker.restart()
        assert gate.executions.show(note.id).status == "ACCEPTED"
        with celery_worker(tmp_path, env | {"ONCEGATE_HOME": str(home)}):
            assert ended(gate, note).status == "SUCCESS"
            report = ended(gate, gate.trigger("report", params={"day": "friday"}))
            assert report.status == "SUCCESS"
            assert "friday" in report.output
            with Celery(broker=broker.url, set_as_current=False) as app:
                app.send_task("shop.touch")
            eventually((tmp_path / "touched").exists)
    finally:
        relay.stop()
    assert (tmp_path / "notes").read_text().split() == [note.id]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs the setting 'redis_url' or 'broker_url'"),
        ({"broker_url": "nonsense://:s3cret@127.0.0.1"}, "'broker_url' must be the URL"),
        ({"broker_url": "redis://:s3cret/x@127.0.0.1"}, "'broker_url' must be the URL"),
        ({"broker_url": "127.0.0.1"}, "'broker_url' must be the URL"),
    ],
)
def test_a_missing_or_wrong_broker_is_named(home, settings, cause):
    runtime = Runtime(Setup(home, arguments={"engine": "celery", **settings}, environ={}))
    with pytest.raises(Misconfigured, match=cause) as raised:
        Worker(runtime)
    assert "s3cret" not in str(raised.value)


def test_attaching_without_the_engine_is_refused(home):
    with pytest.raises(Misconfigured, match="'engine'"):
        Gate(Runtime(Setup(home, environ={}))).attach_celery(Celery(set_as_current=False))


def test_a_pool_holds_over_celery_workers(gate, home, env, tmp_path):
    (tmp_path / "pools.toml").write_text("""
        [pools]
        one = 1
        [jobs.alone]
        command = "mkdir taken && sleep 0.1 && rmdir taken"
        pool = "one"
    """)
    gate.jobs.apply(tmp_path / "pools.toml")
    started = [gate.trigger("alone") for _ in range(4)]
    with processes.worker(home, env=env):
        assert {ended(gate, each).status for each in started} == {"SUCCESS"}
        assert len(gate.workers.list()) == 1
