"""`oncegate.current()`, and the secrets of Python jobs."""

import asyncio
import logging
import os
import subprocess

import pytest

import oncegate

SECRET = "Grün-'wiese-1234"
ENV = {"A": {"secret_command": ["echo", SECRET]}, "REGION": "eu"}


def who():
    now = oncegate.current()
    return f"{now.execution_id} {now.job} {now.attempt} {now.scheduled_for}"


async def who_async():
    await asyncio.sleep(0)
    return await asyncio.to_thread(who)


def leaks(fail: bool):
    now = oncegate.current()
    assert SECRET not in repr(now)
    print(now.secret("A"))
    if fail:
        subprocess.run(["false", "--password", now.secret("A")], check=True)
    return {"a": now.secret("A"), "exact": now.secret("A") == SECRET, "in": now.secret("REGION")}


@pytest.fixture
def sandbox(gate, tmp_path):
    with gate.testing(tmp_path / "sandbox", now="2027-01-05T01:00:00Z") as sandbox:
        yield sandbox


def run(gate, sandbox, job, **params):
    started = gate.trigger(job, params=params)
    sandbox.run()
    return gate.executions.wait(started.id, timeout=0)


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("function", [who, who_async])
def test_a_job_knows_its_attempt_and_its_slot(gate, sandbox, function, isolate):
    gate.job("who", schedule="0 2 * * *", timezone="UTC", isolate=isolate)(function)
    sandbox.advance("2h")
    manual = run(gate, sandbox, "who")
    [scheduled] = {each.id for each in gate.executions.list(job="who")} - {manual.id}
    assert manual.output == f"{manual.id} who 1 None"
    output = gate.executions.wait(scheduled, timeout=0).output
    assert output == f"{scheduled} who 1 2027-01-05 02:00:00+00:00"


def test_outside_a_job_it_says_so(gate, sandbox):
    gate.job(who)
    assert run(gate, sandbox, "who").status == "SUCCESS"
    with pytest.raises(RuntimeError, match="outside a job"):
        oncegate.current()


@pytest.mark.parametrize("isolate", [False, True])
def test_a_secret_is_masked_in_the_output_result_traceback_and_reason(gate, sandbox, isolate):
    gate.job(env=ENV, isolate=isolate)(leaks)
    done, failed = (run(gate, sandbox, "leaks", fail=fail) for fail in (False, True))
    assert done.result == {"a": "***", "exact": True, "in": "eu"}
    assert failed.reason.startswith("CalledProcessError: Command '['false', '--password', \"***\"]")
    assert "Traceback" in failed.output
    assert "wiese" not in done.output + failed.output + failed.model_dump_json()


def test_what_a_job_in_the_worker_prints_or_logs_is_masked(gate, sandbox, capsys):
    log = logging.Logger("shop")
    log.addHandler(logging.StreamHandler())

    @gate.job(env=ENV)
    def prints():
        print("printed", oncegate.current().secret("A"))

    @gate.job(env=ENV)
    async def logs():
        log.warning("logged %r", {"key": oncegate.current().secret("A")})

    assert [run(gate, sandbox, name).status for name in ("prints", "logs")] == ["SUCCESS"] * 2
    print("outside a job", SECRET)
    written = capsys.readouterr()
    assert written.out == f"printed ***\noutside a job {SECRET}\n"
    assert """logged {'key': "***"}\n""" in written.err


def test_a_secret_in_the_workers_environment_is_masked_undeclared(gate, sandbox, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2hunter2")

    @gate.job
    def dump():
        subprocess.run(["false", "--password", os.environ["DB_PASSWORD"]], check=True)

    failed = run(gate, sandbox, "dump")
    assert "'--password', '***'" in failed.reason
    assert "hunter2" not in failed.output


def test_a_job_file_gives_a_function_its_env(gate, sandbox, apply, tmp_path):
    (tmp_path / "asks_for_a_key.py").write_text(
        "import oncegate\ndef ask(name): return len(oncegate.current().secret(name))"
    )
    (tmp_path / "key").write_text("hunter2\n")
    apply("""
        [jobs.ask]
        python = "asks_for_a_key:ask"
        isolate = true
        env.KEY.secret_command = "cat key"
        params.name = { required = true }
    """)
    assert gate.jobs.show("ask").target["env"] == {"KEY": {"secretCommand": "cat key"}}
    assert run(gate, sandbox, "ask", name="KEY").output == "7"
    assert run(gate, sandbox, "ask", name="KEYS").reason == (
        "LookupError: The job 'ask' has no 'KEYS' in its env; did you mean 'KEY'?"
    )
