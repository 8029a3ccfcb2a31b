"""The CPU time of a command, and of the library's first trigger, beside an empty Typer program."""

import shlex
import sys
from functools import partial

from tests.tools.benchmarks.bench import HERE, Row
from tests.tools.benchmarks.homes import Home

ROOT = HERE.parents[2]
EMPTY = "an empty Typer program"
GOALS = {
    "jobs list": 2.2,
    "jobs run parked": 2.2,
    "status": 2.2,
    "jobs next @daily": 1.3,
    "jobs check jobs.toml": 1.3,
    "call parked --url URL": 1.8,
    "--url URL jobs list": 1.8,
}
STAGES = "importing `Gate`", "and opening a home", "and the first trigger"
PASSWORD = "only for this benchmark"


def measure(bench):
    home, site = Home(bench), _install(bench)
    (bench.folder / "jobs.toml").write_text((home.path / "jobs.toml").read_text())
    program = site / "bin" / "oncegate"
    environ = {
        "PYTHONPATH": site,
        "XDG_CONFIG_HOME": bench.folder,
        "ONCEGATE_HOME": home.path,
        "ONCEGATE_TOKEN": home.bearers(1)[0].split()[1],
    }
    home.gate.users.create("bench", password=PASSWORD, role="admin")
    library = sys.executable, HERE / "subjects" / "first_trigger.py", home.path
    with bench.gate(home.path) as gate:
        login = "login", gate.url, "--username", "bench", "--password-stdin"
        bench.run(program, *login, stdin=PASSWORD, **environ)
        commands = [[program, *shlex.split(each.replace("URL", gate.url))] for each in GOALS]
        empty, floor, stages, *ours = bench.alternate(
            partial(bench.cpu_time, sys.executable, "-m", "empty_typer"),
            partial(bench.cpu_time, sys.executable, "-m", "typer_with_sqlalchemy"),
            lambda: list(map(float, bench.run(*library, **environ).split())),
            *(partial(bench.cpu_time, *command, **environ) for command in commands),
        )
    for (words, goal), times in zip(GOALS.items(), ours, strict=True):
        yield Row(f"`{words}`", EMPTY, times, empty, "s", goal, at_most=True)
    yield Row("That program, once it imports SQLAlchemy", EMPTY, floor, empty, "s")
    for stage, times in zip(STAGES, zip(*stages, strict=True), strict=True):
        yield Row(f"The library: {stage}", EMPTY, list(times), empty, "s")


def _install(bench):
    """Install the package with its bytecode, apart from the dependencies, and return the folder."""
    site = bench.folder / "site"
    options = "--quiet", "--no-deps", "--compile-bytecode", "--python", sys.executable
    bench.run(ROOT / ".tools/bin/uv", "pip", "install", *options, "--target", site, ROOT)
    return site
