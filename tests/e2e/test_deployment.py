"""The unit and the nginx files of deployment.md, with their paths and ports made local."""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from oncegate import Client, Gate, Misconfigured
from tests.support import processes
from tests.support.docs import block
from tests.support.logins import device_headers
from tests.support.nginx import CALLER, NGINX, certify, is_open, localised, nginx
from tests.support.receiver import Receiver
from tests.support.waiting import eventually, free_port
from tests.support.wire import closed_port


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if NGINX is None:
        pytest.skip("nginx is not installed")
    folder = tmp_path_factory.mktemp("site")
    certify(folder)
    (folder / "jobs.toml").write_text("[jobs.scan]\ndevice = true")
    (home := folder / "home").mkdir(0o700)
    scopes = 'scopes = ["orders:read", "orders:write"]\n'
    (home / "oncegate.toml").write_text(scopes + block("deployment.md", "oncegate.toml"))
    with Gate.create(home) as gate, processes.serve(home, "--no-worker") as server:
        gate.jobs.apply(folder / "jobs.toml")
        yield SimpleNamespace(gate=gate, folder=folder, port=server.port)


@pytest.fixture
def orders(site):
    """A caller of nginx, and the service that it protects."""
    with (
        Receiver() as service,
        nginx(site.folder, "orders.conf", site.port, service.url) as caller,
    ):
        yield caller, service


def bearer(issued):
    return {"Authorization": f"Bearer {issued.token}"}


def test_nginx_admits_a_token_until_it_is_revoked(site, orders):
    caller, service = orders
    issued = site.gate.tokens.create("the shop", scopes="orders:read", allow_ips=CALLER)
    headers = bearer(issued) | {"X-Oncegate-Account": "someone else"}
    assert caller.post("/orders?page=2", headers=headers, content=b"order").status_code == 200
    site.gate.tokens.revoke(issued.key_id)
    assert caller.get("/orders", headers=headers).status_code == 401

    [request] = service.requests
    assert (request.method, request.path, request.body) == ("POST", "/orders?page=2", b"order")
    assert request.headers.get_all("X-Oncegate-Account") == ["the%20shop"]
    assert request.headers["X-Oncegate-Key-Id"] == issued.key_id
    assert request.headers["X-Oncegate-Scopes"] == "orders:read"
    assert "Authorization" not in request.headers


def test_nginx_passes_refusals_on(site, orders):
    caller, service = orders
    assert caller.get("/").headers["WWW-Authenticate"].startswith("Bearer")
    writer = bearer(site.gate.tokens.create("writer", scopes="orders:write"))
    assert caller.get("/?scope=orders:write", headers=writer).status_code == 403
    hasty = bearer(site.gate.tokens.create("hasty", scopes="orders:read", host_limit=1))
    first, second = (caller.get("/", headers=hasty) for _ in range(2))
    assert (first.status_code, second.status_code) == (200, 429)
    assert 0 < int(second.headers["Retry-After"]) <= 60
    assert len(service.requests) == 1


def test_nginx_admits_no_one_while_the_gate_is_down(site):
    token = bearer(site.gate.tokens.create("shop", scopes="orders:read"))
    with (
        Receiver() as service,
        closed_port() as port,
        nginx(site.folder, "orders.conf", port, service.url) as caller,
    ):
        assert caller.get("/", headers=token).status_code == 503
    assert service.requests == []


def test_the_gate_works_behind_a_tls_proxy(site):
    issued = site.gate.tokens.create("ci", scopes="jobs:trigger", jobs="scan")
    with nginx(site.folder, "gate.conf", site.port) as caller:
        url = str(caller.base_url)
        with Client(url, issued.token, ca_file=site.folder / "cert.pem") as client:
            execution = client.trigger("scan")
        with pytest.raises(Misconfigured, match=r"certificate of .* was refused"):
            Client(url, issued.token).trigger("scan")

        till = device_headers(site.gate.devices.issue("till", jobs="scan"))
        caller.post("/api/v1/device/claims", headers=till | {"Idempotency-Key": "claim-0001"})
        path = f"/api/v1/device/executions/{execution.id}/evidence"
        assert caller.post(path, headers=till, files={"file": bytes(2**21)}).status_code == 201

        claimed = bearer(issued) | {"X-Forwarded-For": "192.0.2.1"}
        answer = caller.post(f"/openapi/v1/executions/{execution.id}/cancel", headers=claimed)
    [event] = [each for each in site.gate.audit.list() if each.action == "execution.cancel"]
    assert (event.address, event.request_id) == (CALLER, answer.headers["X-Request-ID"])


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_steps_before_the_unit_give_its_user_a_home(tmp_path):
    """The new user goes into a scratch /etc, so `nobody` stands in for it afterwards."""
    (tmp_path / "etc").mkdir()
    for name in "passwd", "group":
        (tmp_path / "etc" / name).touch()
    nobody = pwd.getpwnam("nobody")
    # It may read everywhere, as this Python may be in root's folder, but write only as itself.
    reading = "--inh-caps=+dac_read_search --ambient-caps=+dac_read_search"
    become = f"setpriv --reuid={nobody.pw_uid} --regid={nobody.pw_gid} --clear-groups {reading}"
    changes = {
        "useradd": f"useradd --prefix {tmp_path}",
        "-o oncegate -g oncegate": f"-o {nobody.pw_uid} -g {nobody.pw_gid}",
        "runuser -u oncegate": become,
        "/opt/oncegate/bin/oncegate": shlex.join(processes.PROGRAM),
        "/var/lib": tmp_path / "lib",
    }
    steps = localised("prepare.sh", changes)
    subprocess.run(["sh", "-ec", steps], env=processes.environment(), check=True)
    assert (tmp_path / "etc/passwd").read_text().startswith("oncegate:")
    assert (tmp_path / "lib/oncegate/home/oncegate.db").stat().st_uid == nobody.pw_uid


@pytest.fixture
def unit(home, tmp_path):
    changes = {"/opt/oncegate/bin": Path(sys.executable).parent, "/var/lib/oncegate/home": home}
    (unit := tmp_path / "oncegate.service").write_text(localised("oncegate.service", changes))
    return unit


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(unit):
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True)
    assert checked.returncode == 0, checked.stderr
    assert unit.name.encode() not in checked.stderr  # an unknown key is only a warning


def test_the_unit_serves_and_leaves_a_running_command_to_its_successor(unit, home, tmp_path):
    lines = [line.partition("=")[::2] for line in unit.read_text().splitlines()]
    env = dict(value.split("=") for name, value in lines if name == "Environment")
    port, keys = free_port(), dict(lines)
    assert int(keys["TimeoutStopSec"]) > int(env["ONCEGATE_DRAIN"].removesuffix("s")) + 15
    assert keys["KillMode"] == "process"
    (tmp_path / "jobs.toml").write_text(
        '[jobs.slow]\ncommand = "touch began; until [ -e go ]; do sleep 0.05; done"'
    )
    command = [*shlex.split(keys["ExecStart"]), "--port", str(port)]
    service = subprocess.Popen(command, env=processes.environment(env), cwd="/")
    try:
        with Gate.open(home) as gate:
            gate.jobs.apply(tmp_path / "jobs.toml")
            execution = gate.trigger("slow")
            eventually(lambda: (tmp_path / "began").exists() and is_open(port), 90)
            service.terminate()
            assert (service.wait(60), is_open(port)) == (0, False)
            service = subprocess.Popen(command, env=processes.environment(env), cwd="/")
            (tmp_path / "go").touch()
            assert gate.executions.wait(execution.id, timeout=60).status == "SUCCESS"
    finally:
        service.kill()
        service.wait()
