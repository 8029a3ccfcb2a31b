"""A server and a worker on PostgreSQL, while its primary and its standby change places."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from oncegate import Gate
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.faults.test_fleet import JOBS, trigger
from tests.support import processes
from tests.support.services import Postgres
from tests.support.waiting import eventually

LISTENERS = "SELECT pid FROM pg_stat_activity WHERE query ~ '^(LISTEN|SHOW transaction_read)'"


def test_every_acknowledged_key_replays_after_a_failover(tmp_path):
    with ExitStack() as stack:
        old = stack.enter_context(Postgres())
        new = stack.enter_context(Postgres(standby_of=old))
        old.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        old.sql("SELECT pg_reload_conf()")
        eventually(lambda: old.sql("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"))
        env = {
            "ONCEGATE_DATABASE": f"{old.url().rpartition('/')[0]},127.0.0.1:{new.port}/postgres",
            "ONCEGATE_PEPPER": "a pepper for all of the nodes to share",
            "ONCEGATE_EVIDENCE_DIR": str(tmp_path / "evidence"),
        }
        home, jobs = tmp_path / "no-home", tmp_path / "jobs.toml"
        jobs.write_text(JOBS)
        gate = stack.enter_context(Gate(Runtime(Setup(home, environ=env)).create()))
        gate.jobs.apply(jobs)
        issued = gate.tokens.create("ci", scopes="jobs:trigger", jobs="note", trigger_limit=10**9)
        threads = stack.enter_context(ThreadPoolExecutor(4))
        starting = threads.submit(processes.worker, home, env=env)
        try:
            server = stack.enter_context(processes.serve(home, "--no-worker", env=env))
        finally:
            stack.enter_context(starting.result())
        acknowledged, numbers, enough = {}, itertools.count(), threading.Event()
        stack.callback(enough.set)

        def load():
            while not enough.wait(0.02):
                status, execution = trigger(server, issued, key := f"order-{next(numbers):04}")
                assert status in (202, 503)
                if status == 202:
                    acknowledged[key] = execution["id"]

        callers = [threads.submit(load) for _ in range(4)]
        eventually(lambda: len(acknowledged) > 20)
        old.stop()
        (old.folder / "data/standby.signal").touch()
        old.start()  # The first address now takes connections, and stays read-only for good.
        time.sleep(1)
        assert new.sql("SELECT pg_promote()") == [(True,)]
        before = len(acknowledged)
        eventually(lambda: len(acknowledged) > before + 20, 10)
        enough.set()
        for caller in callers:
            caller.result()

        for key, execution_id in acknowledged.items():
            status, execution = trigger(server, issued, key)
            assert (status, execution["id"]) == (200, execution_id)
        eventually(lambda: new.sql(LISTENERS), 10)
        assert gate.executions.wait(execution_id, timeout=10).status == "SUCCESS"
        assert old.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'oncegate'") == []
        starts = (tmp_path / "starts").read_text().split()
        assert len(starts) == len(set(starts))
