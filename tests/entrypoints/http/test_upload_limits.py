"""Uploads leave room on the disk, and one device's uploads hold up no one else."""

import asyncio
import shutil
import threading
from collections import Counter

import pytest

from oncegate import Gate
from oncegate.adapters.blobs import FileDraft
from oncegate.adapters.sql.repositories.evidence import Evidences
from oncegate.domain.runs.uploads import MAX_FOR_DEVICE
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support import asgi
from tests.support.logins import device_headers

KIB = 1024
HEAD = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n'
END = b"\r\n--b--\r\n"


@pytest.fixture
def gate_settings():
    return {"min_free_space": "100KiB"}


@pytest.fixture
def disk(runtime, monkeypatch):
    """A disk of 1,100 KiB, which holds only the evidence folder. It returns the free space."""

    def free_space():
        files = (path for path in runtime.settings.evidence_dir.rglob("*") if path.is_file())
        return 1100 * KIB - sum(path.stat().st_size for path in files)

    monkeypatch.setattr(runtime.blobs, "free_space", free_space)
    return free_space


class Camera:
    """A device with an execution to attach files to."""

    def __init__(self, gate):
        jobs = gate._runtime.home / "jobs.toml"
        jobs.write_text('jobs.a.command = "true"')
        gate.jobs.apply(jobs)
        self.device = gate.devices.issue("camera", jobs="a")
        self._app, self._sent = gate.app, 0
        self._path = f"/api/v1/device/executions/{gate.trigger('a').id}/evidence"

    async def send(self, size, length=None, body=None):
        self._sent += 1
        content = f"{self.device.id} {self._sent}".encode().ljust(size)
        headers = device_headers(self.device) | {
            "Content-Type": "multipart/form-data; boundary=b",
            "Content-Length": str(length or len(HEAD + content + END)),
        }
        chunks = body or [HEAD + content + END]
        return await asgi.request(self._app, "POST", self._path, headers.items(), chunks)

    def fill(self):
        """Send files of 10 KiB until one is refused, and return the KiB that were taken."""
        for sent in range(100):
            if (answer := asyncio.run(self.send(10 * KIB))).status != 201:
                assert (answer.status, answer.chunks_read) == (503, 0)
                return 10 * sent
        raise AssertionError("No upload was refused.")


def test_no_device_or_tenant_takes_all_the_room(gate, runtime, disk, monkeypatch):
    assert [Camera(gate).fill() for _ in range(3)] == [740, 150, 0]
    setup = runtime.setup
    with Gate(Runtime(Setup(setup.home, "other", setup.arguments, {}, setup.clock))) as other:
        monkeypatch.setattr(other._runtime.blobs, "free_space", disk)
        assert Camera(other).fill() == 80
    assert disk() == 130 * KIB


def test_evidence_is_not_added_up_again_while_there_is_plenty_of_room(gate, disk, monkeypatch):
    camera = Camera(gate)
    assert asyncio.run(camera.send(KIB)).status == 201
    monkeypatch.delattr(Evidences, "usage")
    assert [asyncio.run(camera.send(100 * KIB)).status for _ in range(7)] == [201] * 7


def test_an_upload_stops_when_something_else_takes_the_room(gate, runtime, disk):
    folder = runtime.settings.evidence_dir

    def body():
        yield HEAD + bytes(KIB)
        (folder / "other").write_bytes(bytes(995 * KIB))
        yield bytes(9 * KIB) + END

    assert asyncio.run(Camera(gate).send(10 * KIB, body=body())).status == 503
    assert [path.name for path in folder.rglob("*") if path.is_file()] == ["other"]


@pytest.mark.parametrize("gate_settings", [{"min_free_space": "1000 TiB"}])
def test_the_real_disk_is_asked_even_before_the_folder_exists(gate, runtime, home):
    assert runtime.blobs.free_space() == pytest.approx(shutil.disk_usage(home).free, rel=0.5)
    assert asyncio.run(Camera(gate).send(KIB)).status == 503


@pytest.fixture
def slow_disk(monkeypatch):
    """Writing bytes that begin with `slow` blocks its thread until the event is set."""
    blocked, release, write = [], threading.Event(), FileDraft.write

    def slowly(draft, data):
        if data.startswith(b"slow"):
            blocked.append(draft)
            release.wait(60)
        write(draft, data)

    monkeypatch.setattr(FileDraft, "write", slowly)
    yield blocked, release
    release.set()


async def until(check):
    async with asyncio.timeout(60):
        while not check():
            await asyncio.sleep(0.005)


def test_uploads_under_way_count_against_the_room(gate, disk, slow_disk):
    (blocked, release), first, second = slow_disk, Camera(gate), Camera(gate)

    async def scenario():
        slow = asyncio.create_task(first.send(0, 600 * KIB, [HEAD + b"slow" + END]))
        await until(lambda: blocked)
        refused = await second.send(500 * KIB)
        release.set()
        return [each.status for each in (refused, await slow, await second.send(500 * KIB))]

    assert asyncio.run(scenario()) == [503, 201, 201]


def test_one_devices_stuck_uploads_hold_up_no_one(gate, slow_disk):
    (blocked, release), noisy, quiet = slow_disk, Camera(gate), Camera(gate)

    async def scenario():
        bodies = ([HEAD + b"slow %d" % n + END] for n in range(50))
        flood = [asyncio.create_task(noisy.send(100, body=body)) for body in bodies]
        await until(lambda: len(blocked) + sum(task.done() for task in flood) == 50)
        async with asyncio.timeout(30):
            assert (await quiet.send(KIB)).status == 201
            await gate.aio.devices.revoke(noisy.device.id)
        release.set()
        return Counter(answer.status for answer in await asyncio.gather(*flood))

    assert asyncio.run(scenario()) == {401: MAX_FOR_DEVICE, 503: 50 - MAX_FOR_DEVICE}
