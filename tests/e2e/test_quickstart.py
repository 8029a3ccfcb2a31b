import os
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx2
import pytest

from oncegate import Gate
from oncegate.domain.secret import Secret
from tests.support import processes
from tests.support.quickstart import assert_pasting_twice_runs_once, paste, quickstart
from tests.support.working import ended

ROOT = Path(__file__).parents[2]
LAYERS = "domain", "ports", "usecases", "adapters", "entrypoints"
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def test_quickstart_can_be_run_again(tmp_path):
    home = tmp_path / "a home"
    with quickstart(home) as first:
        assert_pasting_twice_runs_once(first)
        with Gate.open(home) as gate:
            run = gate.executions.list(job="greet-everyone")[-1]
            collect = gate.executions.wait(run.id, timeout=60).steps[-1]
            gate.executions.download_files(collect.id, tmp_path / "out")
        assert (tmp_path / "out/greetings.txt").read_text().count("Good day") == 4
        first.popen.send_signal(signal.SIGINT)
        assert first.popen.wait(60) == 0
    with quickstart(home) as second:
        assert second.password is None
        assert paste(first.curl.replace(first.url, second.url))["code"] == 401
        assert_pasting_twice_runs_once(second, number=2)
    with Gate.open(home) as gate:
        assert len(gate.tokens.list(status="active")) == 1
        [admin] = gate.users.list()
        assert len(admin.permissions) == 4
        stored = gate._runtime.store.read(lambda tx: tx.users.named("admin")).password_hash
        assert gate._runtime.passwords.verify(Secret(first.password), stored)


def files_of(package):
    found = (path for layer in LAYERS for path in (package / layer).rglob("*") if path.is_file())
    return {path.relative_to(package) for path in found if "__pycache__" not in path.parts}


@pytest.mark.parametrize("extras", [(), EXTRAS], ids=["no extra", "all extras"])
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_it_does_the_same_installed_outside_the_checkout(tmp_path, kind, extras):
    uv = shutil.which("uv", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if not (uv and shutil.which("git")):
        pytest.skip("uv or git is not installed")
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, True, shutil.ignore_patterns(".*", "__pycache__", "tests"))
    shutil.copy(ROOT / ".gitignore", source)

    def run(*words):
        done = subprocess.run(words, cwd=source, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    if kind == "wheel":
        run(uv, "build")  # by way of the source distribution
        [url] = (each.as_uri() for each in source.glob("dist/*.whl"))
    else:
        run("git", "init")
        run("git", "add", ".")
        run("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "All")
        url = f"git+{source.as_uri()}"
    wanted = f"oncegate[{','.join(extras)}] @ {url}"
    locked = "--frozen", "--all-extras", "--no-hashes", "--no-emit-project"
    run(uv, "export", *locked, "-o", "locked.txt")
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "pip", "install", "--python", venv, "--constraints", "locked.txt", wanted)
    [package] = venv.glob("lib/*/site-packages/oncegate")
    assert files_of(package) == files_of(source)
    assert (package / "py.typed").exists()
    assert (package.parent / "psycopg").exists() is bool(extras)
    shutil.rmtree(source)
    options = {"program": [venv / "bin/oncegate"], "cwd": tmp_path, "env": {"PYTHONPATH": ""}}
    with quickstart(tmp_path / "home", **options) as process:
        assert_pasting_twice_runs_once(process)
        assert "<form" in httpx2.get(f"{process.url}/login", timeout=60, trust_env=False).text
        assert_a_remote_worker_runs_a_job(tmp_path, process.url, options)
        assert process.stop() == 0


def assert_a_remote_worker_runs_a_job(folder, url, options):
    jobs, credential = folder / "remote.toml", folder / "web-1.json"
    jobs.write_text("""
        [defaults]
        runs_on = "web"
        [jobs]
        command.command = "echo from afar"
        isolated = { python = "platform:python_implementation", isolate = true }
    """)
    with Gate.open(folder / "home", worker=False) as gate:
        gate.jobs.apply(jobs)
        issued = gate.devices.issue("web-1", kind="worker", labels="web", groups="default")
        credential.write_text(issued.model_dump_json())
        flags = "--url", url, "--credential", credential
        with processes.worker(folder / "no home", *flags, **options) as worker:
            done = [ended(gate, gate.trigger(job)) for job in ("command", "isolated")]
            assert [each.output.strip() for each in done] == ["from afar", "CPython"], worker.log
            assert worker.stop() == 0
