"""`oncegate worker --url`, as a real process, and its source when answers go wrong."""

import re
import shutil
import subprocess
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from oncegate import Misconfigured, Unavailable
from oncegate.domain.runs.output import NewOutput
from oncegate.entrypoints.bootstrap import runners
from oncegate.entrypoints.executor import Executor
from oncegate.entrypoints.remote import credential
from oncegate.entrypoints.remote.http_transport import HttpTransport
from oncegate.entrypoints.remote.source import RemoteSource
from oncegate.entrypoints.stuck_functions import StuckFunctions
from oncegate.ports.work import CheckIn, Report
from oncegate.ports.worker_protocol import CHECK_IN_PATH, WATCH_PATH, News
from tests.support import processes
from tests.support.docs import block
from tests.support.logins import device_headers
from tests.support.waiting import eventually
from tests.support.wire import listening
from tests.support.working import alive, ended, lines

ODD = "def odd():\n    raise OSError('\\udcff' + 'x' * 3_000_000)"


@pytest.fixture
def clock():
    return None


@pytest.fixture
def issued(gate):
    return gate.devices.issue("web-1", kind="worker", labels="web", groups="default")


@pytest.fixture
def url(gate, runtime):
    with listening(gate.app) as url:
        yield url
        runtime.held_requests.end_all()


def test_it_runs_every_kind_of_job_without_a_home_until_it_is_revoked(
    gate, apply, issued, url, tmp_path
):
    (server := tmp_path / "server").mkdir()
    (server / "web-1.json").write_text(issued.model_dump_json())
    (server / "chores.py").write_text("def add(a: int):\n    return {'sum': a + 1}\n" + ODD)
    apply(f"""
        [defaults]
        runs_on = "web"
        [jobs.shell]
        command = 'pwd; echo "$TOKEN"; echo "{{\\"n\\": 1}}" > "$ONCEGATE_RESULT"'
        env.TOKEN = {{ secret_env = "WEB_TOKEN" }}
        [jobs.loud]
        command = "seq 1 700000"
        output_limit = "8MiB"
        [jobs.python]
        python = "chores:add"
        params.a.type = "integer"
        [jobs.odd]
        python = "chores:odd"
        [jobs.http]
        http = {{ url = "{url}/healthz", method = "GET" }}
        [jobs.late]
        command = ["sleep", "60"]
        timeout = "1s"
        [jobs.long]
        command = "echo $$ >> pids; echo begun; exec sleep 60"
    """)
    flags = "--url", url, "--credential", "web-1.json"
    options = {"env": {"WEB_TOKEN": "only-on-web-1", "PYTHONPROFILEIMPORTTIME": "1"}}
    with processes.worker(server / "home", *flags, cwd=server, **options) as worker:
        shell, loud, http, late, long = map(gate.trigger, ("shell", "loud", "http", "late", "long"))
        assert ended(gate, gate.trigger("python", params={"a": 2})).result == {"sum": 3}
        assert ended(gate, gate.trigger("odd")).status == "FAILED"
        shell = ended(gate, shell)
        assert (shell.output, shell.result) == (f"{server}\n***\n", {"n": 1})
        assert ended(gate, loud).output.split() == [str(n) for n in range(1, 700_001)]
        assert [ended(gate, each).status for each in (http, late)] == ["SUCCESS", "TIMED_OUT"]
        eventually(lambda: gate.executions.show(long.id).output == "begun\n")
        gate.executions.cancel(long.id)
        assert ended(gate, long).status == "CANCELLED"
        gate.trigger("long")
        pid = lines(server / "pids", 2)[1]
        gate.devices.revoke(issued.id)
        assert (worker.popen.wait(30), alive(pid)) == (1, False)
    refusal = worker.log.splitlines()[-1]
    assert "The gate refused this worker's credential" in refusal
    assert issued.secret not in worker.log
    assert not (server / "home").exists()
    # The last process to print this heading is the worker, which has replaced the command.
    parts = worker.log.rpartition("| imported package")[2].split('"working"')
    early, late = (re.findall(r"^import time:.* (\S+)$", part, re.MULTILINE) for part in parts)
    assert "msgspec" in early
    assert not {"pydantic", "sqlalchemy", "starlette", "oncegate.entrypoints.runtime"} & {*early}
    ours = [name for name in late if name.partition(".")[0] not in sys.stdlib_module_names]
    assert [name for name in ours if "chores" not in name] == []


