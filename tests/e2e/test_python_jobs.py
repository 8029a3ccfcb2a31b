"""Python jobs under the real program behave as they do in any other."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from textwrap import dedent

import pytest

from oncegate import Invalid
from tests.support import processes
from tests.support.waiting import eventually, free_port
from tests.support.working import alive, ended, history, lines

TASKS = """
import multiprocessing, os, sys, time
from pathlib import Path
import httpx2

HERE = Path(__file__).parent
client = httpx2.AsyncClient(trust_env=False)

def leave():
    with open(HERE / "runs", "a") as runs:
        print("ran", file=runs)
    sys.exit(0)

async def fetch(url):
    return (await client.get(url)).status_code

def pool():
    with multiprocessing.get_context("fork").Pool(2) as workers:
        return sum(workers.map(abs, range(-4, 1)))

def leave_a_child():
    if (child := os.fork()) == 0:
        time.sleep(120)
    return child

def fork_and_exit():
    if (child := os.fork()) == 0:
        sys.exit(7)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

def vanish():
    os._exit(0)

def forever():
    (HERE / "pid").write_text(f"{os.getpid()}\\n")
    time.sleep(120)
"""


@pytest.fixture
def clock():
    return None


@pytest.fixture(autouse=True)
def _tasks(tmp_path):
    (tmp_path / "tasks.py").write_text(TASKS)


def test_exits_clients_and_forks_under_serve(gate, apply, home, tmp_path):
    apply("""
        [jobs]
        leave = { python = "tasks:leave", retries = 2 }
        fetch = { python = "tasks:fetch", params.url = {} }
        pool.python = "tasks:pool"
        isolated_pool = { python = "tasks:pool", isolate = true }
        vanish = { python = "tasks:vanish", isolate = true }
        fork_and_exit.python = "tasks:fork_and_exit"
        leave_a_child.python = "tasks:leave_a_child"
    """)
    with processes.serve(home, env={"ONCEGATE_CONCURRENCY": "4"}) as server:
        assert history(ended(gate, gate.trigger("leave"))) == ["accepted", "running", "success"]
        assert lines(tmp_path / "runs") == ["ran"]

        for _ in range(4):
            fetched = ended(gate, gate.trigger("fetch", params={"url": f"{server.url}/healthz"}))
            assert (fetched.status, fetched.output) == ("SUCCESS", "200")

        assert ended(gate, gate.trigger("vanish")).status == "FAILED"
        eventually(lambda: any(each["level"] == "warning" for each in server.events("attempt")))
        [failure] = (each for each in server.events("attempt") if each["level"] == "warning")
        assert (failure["job_name"], failure["code"]) == ("vanish", "FAILED")

        pools = [gate.trigger(job) for job in ("pool", "isolated_pool") for _ in range(27)]
        assert {ended(gate, each).output for each in pools} == {"10"}
        assert ended(gate, gate.trigger("fork_and_exit")).output == "7"

        child = int(ended(gate, gate.trigger("leave_a_child")).output)
        try:
            assert server.stop() == 0
            assert alive(child)
            socket.create_server(("127.0.0.1", server.port)).close()
        finally:
            os.kill(child, signal.SIGKILL)


def test_an_isolated_job_is_killed_by_its_timeout_and_with_its_worker(gate, apply, home, tmp_path):
    apply("""
        defaults = { python = "tasks:forever", isolate = true }
        jobs = { brief.timeout = "1s", long = {} }
    """)
    with processes.worker(home) as worker:
        assert ended(gate, gate.trigger("brief")).status == "TIMED_OUT"
        (tmp_path / "pid").unlink(missing_ok=True)
        gate.trigger("long")
        [pid] = lines(tmp_path / "pid")
        worker.kill()
        eventually(lambda: not alive(pid))


def test_eight_stuck_functions_hold_up_no_other_job(gate, apply, home):
    apply('jobs = { stuck = { python = "tasks:forever", timeout = "1s" }, other.command = "true" }')
    with processes.worker(home) as worker:
        stuck = [gate.trigger("stuck") for _ in range(8)]
        assert {ended(gate, each).status for each in stuck} == {"TIMED_OUT"}
        assert ended(gate, gate.trigger("other")).status == "SUCCESS"
        eventually(lambda: len(worker.events("stuck_function")) == 8)
        assert worker.stop() == 0


def test_only_a_python_job_can_be_isolated(apply):
    with pytest.raises(Invalid, match="isolate"):
        apply('jobs.a = { command = "true", isolate = true }')


def test_a_test_runs_async_and_isolated_jobs_in_its_own_home(gate, apply, home, tmp_path):
    (tmp_path / "app.py").write_text(
        f"from oncegate import Gate\ndef jobs(): return len(Gate.open({str(home)!r}).jobs.list())"
    )

    @gate.job
    async def on_a_loop():
        return "ran"

    async def test(sandbox):
        async with gate.lifespan():
            started = [gate.trigger(job) for job in ("on_a_loop", "isolated")]
            sandbox.run()
            return [gate.executions.show(each.id).output for each in started]

    with gate.testing(tmp_path / "test") as sandbox:
        apply('jobs.isolated = { python = "app:jobs", isolate = true }')
        assert asyncio.run(test(sandbox)) == ["ran", "2"]


APP = """
    import functools, os, sys
    from oncegate import Gate

    gate = Gate.open(sys.argv[1])

    def not_part_of_the_job(function):
        return functools.wraps(function)(lambda: "wrapped")

    @not_part_of_the_job
    @gate.job(isolate=True)
    def where():
        print("printed")
        return os.getpid() != int(os.environ["WORKER"])

    def main():
        import asyncio

        async def run():
            async with gate.lifespan():
                done = await gate.aio.executions.wait(gate.trigger("where").id, timeout=60)
                print(done.status, done.reason or done.output.split())

        os.environ["WORKER"] = str(os.getpid())
        asyncio.run(run())
