"""A small shop's gate after a month of work: something for every page of the console to show."""

import random
import struct
import zlib
from datetime import UTC, datetime, timedelta

from starlette.testclient import TestClient

from oncegate import Gate
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.ports.work import Report
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import lifecycle
from oncegate.usecases.workers import attempts
from tests.support.clock import HeldClock
from tests.support.driver import begin
from tests.support.logins import PASSWORD, buyer_headers

DAY = timedelta(days=1)
JOBS = """
[jobs.daily-report]
group = "finance"
description = "Yesterday's sales, as a PDF"
command = ["./report.sh", "--pdf"]
schedule = "0 9 * * 1-5"
timezone = "Asia/Shanghai"
params.day = { type = "string", default = "yesterday", description = "A date, or a weekday" }
params.region = { type = "string", choices = ["all", "eu", "apac"], default = "all" }
params.draft = { type = "boolean", default = false }

[jobs.reconcile-payments]
group = "finance"
description = "Match payouts against orders"
command = ["./reconcile.sh"]
schedule = "30 2 * * *"

[jobs.backup-database]
group = "ops"
description = "Dump, encrypt and upload"
command = ["./backup.sh"]
schedule = "0 3 * * *"
timezone = "Europe/Berlin"

[jobs.deploy-storefront]
group = "ops"
description = "Roll out a tagged release"
command = "echo Pulling $ONCEGATE_PARAM_VERSION; sleep 1; echo Draining web-1; sleep 600"
params.version = { type = "string", required = true, pattern = "v[0-9.]+" }

[jobs.purge-carts]
group = "shop"
description = "Drop carts idle for 30 days"
command = ["./purge.sh"]
schedule = "0 4 * * 0"

[jobs.sync-inventory]
group = "shop"
description = "Stock levels from the warehouse"
command = ["./sync.sh"]
schedule = "0 */6 * * *"
timeout = "2m"

[jobs.place-order]
group = "buying"
description = "Buy from a supplier's app"
device = true
params.sku = { type = "string", default = "TEA-0042" }
notify = [{ url = "RECEIVER/orders", secret_env = "HOOK_SECRET" }]
"""

# For each job: its usual seconds, and its results, oldest first.
HISTORY = {
    "daily-report": (42, "......x..........x............"),
    "reconcile-payments": (190, "......x..x"),
    "backup-database": (430, ".........."),
    "deploy-storefront": (75, "..c...."),
    "purge-carts": (3, "...."),
    "sync-inventory": (18, "...t......"),
}
OUTCOMES = {
    ".": Outcome(Status.SUCCESS, exit_code=0),
    "x": Outcome(
        Status.FAILED,
        message("command_exited", "The command exited with code %(code)s.", code=1),
        1,
    ),
    "t": Outcome(
        Status.TIMED_OUT,
        message("timed_out", "It ran past its timeout of %(timeout)s.", timeout="2m"),
    ),
    "c": Outcome(Status.CANCELLED, message("cancelled_running", "Cancelled while it ran.")),
}
ENV = {"HOOK_SECRET": "whsec_" + "A" * 32}
OUTPUT = b"Connecting to the order database\nRead 12,480 orders\n\x1b[32mWrote 14 pages\x1b[0m\n"


def png(width=320, height=200):
    def chunk(kind, data):
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + bytes([120, 130 + y // 4, 220]) * width for y in range(height))
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def fill(home, receiver):
    """Fill a new home. Returns the id of an execution that has evidence and a webhook."""
    now = datetime.now(UTC)
    clock = HeldClock(now)
    runtime = Runtime(Setup(home, environ={}, clock=clock, bcrypt_cost=4)).create()
    with Gate(runtime, worker=False) as gate:
        (home.parent / "jobs.toml").write_text(JOBS.replace("RECEIVER", receiver.url))
        gate.jobs.apply(home.parent / "jobs.toml")
        gate.users.create("ada", role="admin", password=PASSWORD, can="tokens:*")
        _history(runtime, clock, now)
        clock.now = now - timedelta(minutes=20)
        gate.jobs.disable("purge-carts")
        with TestClient(gate.app, client=("127.0.0.1", 50000)) as http:
            _tokens(gate, http)
            return _purchase(gate, http, clock)


def _history(runtime, clock, now):
    chance = random.Random(7)
    runs = [
        (time, name, seconds, mark)
        for name, (seconds, marks) in HISTORY.items()
        for time, mark in zip(_times(runtime, name, now), reversed(marks), strict=False)
    ]
    for clock.now, name, seconds, mark in sorted(runs):
        running = runtime.store.write(_start, runtime.policy, name)
        share = {".": chance.uniform(0.75, 1.3), "t": 120 / seconds}.get(mark, 0.3)
        clock.now += timedelta(seconds=seconds * share)
        runtime.store.write(_finish, runtime.policy, running, OUTCOMES[mark])


def _times(runtime, name, now):
    """When a job has run, newest first."""
    rules, time, times = (
        runtime.store.read(granted_jobs.lookup, "default", name).rules,
        now - 60 * DAY,
        [],
    )
    while (
        time := jobs.next_slot(rules, runtime.calendar, time) or time + 1.9 * DAY
    ) < now - DAY / 48:
        times.append(time)
    return times[::-1]


def _start(tx, policy, name):
    job = granted_jobs.lookup(tx, "default", name)
    if job.rules.schedule:
        start = Start(Cause.SCHEDULE, "gate:scheduler", slot=tx.now)
    else:
        start = Start(Cause.TOKEN, "service:ci", {"version": "v2.14.0"})
    waiting = lifecycle.start(tx, job, start)
    return begin(tx, "worker:app-1", policy, waiting).execution


def _finish(tx, policy, running, outcome):
    end = Report(running.id, running.attempt, 0, NewOutput.of(OUTPUT), outcome, within_lease=True)
    attempts.report(tx, Claimant(running.holder), policy, [end])


def _tokens(gate, http):
    scopes = ["jobs:read", "jobs:trigger", "executions:read"]
    gate.tokens.revoke(gate.tokens.create("old-cron", scopes=scopes[1], groups="ops").key_id)
    gate.tokens.create("prometheus", scopes="metrics:read", allow_ips="192.0.2.0/24")
    gate.tokens.create("erp", scopes=scopes[:2], groups=["finance", "shop"], expires="5d")
    ci = gate.tokens.create("ci", scopes=scopes, jobs="deploy-storefront")
    http.get("/openapi/v1/jobs", headers={"Authorization": f"Bearer {ci.token}"})


def _purchase(gate, http, clock):
    gate.users.create("bea", role="buyer", password=PASSWORD)
    gate.devices.revoke(gate.devices.issue("Lost tablet", kind="paired", groups="buying").id)
    gate.devices.issue("Warehouse scanner", jobs="sync-inventory")
    phone = buyer_headers(http, gate.devices.issue("Bea's phone", kind="paired", groups="buying"))
    execution = gate.trigger("place-order").id
    url = f"/api/v1/device/executions/{execution}"
    http.post("/api/v1/device/claims", headers=phone | {"Idempotency-Key": "claim-0001"})
    clock.advance("52s")
    for file in ("confirmation.png", png()), ("invoice.pdf", b"%PDF-1.7"):
        http.post(f"{url}/evidence", headers=phone, files={"file": file}).raise_for_status()
    result = {"attempt": 1, "status": "SUCCESS", "output": "Ordered 12 of TEA-0042\nOrder 88213\n"}
    http.post(f"{url}/result", headers=phone, json=result).raise_for_status()
    return execution
