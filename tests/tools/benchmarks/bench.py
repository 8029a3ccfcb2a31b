"""What the measurements share: processes, load, and alternating rounds."""

import json
import os
import resource
import secrets
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.support.waiting import eventually, free_port

HERE = Path(__file__).parent
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = {CORES[0]}, {CORES[-1]}


@dataclass(frozen=True)
class Row:
    """A figure: the median of its rounds."""

    work: str
    against: str
    ours: list[float]
    theirs: list[float]
    unit: str
    goal: float | None = None
    at_most: bool = False

    @property
    def ratios(self):
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self):
        return median(self.ratios)

    @property
    def met(self):
        return self.ratio <= self.goal if self.at_most else self.ratio >= self.goal

    def __str__(self):
        figures = (f"{_round(median(each))} {self.unit}" for each in (self.ours, self.theirs))
        ratio = f"**{self.ratio:.2f}** ({min(self.ratios):.2f} to {max(self.ratios):.2f})"
        goal = self.goal and f"{'≤' if self.at_most else '≥'} {self.goal:g}"
        verdict = f"{goal}, {'met' if self.met else '**missed**'}" if goal else ""
        return f"| {' | '.join((self.work, self.against, *figures, ratio, verdict))} |"


@dataclass(frozen=True)
class Bench:
    folder: Path
    peers: Path | None
    """The folder of the peers' programs."""
    rounds: int
    seconds: int
    size: float
    """A share of the full amounts of data."""

    def scaled(self, count):
        return max(round(count * self.size), 3)

    def alternate(self, *measures):
        """For each measure, its result in each round. Taking turns spreads the noise evenly."""
        rounds = [[measure() for measure in measures] for _ in range(self.rounds)]
        return [list(results) for results in zip(*rounds, strict=True)]

    def run(self, *command, stdin=None, **environ):
        options = {"cwd": self.folder, "env": _environ(environ), "text": True, "input": stdin}
        done = subprocess.run(list(map(str, command)), capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def cpu_time(self, *command, **environ):
        def spent():
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        before = spent()
        self.run(*command, **environ)
        return spent() - before

    @contextmanager
    def process(self, *command, cores=CORES, **environ):
        """Its log goes to a file, and what it prints to a pipe."""
        with (self.folder / f"{secrets.token_hex(4)}.log").open("wb") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=_environ(environ),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                preexec_fn=lambda: os.sched_setaffinity(0, cores),
            )
        with process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def server(self, *command, cores=SERVER_CORE, **environ):
        port = free_port()
        words = (str(word).replace("PORT", str(port)) for word in command)
        with self.process(*words, cores=cores, **environ) as process:
            eventually(lambda: _listens(port))
            process.port, process.url = port, f"http://127.0.0.1:{port}"
            yield process

    def gate(self, home, **options):
        """The shipped server. Limits are checked as always, but are too high to be reached."""
        limits = {f"ONCEGATE_{kind}_LIMIT": 10**9 for kind in ("READ", "TRIGGER")}
        return self.server(*oncegate(home), "serve", "--port", "PORT", **limits, **options)

    def uvicorn(self, python, app, **environ):
        flags = "--port PORT --loop uvloop --http httptools --no-access-log".split()  # noqa: SIM905
        return self.server(python, "-m", "uvicorn", app, *flags, **environ)

    def load(
        self, url, values, method="GET", header="Authorization", connections=64, repeat_every=0
    ):
        """A measure: wrk's rate and 99th percentile, taking turns with the header's *values*."""
        file = self.folder / f"{secrets.token_hex(4)}.headers"
        file.write_text("\n".join(values))

        def measure(seconds=self.seconds):
            flags = "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"
            script = "-s", HERE / "load.lua", url, "--", method, header, file, secrets.token_hex(4)
            with self.process("wrk", *flags, *script, repeat_every, cores=LOAD_CORE) as wrk:
                result = json.loads(wrk.stdout.readlines()[-1])
            assert not result["errors"], f"{url}: {result}"
            if not result["rate"] and seconds < 16:  # on a busy machine, the first answer is slow
                return measure(2 * seconds)
            assert result["rate"], f"{url}: {result}"
            return result

        if self.rounds > 1:
            measure(seconds=1)  # to warm up
        return measure


def oncegate(home):
    return sys.executable, "-m", "oncegate", "--home", home


def each(results, name):
    return [result[name] for result in results]


def measured(process):
    """The next figure that a job of `stopwatch` prints."""
    return next(float(line.split()[1]) for line in process.stdout if line.startswith("measured"))


def _environ(more):
    inherited = {name: text for name, text in os.environ.items() if "ONCEGATE" not in name}
    return inherited | {"PYTHONPATH": str(HERE / "subjects")} | {k: str(v) for k, v in more.items()}


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _round(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