"""
GUARD = "if __name__ == '__main__':\n    main()"
WORKS = "SUCCESS ['printed', 'true']"


@pytest.mark.parametrize(
    ("ending", "arguments", "printed"),
    [
        (GUARD, ["app.py"], WORKS),
        (GUARD, ["-m", "app"], WORKS),
        ("", ["-c", "import app; app.main()"], WORKS),
        ("main()", ["app.py"], "FAILED An isolated job's process imports the main script again."),
        ("main()", ["-c", "import app"], "FAILED An isolated job's module must not start a worker"),
    ],
)
def test_an_isolated_decorated_function(home, tmp_path, ending, arguments, printed):
    (tmp_path / "app.py").write_text(dedent(APP) + ending)
    command = [sys.executable, *arguments, home]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout.startswith(printed), done.stderr


HOST = """
    import asyncio, contextlib, pathlib
    from starlette.applications import Starlette
    from oncegate import Gate

    gate, shared = Gate.open("home"), {}

    @gate.job
    async def use_the_hosts():
        pathlib.Path("began").write_text("yes\\n")
        while not pathlib.Path("go").exists():
            await asyncio.sleep(0.02)
        return asyncio.get_running_loop() is shared["loop"]

    @contextlib.asynccontextmanager
    async def lifespan(app):
        shared["loop"] = asyncio.get_running_loop()
        async with gate.lifespan():
            await gate.aio.trigger("use_the_hosts")
            yield
            pathlib.Path("go").touch()
        shared.clear()

    app = Starlette(lifespan=lifespan)
"""


def test_an_async_job_runs_on_its_hosts_loop_to_the_end_of_the_drain(gate, tmp_path):
    (tmp_path / "host.py").write_text(dedent(HOST))
    command = [sys.executable, "-m", "uvicorn", "host:app", "--port", str(free_port())]
    with subprocess.Popen(command, cwd=tmp_path, env=processes.environment()) as host:
        try:
            lines(tmp_path / "began")
            host.terminate()
            host.wait(90)
        finally:
            host.kill()
    [execution] = gate.executions.list()
    assert gate.executions.show(execution.id).output == "true"
