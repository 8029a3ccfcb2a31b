"""A real, small filesystem that something else has filled: access can still be ended."""

import shutil
import subprocess
from contextlib import suppress

import httpx2
import pytest

from oncegate import Gate
from tests.support.processes import run, serve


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
