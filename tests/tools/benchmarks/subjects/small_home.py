"""Make a home with only what the release offers, and print what a load needs to know."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from oncegate import Gate

JOBS = f"""
jobs.parked = {{ device = true }}
jobs.tick = {{ python = "stopwatch:tick", cwd = "{Path(__file__).parent}" }}
"""

home, count, queued = Path(sys.argv[1]), *map(int, sys.argv[2:])
gate = Gate.create(home)
(home / "jobs.toml").write_text(JOBS)
gate.jobs.apply(home / "jobs.toml")
with ThreadPoolExecutor(4) as threads:
    list(threads.map(gate.trigger, ["tick"] * queued))
scopes = ["jobs:trigger", "executions:read"]
tokens = [gate.tokens.create(f"n{n}", scopes=scopes, groups="default") for n in range(count)]
print(json.dumps([gate.trigger("parked").id, [f"Bearer {each.token}" for each in tokens]]))
