"""Who can download a job's files, and how long they are kept."""

import pytest

from oncegate import Client, Gate, NotFound
from oncegate.domain.errors import ExecutionAccessDenied, InsufficientScope
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import replace
from oncegate.entrypoints.cli import main
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.store_source import StoreSource
from oncegate.ports.work import CheckIn, Report
from oncegate.usecases.upkeep import retention
from tests.support.logins import PASSWORD, sign_in
from tests.support.pages import Visitor
from tests.support.wire import listening

CONTENT = b"<script>id,total\n1,40\n"


@pytest.fixture
def leave(gate, runtime, apply):
    """Run a job that leaves `report.html`, and return that file."""
    apply("""
        jobs.report = { command = "true", retention = "1d" }
        jobs.other = { command = "true" }
    """)

    def leave(job="report"):
        execution, source = gate.trigger(job), StoreSource(runtime)
        source.check_in(CheckIn(free=1))
        source.put_file(execution.id, 1, "report.html", len(CONTENT), lambda: iter([CONTENT]))
        source.check_in(
            CheckIn((Report(execution.id, 1, 0, NewOutput(), Outcome(Status.SUCCESS)),))
        )
        return execution.id, gate.executions.files(execution.id)[0]

    return leave


def test_a_client_needs_the_scope_and_a_grant_on_the_job(gate, leave, tmp_path):
    execution_id, file = leave()
    with listening(gate.app) as url:

        def client(scope, job):
            return Client(url, gate.tokens.create("ci", scopes=scope, jobs=job).token)

        with client("evidence:read", "report") as allowed:
            [path] = allowed.download_files(execution_id, tmp_path / "saved")
            assert (path.name, path.read_bytes()) == ("report.html", CONTENT)
        with client("executions:read", "report") as unscoped, pytest.raises(InsufficientScope):
            unscoped.download(file.id)
        with client("evidence:read", "other") as ungranted:
            with pytest.raises(NotFound):
                ungranted.download(file.id)
            with pytest.raises((NotFound, ExecutionAccessDenied)):
                ungranted.evidence(execution_id)


def test_the_console_and_the_admin_api_give_it_to_those_who_see_the_job(gate, http, leave):
    execution_id, file = leave()
    link, listing = f"/api/v1/admin/evidence/{file.id}", f"/api/v1/admin/executions/{execution_id}"
    assert link in Visitor(gate, http).get(f"/tasks/executions/{execution_id}").addresses
    assert file.id in http.get(f"{listing}/files").text
    answer = http.get(link)
    assert (answer.content, answer.headers["Content-Type"]) == (CONTENT, "application/octet-stream")
    gate.users.create("vic", role="viewer", password=PASSWORD, jobs="other")
    http.cookies.clear()
    sign_in(http, "vic")
    assert [http.get(each).status_code for each in (link, f"{listing}/files")] == [404, 404]


def test_a_restored_gate_has_it(gate, runtime, leave, tmp_path):
    execution_id, _ = leave()
    gate.db.backup(tmp_path / "backup", with_peppers=True)
    with Gate(Runtime(replace(runtime.setup, home=tmp_path / "new", arguments={}))) as restored:
        restored.db.restore(tmp_path / "backup")
    asked = "executions", "files", execution_id, "--download", str(tmp_path / "saved")
    assert main(["--home", str(tmp_path / "new"), *asked]) == 0
    assert (tmp_path / "saved/report.html").read_bytes() == CONTENT


def test_it_goes_with_its_jobs_retention_unless_another_execution_has_its_bytes(
    gate, runtime, leave, clock, home
):
    def purge_after(time):
        clock.advance(time)
        while retention.purge(runtime.store, runtime.blobs, runtime.policy):
            pass
        return (home / "evidence" / file.sha256).exists()

    first, file = leave()
    clock.advance("20h")
    leave()
    assert purge_after("5h")
    with pytest.raises(NotFound):
        gate.executions.files(first)
    assert not purge_after("1d")
