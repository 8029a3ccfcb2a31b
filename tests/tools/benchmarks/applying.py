"""Applying a large folder of job files, and what other callers notice meanwhile."""

import secrets
import time
from functools import partial

from oncegate import Gate
from tests.tools.benchmarks.bench import Row, oncegate

JOB = """
[jobs.job-{0}-{1}]
command = "./run.sh {1}"
schedule = "{1} 3 * * *"
env.REGION = "eu"
"""


def measure(bench):
    files = bench.scaled(200)
    large, small = _folder(bench, "large", files), _folder(bench, "small", max(files // 4, 1))
    check = partial(_cpu_time, bench, _home(bench), "check", large)
    checks, applies, quarters = bench.alternate(
        check,
        lambda: _cpu_time(bench, _home(bench), "apply", large),
        lambda: _cpu_time(bench, _home(bench), "apply", small),
    )
    work = f"CPU time to apply {50 * files:,} jobs in {files} files"
    yield Row(work, "`jobs check`", applies, checks, "s", 3, True)
    yield Row(work, "a quarter of them", applies, quarters, "s", 4, True)
    slowest, whole = zip(*bench.alternate(partial(_meanwhile, bench, large))[0], strict=True)
    work = "Slowest trigger or revocation during that apply"
    yield Row(work, "the apply", list(slowest), list(whole), "s", 0.1, True)


def _folder(bench, name, files):
    (folder := bench.folder / name).mkdir()
    for file in range(files):
        (folder / f"{file}.toml").write_text("".join(JOB.format(file, n) for n in range(50)))
    return folder


def _home(bench):
    bench.run(*oncegate(home := bench.folder / secrets.token_hex(4)), "init")
    return home


def _cpu_time(bench, home, verb, folder):
    return bench.cpu_time(*oncegate(home), "jobs", verb, folder)


def _meanwhile(bench, folder):
    """The longest that a trigger or a revocation takes during an apply, and the apply's time."""
    home, waits = _home(bench), []
    (file := home / "ping.toml").write_text("jobs.ping.command = 'true'")
    with Gate.open(home) as gate:
        gate.jobs.apply(file)
        started = time.monotonic()
        command = "sh", "-c", '"$@" > /dev/null', "sh", *oncegate(home), "jobs", "apply", folder
        with bench.process(*command) as applying:
            while applying.poll() is None:
                key_id = gate.tokens.create("ci", scopes="jobs:trigger", jobs="ping").key_id
                for act in partial(gate.trigger, "ping"), partial(gate.tokens.revoke, key_id):
                    asked = time.monotonic()
                    act()
                    waits.append(time.monotonic() - asked)
                time.sleep(0.05)
        assert applying.returncode == 0
    return max(waits), time.monotonic() - started
