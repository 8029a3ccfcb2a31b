import asyncio
import subprocess
import sys
from textwrap import dedent

import pytest

import oncegate
from oncegate import Conflict, Gate, Invalid
from oncegate.adapters.jobfile import rules
from oncegate.entrypoints.library.options import JobOptions
from tests.support.hosts import bearer, client_of
from tests.support.processes import environment
from tests.support.races import at_once


def python(script, folder):
    done = subprocess.run(
        [sys.executable, "-c", dedent(script)],
        cwd=folder,
        env=environment(),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr


def test_a_job_is_named_after_its_function_unless_told_otherwise(gate):
    @gate.job
    def bare(day: str = "today"):
        return day

    @gate.job(group="finance")
    def grouped(): ...

    gate.job("other-name")(bare)
    groups = {job.job_name: job.job_group for job in gate.jobs.list()}
    assert groups == {"bare": "default", "grouped": "finance", "other-name": "default"}
    assert bare("friday") == "friday"
    with pytest.raises(Conflict, match="'bare' is already defined"):
        gate.job(bare)
    with pytest.raises(Invalid, match="did you mean 'schedule'"):
        gate.job("typo", shedule="* * * * *")(bare)


def test_the_typed_options_are_the_ones_that_are_read(runtime):
    assert JobOptions.__annotations__.keys() == rules.readers(runtime.calendar).keys()


def test_threads_that_race_to_the_first_use_store_a_job_once(gate):
    gate.job("report")(lambda: None)
    started = at_once(*[lambda: gate.trigger("report", key="report-0001")] * 8)
    assert len({execution.id for execution in started}) == 1
    assert len(gate.audit.list(job="report")) == 2  # the job, and the execution


def test_two_gates_live_in_one_process(home, tmp_path):
    one, two = gates = Gate.open(home), Gate.create(tmp_path / "two")
    one.job("report")(lambda: "one")
    two.job("report")(lambda: "two")

    async def output(gate):
        async with gate.lifespan():
            started = await gate.aio.trigger("report", key="report-0001")
            return (await gate.aio.executions.wait(started.id, timeout=60)).output

    async def main():
        return await asyncio.gather(*map(output, gates))

    assert asyncio.run(main()) == ["one", "two"]
    with one, two:
        headers = bearer(one.tokens.create("ci", scopes="jobs:read", jobs="report"))
        answers = [client_of(gate.app, headers).get("/openapi/v1/jobs") for gate in gates]
    assert [answer.status_code for answer in answers] == [200, 401]


RACE = """
    import multiprocessing
    from oncegate import Gate

    def race(work, count=4):
        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(count)
        children = [context.Process(target=lambda: (barrier.wait(), work())) for _ in range(count)]
        for child in children:
            child.start()
        for child in children:
            child.join()
        assert [child.exitcode for child in children] == [0] * count
"""


def test_several_processes_create_one_home_at_once(tmp_path):
    script = """
    import alembic.command, pathlib

    def work():
        gate = Gate.create("home")
        gate.job("report")(lambda: None)
        gate.trigger("report", key="report-0001")
        issued = gate.tokens.create("ci", scopes="metrics:read")
        pathlib.Path(f"{issued.key_id}.token").write_text(issued.token)

    race(work)
    """
    python(RACE + script, tmp_path)
    with Gate.open(tmp_path / "home") as gate:
        assert len(gate.executions.list()) == 1
        # Each is found by its digest, so all four processes had the same pepper.
        tokens = [gate.tokens.revoke_token(file.read_text()) for file in tmp_path.glob("*.token")]
        assert len(tokens) == 4


def test_a_gate_in_use_survives_a_fork(home):
    script = """
    import asyncio, os

    gate = Gate.open("home")
    gate.job("report")(lambda: "done")

    async def run():
        async with gate.lifespan():
            started = await gate.aio.trigger("report", key=f"process-{os.getpid()}")
            assert (await gate.aio.executions.wait(started.id, timeout=60)).output == "done"

    gate.trigger("report")  # its writer and its connections now exist
    race(lambda: asyncio.run(run()), 2)
    asyncio.run(run())
    assert [each.status for each in gate.executions.list()] == ["SUCCESS"] * 4
    assert gate.db.check().problems == []
    """
    python(RACE + script, home.parent)


def test_frameworks_are_loaded_only_by_what_needs_them(home):
    script = """
    import sys
    from oncegate import Gate

    gate = Gate.open("home")
    gate.aio.tokens, gate.tokens.list()
    assert not {"alembic", "httpx2", "passlib", "starlette", "typer"} & sys.modules.keys()
    gate.app, gate.require_token(gate.idempotent(lambda request: None))
    assert "fastapi" not in sys.modules
    """
    python(script, home.parent)


def test_every_public_name_loads_and_every_error_has_the_one_root():
    public = [getattr(oncegate, name) for name in oncegate.__all__]
    assert [each.__name__ for each in public] == oncegate.__all__
    errors = [each for each in public if isinstance(each, type) and issubclass(each, Exception)]
    others = [error for error in errors if not issubclass(error, oncegate.OncegateError)]
    assert others == [oncegate.TryLater]  # A job raises it, and it reports no error.