def test_lost_answers_lose_no_assignment_and_repeat_none(
    gate, runtime, apply, issued, url, tmp_path
):
    apply(f'[jobs.note]\ncommand = "echo ran | tee -a runs"\nruns_on = "web"\ncwd = "{tmp_path}"')

    class Lossy(HttpTransport):
        answers = 0

        def post(self, path, *rest):
            answer = super().post(path, *rest)
            self.answers += path == CHECK_IN_PATH
            if path == CHECK_IN_PATH and self.answers % 2:
                raise Unavailable("The answer was lost.")
            return answer

    source = RemoteSource(Lossy.to(url, None, device_headers(issued)), runtime.log, [None])
    executor = Executor(source, runners.runner({}), runtime.log, StuckFunctions(), 2)
    started = [gate.trigger("note") for _ in range(5)]
    executor.start()
    try:
        done = {(each.status, each.output) for each in (ended(gate, one) for one in started)}
    finally:
        executor.stop(5)
    assert (done, lines(tmp_path / "runs")) == ({("SUCCESS", "ran\n")}, ["ran"] * 5)


def test_a_report_that_a_proxy_refuses_holds_up_no_other(gate, runtime, apply, issued, url):
    apply('[jobs.note]\ncommand = "true"\nruns_on = "web"')

    class Narrow(HttpTransport):
        def post(self, path, body, *rest):
            if len(body) > 10_000:
                raise Misconfigured("The proxy answered 413.")
            return super().post(path, body, *rest)

    source = RemoteSource(Narrow.to(url, None, device_headers(issued)), runtime.log, [None])
    loud, quiet = (gate.trigger("note").id for _ in range(2))
    source.check_in(CheckIn((Report(loud, 1, 0, NewOutput()),), free=2))
    reports = Report(loud, 1, 0, NewOutput.of(bytes(20_000))), Report(quiet, 1, 0, NewOutput())
    [ack] = source.check_in(CheckIn(reports)).acks
    assert (ack.execution_id, ack.lease is not None) == (quiet, True)


@pytest.mark.parametrize(("status", "error"), [(401, Misconfigured), (502, Unavailable)])
def test_a_proxys_error_is_not_the_gates_refusal(status, error):
    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        Thread(target=proxy.handle_request).start()
        transport = HttpTransport.to(f"http://127.0.0.1:{proxy.server_port}", None, {})
        with pytest.raises(error, match=f"status {status}, but not as a gate does"):
            transport.post(WATCH_PATH, b"", News, 5)


def test_a_credential_file_is_read_as_people_save_it_or_refused_clearly(issued, tmp_path):
    file, text = tmp_path / "web-1.json", issued.model_dump_json(indent=2)
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        file.write_text(text, encoding, newline="\r\n")
        assert credential.read(file).headers == device_headers(issued)
    causes = {
        "": "is empty",
        issued.secret + "!": "is not JSON",
        f"[{text}]": "is not a JSON object",
        text.replace('"worker"', '"direct"'): "not a worker",
        text.replace(issued.id, "web-1"): "no valid 'id'",
        text.replace(issued.secret, issued.secret[1:]): "no valid 'secret'",
    }
    for content, cause in causes.items():
        file.write_text(content)
        with pytest.raises(Misconfigured, match=cause) as refused:
            credential.read(file)
        assert issued.secret[1:] not in str(refused.value)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "oncegate-worker.service"
    text = block("remote-workers.md", unit.name)
    unit.write_text(text.replace("/opt/oncegate/bin", str(Path(sys.executable).parent)))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True)
    assert (checked.returncode, unit.name.encode() in checked.stderr) == (0, False), checked.stderr


def watch(url):
    with closing(HttpTransport.to(url, None, {})) as transport:
        transport.post(WATCH_PATH, b"{}", News, 30)


def test_https_to_a_gate_without_tls_names_the_cause(url):
    with pytest.raises(Unavailable, match="the answer was not TLS"):
        watch(url.replace("http:", "https:"))


def test_a_certificate_that_is_not_trusted_ends_the_worker_at_its_start(gate, issued, tmp_path):
    key, cert, file = (tmp_path / name for name in ("key.pem", "cert.pem", "web-1.json"))
    file.write_text(issued.model_dump_json())
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=gate"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    with listening(gate.app, ssl_keyfile=key, ssl_certfile=cert) as url:
        flags = "--url", url, "--credential", file
        refused = processes.run(tmp_path / "none", "worker", *flags, check=False)
        assert (refused.returncode, f"The certificate of {url} was" in refused.stderr) == (1, True)
        with pytest.raises(Unavailable, match="the URL must begin with https://"):
            watch(url.replace("https:", "http:"))
        with processes.worker(tmp_path / "none", *flags, "--ca-file", cert) as worker:
            worker.wait_until(lambda: worker.events("connected"))
            assert worker.stop() == 0
    assert [each.state for each in gate.workers.list()] == ["AWAY"]
