"""A real, small filesystem that something else has filled: access can still be ended."""

import shutil
import subprocess
from contextlib import suppress
from itertools import count

import httpx2
import pytest

from oncegate import Gate
from oncegate.ports.store import DiskFull
from tests.support.processes import run, serve
from tests.support.waiting import eventually
from tests.support.working import working


@pytest.fixture
def disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a tmpfs needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass


def fill_every_page(gate, disk):
    """Fill the disk, and then the room that is left in the database's own files."""
    fill(disk)
    with suppress(DiskFull):
        for number in count():
            gate.tokens.create(f"filler-{number}", scopes="metrics:read")


def test_revoking_works_on_a_full_disk_and_readiness_says_that_it_is_full(home, disk, tmp_path):
    (link := tmp_path / "link").symlink_to(shutil.copytree(home, disk / "home"))
    with Gate.open(link, worker=False) as gate:
        first, second = (gate.tokens.create(n, scopes="metrics:read") for n in ("one", "two"))
    fill(disk)
    run(link, "tokens", "revoke", first.key_id)  # while no process has the database open
    with (
        serve(link, "--no-worker") as server,
        httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):

        def status(issued):
            bearer = {"Authorization": f"Bearer {issued.token}"}
            return client.get("/metrics", headers=bearer).status_code

        fill(disk)
        assert (status(first), status(second)) == (401, 200)
        assert client.get("/readyz").status_code == 503
        run(link, "tokens", "revoke", second.key_id)
        assert status(second) == 401
        (disk / "filler").unlink()
        assert client.get("/readyz").status_code == 200


def test_a_job_that_has_filled_the_disk_can_be_paused_cancelled_and_disabled(home, disk, tmp_path):
    (link := tmp_path / "link").symlink_to(shutil.copytree(home, disk / "home"))
    (tmp_path / "jobs.toml").write_text("""
        [jobs.hog]
        command = "sleep 100"
        [jobs.parked]
        device = true
        [jobs.ask]
        command = "true"
        approval = { by = ["ada"] }
    """)
    with Gate.open(link, worker=False) as gate:
        gate.jobs.apply(tmp_path / "jobs.toml")
        started = hog, _, ask = [gate.trigger(name).id for name in ("hog", "parked", "ask")]
        with working(gate):
            eventually(lambda: gate.executions.show(hog).status == "RUNNING")
            for act, target in [
                (lambda reason: gate.pause(reason=reason), "The disk is full"),
                (gate.jobs.disable, "hog"),
                (gate.executions.deny, ask),
                (gate.executions.cancel_waiting, "parked"),
                (gate.executions.cancel, hog),
            ]:
                fill_every_page(gate, disk)
                act(target)
            fill_every_page(gate, disk)
            eventually(lambda: gate.executions.show(hog).status.final)
        assert [gate.executions.show(each).status for each in started] == ["CANCELLED"] * 3
        assert not gate.jobs.show("hog").enabled
        assert [each.reason for each in gate.pauses()] == ["The disk is full"]
