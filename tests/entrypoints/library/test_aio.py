import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from oncegate import ExecutionNotFound, Gate, JobNotFound
from oncegate.entrypoints.library.parts import Parts
from tests.support.waiting import eventually

NEVER_BLOCK = {"job", "workflow", "idempotent", "require_token", "require_admin", "require_device"}
SET_UP = {"open", "create", "testing", "lifespan", "attach_celery"}


def methods(thing):
    return {name for name, _ in inspect.getmembers(type(thing), callable) if name[0] != "_"}


def test_every_blocking_method_has_a_twin_with_its_parameters_and_docstring(gate):
    parts = {name: getattr(gate, name) for name in vars(Parts) if name[0] != "_"}
    assert parts.keys() >= {"jobs", "db", "keys"}
    wanted = [(gate, gate.aio, methods(gate) - NEVER_BLOCK - SET_UP)]
    wanted += [(part, getattr(gate.aio, name), methods(part)) for name, part in parts.items()]
    for blocking, awaitable, names in wanted:
        for name in names:
            method, twin = getattr(blocking, name), getattr(awaitable, name)
            assert inspect.iscoroutinefunction(twin) or inspect.isasyncgenfunction(twin)
            assert inspect.signature(twin).parameters == inspect.signature(method).parameters
            assert twin.__doc__ == method.__doc__


def test_results_and_errors_come_through_while_the_loop_runs(gate, runtime):
    async def main():
        with runtime.store.exclusive():
            issuing = asyncio.create_task(gate.aio.tokens.create("ci", scopes="metrics:read"))
            assert not (await asyncio.wait([issuing], timeout=0.05))[0]
        assert (await issuing).key_id == (await gate.aio.tokens.list())[0].key_id
        with pytest.raises(JobNotFound):
            await gate.aio.trigger("missing")
        with pytest.raises(ExecutionNotFound):
            await gate.aio.executions.wait("missing")

    asyncio.run(main())


def test_waits_hold_no_thread_and_leave_none_when_cancelled(gate):
    gate.job("report")(lambda: None)
    waiting, before = gate.trigger("report").id, set(threading.enumerate())

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        executions = gate.aio.executions
        waits = [asyncio.create_task(executions.wait(waiting)) for _ in range(20)]
        waits.append(asyncio.ensure_future(anext(executions.follow(waiting))))
        assert (await executions.wait(waiting, timeout=0.1)).status == "ACCEPTED"
        assert (await executions.wait(waiting, timeout=0)).status == "ACCEPTED"
        for wait in waits:
            assert wait.cancel()
        await asyncio.wait(waits)

    asyncio.run(main())
    eventually(lambda: set(threading.enumerate()) <= before)


def test_follow_gives_output_as_it_comes_and_wait_ends_with_the_run(runtime, apply, tmp_path):
    apply("""
        [jobs.chat]
        command = "echo one; while [ ! -e go ]; do sleep 0.02; done; echo two"
    """)
    gate = Gate(runtime)

    async def main():
        async with gate.lifespan():
            started, texts = await gate.aio.trigger("chat"), []
            ending = asyncio.create_task(gate.aio.executions.wait(started.id))
            async for text in gate.aio.executions.follow(started.id):
                texts.append(text)
                (tmp_path / "go").touch()
            return texts, (await ending).status

    assert asyncio.run(main()) == (["one\n", "two\n"], "SUCCESS")
