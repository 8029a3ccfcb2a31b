import os
import shutil
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings
from starlette.testclient import TestClient

from oncegate import Gate
from oncegate.adapters.telemetry.backlog import Backlog
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support.clock import HeldClock
from tests.support.processes import end_command_workers
from tests.support.services import Postgres

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything is installed, so a skip hides a hole."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """Commands outlive the server that started them, but must not outlive its test."""
    folder = (getattr(item, "funcargs", None) or {}).get("tmp_path")
    try:
        return (yield)
    finally:
        if folder:
            end_command_workers(folder)


@pytest.fixture(scope="session", autouse=True)
def _no_command_worker_is_left(tmp_path_factory):
    yield
    for folder in tmp_path_factory.getbasetemp().iterdir():
        end_command_workers(folder)


def pytest_generate_tests(metafunc):
    """A test that is marked `both_databases` runs once on each. `-k sqlite` picks one."""
    on_both = metafunc.definition.get_closest_marker("both_databases")
    if on_both and "database" in metafunc.fixturenames:
        metafunc.parametrize("database", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def caplog(caplog, monkeypatch):
    """The gate's lines arrive at once, and not by way of the log's thread."""
    monkeypatch.setattr(Backlog, "put", lambda self, line, urgent: self._write([line]))
    return caplog


@pytest.fixture
def clock():
    return HeldClock()


@pytest.fixture
def gate_settings():
    """Override or parametrize it to open the gate with other settings."""
    return {}


@pytest.fixture(scope="session")
def fresh_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("fresh") / "home"
    Runtime(Setup(home, environ={})).create().close()
    return home


@pytest.fixture
def home(tmp_path, fresh_home):
    """A home as `init` leaves it."""
    return shutil.copytree(fresh_home, tmp_path / "home")


@pytest.fixture(scope="session")
def postgres():
    """One server for all of this process's tests. A test that stops or freezes one has its own."""
    with Postgres() as server:
        yield server


@pytest.fixture
def database(request, home):
    if getattr(request, "param", "sqlite") == "postgres":
        postgres = request.getfixturevalue("postgres")
        counts_rows = request.node.get_closest_marker("counts_rows")
        return postgres.unanalysed() if counts_rows else postgres.wiped()
    return str(home / "oncegate.db")


@pytest.fixture
def runtime(home, database, clock, gate_settings):
    """The ports, on a real database, with a held clock and a cheap bcrypt."""
    arguments = {"database": database, **gate_settings}
    runtime = Runtime(
        Setup(home, arguments=arguments, environ={}, clock=clock, bcrypt_cost=4)
    ).open()
    yield runtime
    runtime.close()


@pytest.fixture
def gate(runtime):
    """It runs no worker."""
    return Gate(runtime, worker=False)


@pytest.fixture
def apply(gate, tmp_path):
    """Apply the text of a job file."""

    def apply(text, name="jobs.toml", **options):
        (tmp_path / name).write_text(dedent(text), "utf-8")
        return gate.jobs.apply(tmp_path / name, **options)

    return apply


@pytest.fixture
def http(gate):
    """A client of the gate's application, in this process, from loopback."""
    with TestClient(gate.app, client=("127.0.0.1", 50000), follow_redirects=False) as client:
        yield client
