"""Two servers and two workers on PostgreSQL and Redis, while each of them fails."""

import json
import os
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPException
from types import SimpleNamespace

import pytest

from oncegate import Gate
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support import processes
from tests.support.services import PASSWORD, Postgres, Redis
from tests.support.waiting import eventually

KEYS = int(os.environ.get("FLEET_KEYS", 400))  # `make soak` asks for 1,000
REPEATS, CALLERS = 5, 10
JOBS = """
[jobs.note]
command = "echo $ONCEGATE_PARAM_KEY >> starts"
[jobs.note.params.key]
type = "string"
"""


@pytest.fixture(scope="module")
def services():
    with Postgres() as postgres, Redis() as redis:
        yield postgres, redis


@pytest.fixture
def fleet(services, tmp_path):
    postgres, redis = (service.start() for service in services)
    redis.client.flushall()
    env = {
        "ONCEGATE_DATABASE": postgres.migrated(),
        "ONCEGATE_REDIS_URL": redis.url,
        "ONCEGATE_PEPPER": "a pepper for all of the nodes to share",
        "ONCEGATE_EVIDENCE_DIR": str(tmp_path / "evidence"),
        "ONCEGATE_LEASE": "5s",
    }
    home = tmp_path / "no-home"
    (tmp_path / "jobs.toml").write_text(JOBS)
    with ExitStack() as stack, Gate(Runtime(Setup(home, environ=env)).open()) as gate:
        gate.jobs.apply(tmp_path / "jobs.toml")

        def two(start, *flags, **more):
            with ThreadPoolExecutor(2) as threads:
                starting = [threads.submit(start, home, *flags, env=env | more) for _ in range(2)]
            return [stack.enter_context(each.result()) for each in starting]

        def token(**limits):
            return gate.tokens.create("ci", scopes=["jobs:trigger"], jobs=["note"], **limits)

        def rows(query):
            return postgres.sql(query, env["ONCEGATE_DATABASE"])

        yield SimpleNamespace(
            gate=gate, two=two, token=token, rows=rows, postgres=postgres, redis=redis
        )
    assert not home.exists()


def post(server, path, body, headers):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("POST", path, json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, json.load(response)["data"]


def trigger(server, issued, key):
    headers = {
        "Authorization": f"Bearer {issued.token}",
        "Idempotency-Key": key,
        "Content-Type": "application/json",
    }
    return post(server, "/openapi/v1/jobs/note/executions", {"params": {"key": key}}, headers)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("engine", ["embedded", "celery"])
def test_each_key_runs_once_whatever_dies(fleet, engine, tmp_path):
    servers = fleet.two(processes.serve, "--no-worker")
    workers = fleet.two(processes.worker, ONCEGATE_ENGINE=engine)
    issued = fleet.token(trigger_limit=10**9)

    def kill_a_worker():
        eventually(lambda: all(worker.events("attempt") for worker in workers), 120)
        workers[0].kill()

    in_turn = fleet.postgres.restart, fleet.redis.restart, kill_a_worker, servers[0].kill
    mishaps = {fifth * KEYS * REPEATS // 5: mishap for fifth, mishap in enumerate(in_turn, 1)}

    def insist(number):
        """As a client should: the same key, to the other server, until there is an answer."""
        if number in mishaps:
            mishaps[number]()
        key = f"order-{number // REPEATS:04}"  # neighbours share a key, so they race for it
        for attempt in range(2000):
            try:
                status, execution = trigger(servers[(number + attempt) % 2], issued, key)
            except (OSError, HTTPException):
                continue
            if status != 503:
                assert status in (200, 202)
                return key, status, execution["id"]
            time.sleep(0.05)
        raise AssertionError(f"{key} was never answered")

    with ThreadPoolExecutor(CALLERS) as callers:
        answers = list(callers.map(insist, range(KEYS * REPEATS)))

    def settled():
        time.sleep(0.2)
        return not fleet.rows("SELECT 1 FROM executions WHERE ended_at IS NULL LIMIT 1")

    eventually(settled, 240)
    rows = fleet.rows("SELECT params::json->>'key', id, status, attempt FROM executions")
    told = defaultdict(set)
    for key, _, execution_id in answers:
        told[key].add(execution_id)
    assert len(rows) == KEYS
    assert told == {key: {execution_id} for key, execution_id, _, _ in rows}
    assert max(Counter(key for key, status, _ in answers if status == 202).values()) == 1

    starts = Counter((tmp_path / "starts").read_text().split())
    assert max(starts.values()) == 1
    assert {attempt for *_, attempt in rows} == {1}
    assert {status for _, _, status, _ in rows} <= {"SUCCESS", "LOST"}
    succeeded = {key for key, _, status, _ in rows if status == "SUCCESS"}
    assert succeeded <= starts.keys()
    assert len(succeeded) >= 0.9 * KEYS  # only what was in hand at a failure is lost
    for node in (*servers, *workers):
        assert PASSWORD not in node.log
        assert "Traceback" not in node.log
    assert workers[1].stop() == servers[1].stop() == 0


def test_revocations_and_limits_hold_across_nodes_and_fail_closed(fleet):
    one, other = servers = fleet.two(processes.serve, "--no-worker")
    assert not one.events("limits_not_shared")

    issued = fleet.token()
    assert [trigger(server, issued, "revoked-1")[0] for server in servers] == [202, 200]
    fleet.gate.tokens.revoke(issued.key_id)
    assert [trigger(server, issued, "revoked-1")[0] for server in servers] == [401, 401]

    issued = fleet.token(trigger_limit=3)
    statuses = [trigger(server, issued, "limited-1")[0] for server in servers * 3]
    assert statuses == [202, 200, 200, 429, 429, 429]

    guess = dict.fromkeys(["username", "password", "deviceId", "deviceSecret", "appVersion"], "x")
    headers = {"Content-Type": "application/json"}
    statuses = [post(server, "/api/v1/auth/token", guess, headers)[0] for server in servers * 6]
    assert statuses == [401] * 10 + [429] * 2

    issued = fleet.token(trigger_limit=10**9)

    def refused():
        return trigger(other, issued, "outage-1")[0] == 503

    with fleet.redis.frozen():
        assert refused()
    fleet.redis.stop()
    assert refused()
    assert fleet.rows("SELECT count(*) FROM executions") == [(2,)]
    fleet.redis.start()
    assert trigger(other, issued, "outage-1")[0] == 202
