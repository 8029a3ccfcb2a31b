"""The example applications, as their users would run them."""

import os
import runpy
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from functools import partial

import httpx2

from oncegate import Gate
from tests.support.docs import ROOT
from tests.support.hosts import bearer, client_of, refusal
from tests.support.logins import new_admin
from tests.support.processes import environment
from tests.support.races import at_once
from tests.support.waiting import eventually

EXAMPLES = ROOT / "docs/examples"
KEPT = httpx2.Limits(keepalive_expiry=120)

# The example as it is, but that each answer names its process, with more to watch.
OBSERVED = """
import os, pathlib, time
from fastapi_app import Till, app as shop, gate

@shop.get("/busy")
async def busy() -> None:
    time.sleep(0.05)  # so that another worker takes the next connection

@shop.post("/slow")
@gate.idempotent()
def slow(name: str, till: Till) -> str:
    with open(f"{name}.runs", "a") as runs:
        print(os.getpid(), file=runs)
    while not pathlib.Path(f"{name}.go").exists():
        time.sleep(0.02)
    return "done"

@shop.post("/pay")
@gate.idempotent()
def pay(price: dict[str, float], till: Till) -> int:
    return os.getpid()

@gate.job(schedule="* * * * * ?")
def tick() -> None:
    with open("ticks", "a") as ticks:
        print(os.getpid(), file=ticks)

async def app(scope, receive, send):
    async def signed(message):
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"x-pid", b"%d" % os.getpid())]
        await send(message)

    await shop(scope, receive, signed)
"""


def test_the_starlette_example(home, tmp_path, monkeypatch):
    monkeypatch.setenv("ONCEGATE_HOME", str(home))
    example = runpy.run_path(str(EXAMPLES / "starlette_app.py"))
    gate = example["gate"]
    with gate, gate.testing(tmp_path / "test") as t, client_of(example["app"]) as client:
        headers = bearer(gate.tokens.create("till", scopes="orders:write"), "order-0001")
        tea = {"id": 1, "item": "tea", "by": "till"}
        for _ in range(2):
            assert client.post("/orders?item=tea", headers=headers).json() == tea
        assert client.get("/orders").status_code == 401
        new_admin(gate, client, root="/gate")
        assert client.get("/orders").json() == [tea]
        t.advance("1d")
        t.run()
        assert [gate.executions.output(each.id) for each in gate.executions.list()] == ["orders: 1"]


@contextmanager
def gunicorn(folder):
    (folder / "observed.py").write_text(OBSERVED)
    settings = {"PYTHONPATH": str(EXAMPLES), "PYTHONDONTWRITEBYTECODE": "1", "ONCEGATE_LEASE": "6s"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        flags = "--preload --workers 4 --worker-class uvicorn.workers.UvicornWorker --timeout 120"
        flags += f" --keep-alive 120 --no-control-socket --bind fd://{listener.fileno()}"
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", "observed:app", *flags.split()],
            cwd=folder,
            env=environment(settings),
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        address = listener.getsockname()
    try:
        yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextmanager
def one_client_for_each_worker(address):
    """A client keeps its connection, and so its worker."""
    clients, url = {}, "http://{}:{}".format(*address)

    def meet():
        client = httpx2.Client(base_url=url, timeout=90, limits=KEPT)
        if clients.setdefault(int(client.get("/busy").headers["x-pid"]), client) is not client:
            client.close()

    try:
        eventually(lambda: at_once(*[meet] * 8) and len(clients) == 4, 90)
        yield clients
    finally:
        for client in clients.values():
            client.close()


def test_the_fastapi_example_under_four_preloaded_workers(tmp_path):
    def lines(name):
        return (tmp_path / name).read_text().split() if (tmp_path / name).exists() else []

    def orders():
        with closing(sqlite3.connect(tmp_path / "shop.db", timeout=30)) as db:
            return db.execute("SELECT item, parcels FROM orders ORDER BY item").fetchall()

    with (
        gunicorn(tmp_path) as address,
        one_client_for_each_worker(address) as workers,
        Gate.open(tmp_path / ".oncegate", scopes="orders:write") as gate,
    ):
        till, items = gate.tokens.create("till", scopes="orders:write"), "abcde"

        def order(item, client):
            return client.post("/orders", json={"item": item}, headers=bearer(till, item * 8))

        # One run for each key, whichever workers race for it.
        for number, item in enumerate(items, 1):
            racing = at_once(*(partial(order, item, client) for client in workers.values()))
            assert {int(answer.headers["x-pid"]) for answer in racing} == workers.keys()
            assert {answer.status_code for answer in racing} <= {201, 409}
            for client in workers.values():
                assert order(item, client).json() == {"item": item, "id": number}

        # A number is compared by its value, so every worker gives the first one's answer.
        headers = bearer(till, "pay-0001") | {"Content-Type": "application/json"}
        prices = zip(workers.values(), ["10.5", "10.50", "1.05E1", "10.51"], strict=True)
        *same, other = (
            client.post("/pay", content=f'{{"tea": {price}}}', headers=headers)
            for client, price in prices
        )
        assert [answer.json() for answer in same] == [next(iter(workers))] * 3
        assert other.status_code == 422

        # Each job, triggered or scheduled, runs once among the four.
        eventually(lambda: len(lines("ticks")) >= 2)
        gate.jobs.disable("tick")
        eventually(lambda: all(each.status.final for each in gate.executions.list(limit=1000)))
        assert orders() == [(item, 1) for item in items]
        ticks = gate.executions.list(job="tick", limit=1000)
        assert len({each.scheduled_for for each in ticks}) == len(ticks)
        assert len(lines("ticks")) == sum(each.status == "SUCCESS" for each in ticks)

        def hang_up_on(name):
            fields = "".join(f"{k}: {v}\r\n" for k, v in bearer(till, name * 2).items())
            with socket.create_connection(address) as line:
                line.sendall(f"POST /slow?name={name} HTTP/1.1\r\nHost: a\r\n{fields}\r\n".encode())
                return int(eventually(lambda: lines(f"{name}.runs"))[0])

        def repeat(name):
            client = next(iter(workers.values()))
            return client.post(f"/slow?name={name}", headers=bearer(till, name * 2))

        # A caller that hangs up finds the answer later.
        hang_up_on("left")
        assert refusal(repeat("left")) == (409, "idempotency_request_in_progress")
        (tmp_path / "left.go").touch()
        eventually(lambda: repeat("left").json() == "done")

        # A worker that is killed leaves the outcome unknown.
        os.kill(victim := hang_up_on("kill"), signal.SIGKILL)
        workers.pop(victim).close()
        eventually(lambda: refusal(repeat("kill")) == (409, "idempotency_outcome_unknown"))
        assert len(lines("left.runs")) == len(lines("kill.runs")) == 1

        gate.tokens.revoke(till.key_id)
        for client in workers.values():
            assert refusal(order("a", client)) == (401, "invalid_token")
