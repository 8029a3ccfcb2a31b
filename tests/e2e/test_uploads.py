"""The limits on uploads, in a real server."""

import socket
from contextlib import ExitStack

import httpx2
import pytest

from oncegate import Gate
from oncegate.domain.runs.uploads import MAX_FOR_DEVICE
from tests.support.logins import device_headers
from tests.support.processes import serve
from tests.support.waiting import eventually


@pytest.fixture
def gate(home, tmp_path):
    (tmp_path / "jobs.toml").write_text('jobs.photo.command = "true"')
    with Gate.open(home, worker=False) as gate:
        gate.jobs.apply(tmp_path / "jobs.toml")
        yield gate


@pytest.fixture
def path(gate):
    return f"/api/v1/device/executions/{gate.trigger('photo').id}/evidence"


def upload(url, device):
    options = {"headers": device_headers(device), "timeout": 60, "trust_env": False}
    return httpx2.post(url, files={"file": ("a.png", b"a photo")}, **options).status_code


def test_uploads_stop_at_the_setting_and_a_revocation_still_holds(gate, home, path):
    camera = gate.devices.issue("camera", jobs="photo")
    with serve(home, "--no-worker", env={"ONCEGATE_MIN_FREE_SPACE": "1000TiB"}) as server:
        assert upload(server.url + path, camera) == 503
        eventually(lambda: "min_free_space" in server.log)
        gate.devices.revoke(camera.id)
        assert upload(server.url + path, camera) == 401


def test_stalled_uploads_take_only_their_own_devices_turns(gate, home, path):
    noisy, quiet = (gate.devices.issue(name, jobs="photo") for name in ("noisy", "quiet"))
    headers = device_headers(noisy) | {
        "Host": "127.0.0.1",
        "Content-Type": "multipart/form-data; boundary=b",
        "Content-Length": 1000,
    }
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    with serve(home, "--no-worker") as server:
        with ExitStack() as stalled:
            for _ in range(MAX_FOR_DEVICE):
                connection = socket.create_connection(("127.0.0.1", server.port))
                stalled.enter_context(connection).sendall("\r\n".join([*lines, "", "--b"]).encode())
            eventually(lambda: len(list(home.glob("evidence/.pending/*.draft"))) == MAX_FOR_DEVICE)
            assert [upload(server.url + path, each) for each in (noisy, quiet)] == [503, 201]
        eventually(lambda: upload(server.url + path, noisy) == 201)
