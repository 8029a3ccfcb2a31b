"""The client against a real gate, on a socket."""

import logging
import pickle
import subprocess
import sys
import traceback

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from oncegate import Client, TriggerUnconfirmed
from oncegate.domain import errors
from oncegate.entrypoints.views import Execution
from tests.support.driver import Driver
from tests.support.wire import LossyProxy, listening

JOBS = """
    [jobs.report]
    command = "true"
    idempotency_ttl = "1s"
    params = { n.type = "integer", zip.type = "string", dry.type = "boolean" }

    [jobs.payroll]
    command = "true"
    group = "finance"
"""
ALL = ["jobs:read", "jobs:trigger", "executions:read"]
NO_EXECUTION = "00000000-0000-7000-8000-000000000000"


@pytest.fixture
def url(gate, apply):
    apply(JOBS)
    with listening(Starlette(routes=[Mount("/below/here", gate.app)])) as origin:
        yield f"{origin}/below/here"


@pytest.fixture
def token(gate, url):
    def token(scopes=ALL, name="ci", **terms):
        return gate.tokens.create(name, scopes=scopes, groups="default", **terms).token

    return token


@pytest.fixture
def client(url, token):
    with Client(url, token()) as client:
        yield client


def test_it_starts_shows_and_cancels_below_a_path(client, gate):
    started = client.trigger("report", params={"n": 3})
    assert type(started) is Execution
    assert client.execution(started.id) == started
    assert client.cancel(started.id).status == "CANCELLED"
    assert gate.executions.show(started.id).params == {"n": 3}


def test_each_call_has_its_own_key_unless_it_is_given_one(client):
    assert client.trigger("report").id != client.trigger("report").id
    first = client.trigger("report", key="order-0001")
    assert client.trigger(first.job_id, key="order-0001") == first


def test_jobs_come_from_every_page(client, apply):
    apply("".join(f"[jobs.a{n:03}]\ndevice = true\n" for n in range(105)), "many.toml")
    assert [job.job_name for job in client.jobs()] == [*(f"a{n:03}" for n in range(105)), "report"]


def test_text_is_read_as_the_declared_type_only_when_asked(client, gate):
    texts = {"n": "3", "zip": "007", "dry": "yes"}
    with pytest.raises(errors.InvalidParams, match="'n' must be of type integer"):
        client.trigger("report", params=texts)
    started = client.trigger("report", key="order-0001", params=texts, params_as_text=True)
    assert gate.executions.show(started.id).params == {"n": 3, "zip": "007", "dry": True}
    with pytest.raises(errors.KeyReused):  # they are compared as sent
        client.trigger("report", key="order-0001", params=texts | {"n": "03"}, params_as_text=True)
    for wrong in {"n": "three"}, {"zip": 7}, {"n": None}:
        with pytest.raises(errors.InvalidParams):
            client.trigger("report", params=wrong, params_as_text=True)


def test_refusals_are_the_gates_own_errors(client, gate, url, token):
    gate.jobs.disable("report")
    for kind, refused in [
        (errors.JobNotTriggerable, lambda: client.trigger("report")),
        (errors.JobAccessDenied, lambda: client.trigger("payroll")),
        (errors.JobNotFound, lambda: client.trigger("nothing")),
        (errors.JobNotFound, lambda: client.trigger("../jobs/report")),
        (errors.InvalidKey, lambda: client.trigger("report", key="")),
        (errors.InvalidKey, lambda: client.trigger("report", key="line\nbreak")),
        (errors.InvalidParams, lambda: client.trigger("report", params={"n": object()})),
        (errors.ExecutionNotFound, lambda: client.execution(NO_EXECUTION)),
        (errors.ExecutionNotFound, lambda: client.cancel("..")),
        (errors.InsufficientScope, Client(url, token("jobs:trigger")).jobs),
        (errors.InvalidToken, Client(url, f"fja_{'a' * 22}_{'b' * 43}").jobs),
    ]:
        with pytest.raises(errors.OncegateError) as raised:
            refused()
        assert raised.type is kind


def test_lost_answers_cause_one_execution(gate, url, token):
    with LossyProxy(url, losses=3) as proxy, Client(f"{proxy.url}/below/here", token()) as client:
        started = client.trigger("report")
    assert proxy.lost == [202, 200, 200]
    assert [each.id for each in gate.executions.list()] == [started.id]


def test_with_no_answer_at_all_the_key_finds_what_was_started(gate, url, token, client, caplog):
    caplog.set_level(logging.DEBUG)
    secret = token()
    with LossyProxy(url, losses=1000) as proxy, pytest.raises(TriggerUnconfirmed) as raised:
        Client(f"{proxy.url}/below/here", secret, retry_for=0).trigger("report")
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.key in str(error)
    found = client.trigger("report", key=error.key)
    assert [each.id for each in gate.executions.list()] == [found.id]
    shown = [caplog.text, repr(Client(url, secret)), *traceback.format_exception(raised.value)]
    assert secret[-43:] not in "".join(shown)


def test_waiting_takes_one_trigger_and_starts_nothing_after_the_key_expires(
    gate, runtime, clock, url, token
):
    client, driver, seen = Client(url, token("jobs:trigger", trigger_limit=1)), Driver(runtime), []
    started = client.trigger("report")
    assert client.wait(started.id, timeout=0.05).status == "ACCEPTED"
    [running] = driver.claim()

    def finish_between_two_looks(execution):
        seen.append(execution.status)
        driver.finish(running)
        clock.advance("5s")

    assert client.wait(started.id, progress=finish_between_two_looks).status == "SUCCESS"
    assert seen == ["RUNNING", "SUCCESS"]
    assert len(gate.executions.list()) == 1


def test_only_a_reading_token_sees_what_others_started(client, gate, url, token):
    theirs = client.cancel(client.trigger("report").id)
    assert Client(url, token("executions:read", "audit")).wait(theirs.id) == theirs
    assert Client(url, token(ALL, "other")).execution(theirs.id) == theirs
    with pytest.raises(errors.InsufficientScope, match="executions:read"):
        Client(url, token("jobs:trigger", "other")).wait(theirs.id)


def test_its_own_execution_is_closed_once_the_grant_no_longer_covers_it(gate, url):
    issued = gate.tokens.create("ci", scopes="jobs:trigger", jobs="report")
    client = Client(url, issued.token)
    started = client.trigger("report")
    gate.tokens.update(issued.key_id, jobs="payroll")
    with pytest.raises(errors.Forbidden):
        client.execution(started.id)


def test_it_loads_without_the_server_or_posix():
    script = """if True:
        import sys
        for name in "starlette sqlalchemy uvicorn fcntl pwd grp termios resource".split():
            sys.modules[name] = None
        import oncegate
        oncegate.Client("http://localhost:1", f"fja_{'a' * 22}_{'b' * 43}").close()
        assert not [name for name in sys.modules if name.startswith("oncegate.adapters")]
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
