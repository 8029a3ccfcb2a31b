"""A real server whose files cannot grow: the kernel refuses its writes, as on a full disk."""

import resource

import httpx2
import pytest

from oncegate import Gate
from tests.support.processes import serve

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")


def test_a_full_disk_gives_503_and_service_resumes_when_there_is_room(home, tmp_path):
    (tmp_path / "jobs.toml").write_text('[jobs.report]\ncommand = ["true"]\n')
    with Gate.open(home, worker=False) as gate:
        gate.jobs.apply(tmp_path / "jobs.toml")
        token = gate.tokens.create("ci", scopes=["jobs:read", "jobs:trigger"], jobs="report").token
    bearer = {"Authorization": f"Bearer {token}"}
    with (
        serve(home, "--no-worker") as server,
        httpx2.Client(base_url=server.url, headers=bearer, timeout=60, trust_env=False) as client,
        Gate.open(home, worker=False) as gate,
    ):

        def trigger(key):
            return client.post(
                "/openapi/v1/jobs/report/executions", headers={"Idempotency-Key": key}
            )

        usual = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        accepted = [trigger("order-first").json()["data"]["id"]]
        # First the limit falls in the middle of a commit; then there is no room even for the log.
        for key in ("order-torn", "order-none"):
            room = (home / "oncegate.db-wal").stat().st_size + 6000 if key == "order-torn" else 0
            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (room, usual[1]))
            for refusal in (trigger(key), trigger(key)):
                assert (refusal.status_code, refusal.json()["message"]) == (
                    503,
                    "service_unavailable",
                )
            assert [each.id for each in gate.executions.list()] == accepted[::-1]
            assert client.get("/openapi/v1/jobs/report").status_code == 200
            if not room:
                assert client.get("/readyz").status_code == 503

            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, usual)
            assert client.get("/readyz").status_code == 200
            retry = trigger(key)
            assert retry.status_code == 202
            accepted.append(retry.json()["data"]["id"])
        assert [each.id for each in gate.executions.list()] == accepted[::-1]
