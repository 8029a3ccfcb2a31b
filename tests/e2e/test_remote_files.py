"""Files between remote workers, when the gate or a proxy fails."""

from contextlib import contextmanager
from itertools import count

import httpx2
import pytest

from oncegate.adapters.blobs import FolderBlobs
from oncegate.domain.runs.evidence import EvidenceMissing
from oncegate.entrypoints.bootstrap import runners
from oncegate.entrypoints.executor import Executor
from oncegate.entrypoints.remote.http_transport import HttpTransport
from oncegate.entrypoints.remote.source import RemoteSource
from oncegate.entrypoints.stuck_functions import StuckFunctions
from oncegate.ports.worker_protocol import FILE_PATH, INPUT_PATH, INPUTS_PATH, OFFER_PATH
from tests.faults import large_file
from tests.support.logins import device_headers
from tests.support.wire import listening
from tests.support.working import ended

JOBS = """
    [jobs.make]
    command = 'seq 300000 > "$ONCEGATE_FILES/同 +%2F"; : > $ONCEGATE_FILES/empty'
    runs_on = "web"
    [jobs.use]
    command = 'cd $ONCEGATE_INPUTS/make; seq 300000 | cmp - "同 +%2F" && cat empty'
    runs_on = "web"
    [jobs.flow]
    steps.make = { job = "make" }
    steps.use = { job = "use", after = ["make"], inputs = ["make"] }
"""


@pytest.fixture
def clock():
    return None


@pytest.fixture
def behind(gate, runtime, apply):
    """A remote worker whose requests pass through `proxy(request, forward)`."""
    apply(JOBS)
    issued = gate.devices.issue("web", kind="worker", groups="default")

    @contextmanager
    def behind(proxy=lambda request, forward: forward(request)):
        class Proxied(httpx2.HTTPTransport):
            def handle_request(self, request):
                return proxy(request, super().handle_request)

        with listening(gate.app) as url, httpx2.Client(base_url=url, transport=Proxied()) as http:
            source = RemoteSource(HttpTransport(http, device_headers(issued)), runtime.log, [None])
            executor = Executor(source, runners.runner({}), runtime.log, StuckFunctions(), 2)
            executor.start()
            try:
                yield
            finally:
                executor.stop(5)
                runtime.held_requests.end_all()

    return behind


def test_a_file_crosses_three_workers_and_a_kill_of_the_gate(tmp_path):
    (folder := tmp_path / "site").mkdir()
    large_file.carry(folder, 3 * large_file.MIB, halfway=False)


def test_files_arrive_once_through_lost_answers_cut_downloads_and_a_proxys_errors(gate, behind):
    tries = {path: count() for path in (OFFER_PATH, FILE_PATH, INPUTS_PATH, INPUT_PATH)}

    def cut(answer):
        yield answer.read()[:1_000_000]
        raise httpx2.ReadError("cut")

    def proxy(request, forward):
        path = request.url.path
        number = next(tries[path]) if path in tries else None
        if number == 0 and path != FILE_PATH:
            return httpx2.Response(200 if path == INPUT_PATH else 404, text="No backend.")
        answer = forward(request)
        if path == FILE_PATH and number % 2 == 0:
            answer.close()
            return httpx2.Response(502)
        if path == INPUT_PATH and number == 1:
            return httpx2.Response(200, headers=answer.headers, content=cut(answer))
        return answer

    with behind(proxy):
        make, use = ended(gate, gate.trigger("flow")).steps
    assert (use.status, next(tries[FILE_PATH]), next(tries[INPUT_PATH])) == ("SUCCESS", 4, 3)
    assert sorted(each.file_name for each in gate.executions.files(make.id)) == ["empty", "同 +%2F"]


def test_a_proxy_that_takes_no_large_body_is_the_reason(gate, behind):
    def proxy(request, forward):
        is_large = int(request.headers["Content-Length"]) > 2**20
        return httpx2.Response(413) if is_large else forward(request)

    with behind(proxy):
        done = ended(gate, gate.trigger("make"))
    assert "answered with the status 413, but not as a gate does" in done.reason
    assert (done.status, [each.file_name for each in done.evidence]) == ("FAILED", ["empty"])


def test_a_disk_that_fills_during_an_upload_is_the_reason(gate, behind, monkeypatch, home):
    def free_space(_):
        is_full.extend(each for each in home.rglob("*.draft") if each.stat().st_size)
        return 0 if is_full else 2**40

    is_full = []
    monkeypatch.setattr(FolderBlobs, "free_space", free_space)
    with behind():
        done = ended(gate, gate.trigger("make"))
    assert done.reason == (
        "The file '同 +%2F' was not stored. "
        "The evidence folder's disk would have less than 'min_free_space' left."
    )
    assert not list(home.rglob("*.draft"))


def test_a_lost_input_fails_its_step_and_is_not_waited_for(gate, behind, home):
    with behind():
        make, use = ended(gate, gate.trigger("flow")).steps
        for file in gate.executions.files(make.id):
            (home / "evidence" / file.sha256).unlink()
        lost = ended(gate, gate.executions.rerun(use.id))
    assert lost.reason == f"Its inputs could not be fetched. {EvidenceMissing.detail}"
