"""`make bench`: print the figures that docs/performance.md is made from."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.tools.benchmarks import (
    applying,
    backlogs,
    fanning_out,
    growing,
    holding,
    hooks,
    masking,
    notifying,
    pages,
    polling,
    postgres,
    released,
    remote,
    retention,
    running,
    serving,
    starting,
    stepping,
)
from tests.tools.benchmarks.bench import Bench

PARTS = {
    "serving": serving.measure,
    "starting": starting.measure,
    "released": released.measure,
    "postgres": postgres.measure,
    "slow_start": postgres.slow_start,
    "hooks": hooks.measure,
    "running": running.measure,
    "remote": remote.measure,
    "remote_idle": remote.idle,
    "stepping": stepping.measure,
    "fanning_out": fanning_out.measure,
    "applying": applying.measure,
    "polling": polling.measure,
    "masking": masking.measure,
    "growing": growing.measure,
    "pages": pages.measure,
    "notifying": notifying.measure,
    "storm": notifying.storm,
    "retention": retention.measure,
    "backlogs": backlogs.measure,
    "paused": backlogs.paused,
    "holding": holding.measure,
    "idle": growing.idle,
}

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument(
    "--peers", type=Path, help="the peers' environment; without it they are left out"
)
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--seconds", type=int, default=2, help="of load in each round")
parser.add_argument("--size", type=float, default=1, help="a share of the full amounts of data")
options = parser.parse_args()

# Not in the system's temporary folder, which may be in memory, where an fsync is free.
Path("build").mkdir(exist_ok=True)
with tempfile.TemporaryDirectory(dir="build") as folder:
    peers = options.peers and options.peers.absolute() / "bin"
    bench = Bench(Path(folder).absolute(), peers, options.rounds, options.seconds, options.size)
    print("| Work | Against | Oncegate | Other | Ratio (range) | Goal |\n" + "|---" * 6 + "|")
    for part in options.only:
        started = time.monotonic()
        for result in PARTS[part](bench):
            print(result, flush=True)
        print(f"{part} took {time.monotonic() - started:.0f} s", file=sys.stderr)
