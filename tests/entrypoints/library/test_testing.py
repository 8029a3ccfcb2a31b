import asyncio
import select
import socket
import threading
from datetime import UTC, datetime, timedelta

import pytest
from starlette.responses import JSONResponse

from oncegate import Gate, Invalid
from tests.support.hosts import bearer, client_of, starlette_app
from tests.support.logins import PASSWORD, device_headers

MONDAY = datetime(2027, 1, 4, 8, tzinfo=UTC)


@pytest.fixture
def real(home):
    with Gate.open(home, scopes=["orders:write"]) as gate:
        yield gate


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "test"


def working():
    return {each for each in threading.enumerate() if each.name == "oncegate-executor"}


def test_the_app_and_the_guards_follow_the_swap_and_its_end(real, folder):
    handler = real.require_token("orders:write")(real.idempotent(lambda request: JSONResponse(1)))
    client = client_of(starlette_app(real, handler))

    def issue():
        return bearer(real.tokens.create("ci", scopes=["orders:write", "metrics:read"]), "order-01")

    def statuses(headers):
        return {client.get(path, headers=headers).status_code for path in ("/it", "/gate/metrics")}

    def fail_inside():
        with real.testing(folder):
            raise KeyError

    outside = issue()
    with real.testing(folder) as t:
        inside = issue()
        assert (statuses(inside), statuses(outside), t.home) == ({200}, {401}, folder)
        t.advance("90d")
        assert statuses(inside) == {401}
    with pytest.raises(KeyError):
        fail_inside()
    assert (statuses(inside), statuses(outside)) == ({401}, {200})


def test_only_harmless_settings_from_code_are_kept(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("ONCEGATE_READ_LIMIT", "1")
    monkeypatch.setenv("ONCEGATE_DATABASE", str(tmp_path / "env.db"))
    secrets = {"pepper": "p" * 32, "old_peppers": ["o" * 32], "evidence_dir": tmp_path / "evidence"}
    options = {"database": tmp_path / "real.db", "scopes": "a:b", "host_limit": 7, **secrets}
    with Gate.create(tmp_path / "real", "shop", **options) as gate:
        with gate.testing(folder, concurrency=1):
            gate.tokens.create("ci", scopes="a:b")
            gate.users.create("ada", role="admin", password=PASSWORD)
            settings, tenant = gate._runtime.settings, gate._runtime.local_caller.tenant
            assert (
                "$04$" in gate._runtime.store.read(lambda tx: tx.users.named("ada")).password_hash
            )
        assert gate.tokens.list() == []
    assert (tenant, settings.host_limit, settings.concurrency) == ("shop", 7, 1)
    assert (settings.read_limit, settings.pepper, settings.old_peppers) == (120, None, ())
    assert settings.database.value == str(folder / "oncegate.db")
    assert settings.evidence_dir == folder / "evidence"


def test_no_server_of_the_real_gate_is_called(home, folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"redis://127.0.0.1:{server.getsockname()[1]}"
        gate = Gate.open(home, redis_url=url, broker_url=url, engine="celery")
        gate.job("report")(lambda: None)
        with gate, gate.testing(folder) as t, client_of(gate.app) as client:
            assert client.get("/readyz").status_code == 200
            started = gate.trigger("report")
            t.run()
            assert gate.executions.show(started.id).status == "SUCCESS"
            assert gate._runtime.settings.broker_url is None
        assert select.select([server], [], [], 0)[0] == []


def test_a_scope_from_the_environment_is_kept_only_for_a_guard(home, folder, monkeypatch):
    monkeypatch.setenv("ONCEGATE_SCOPES", "a:guarded a:other")
    with Gate.open(home) as gate:
        gate.require_token("a:guarded")
        with gate.testing(folder):
            assert gate.tokens.create("ci", scopes="a:guarded").scopes == ["a:guarded"]
            with pytest.raises(Invalid):
                gate.tokens.create("ci", scopes="a:other")


def test_a_folder_that_holds_a_home_is_not_reused(real, home):
    real.devices.issue("real")
    with real.testing(home) as t:
        assert (real.devices.list(), t.home.parent) == ([], home)


def test_every_slot_that_the_clock_passed_runs_at_its_own_time(real, folder):
    times = []
    real.job("daily", schedule="0 9 * * *", overlap="skip")(lambda: times.append(t.now))
    with real.testing(folder, now=MONDAY) as t:
        t.run()
        t.advance("3d")
        assert times == []
        t.run()
        assert t.now == MONDAY + timedelta(days=3)
    assert times == [MONDAY + timedelta(days=day, hours=1) for day in range(3)]
    assert real.executions.list() == []


def test_a_retry_waits_for_the_clock(real, folder):
    real.job("flaky", retries=1, backoff="1m")(lambda: 1 / 0)
    with real.testing(folder) as t:
        started = real.trigger("flaky")
        t.run()
        assert real.executions.show(started.id).status == "ACCEPTED"
        t.advance("1h")
        t.run()
        assert real.executions.show(started.id).status == "FAILED"


def test_leases_run_out(real, folder, tmp_path):
    (file := tmp_path / "jobs.toml").write_text('[jobs.scan]\ndevice = true\ntimeout = "1m"')
    with real.testing(folder) as t:
        real.jobs.apply(file)
        started, device = real.trigger("scan"), real.devices.issue("scanner", jobs="scan")
        headers = device_headers(device) | {"Idempotency-Key": "claim-0001"}
        assert client_of(real.app).post("/api/v1/device/claims", headers=headers).is_success
        t.advance("2m")
        t.run()
        assert real.executions.show(started.id).status in ("LOST", "TIMED_OUT")


@pytest.mark.parametrize("lifespan_first", [False, True])
def test_in_an_async_test_with_a_lifespan_only_the_test_runs_jobs(real, folder, lifespan_first):
    others = working()

    @real.job
    async def report():
        return await asyncio.sleep(0, "done")

    async def check(t):
        started = await real.aio.trigger("report")
        assert working() <= others
        t.run()
        assert (await real.aio.executions.show(started.id)).output == "done"

    async def main():
        if not lifespan_first:
            with real.testing(folder) as t:
                async with real.lifespan():
                    await check(t)
            return
        async with real.lifespan():
            with real.testing(folder) as t:
                await check(t)
            started = await real.aio.trigger("report")
            assert (await real.aio.executions.wait(started.id, timeout=60)).status == "SUCCESS"

    asyncio.run(main())
    assert working() <= others
