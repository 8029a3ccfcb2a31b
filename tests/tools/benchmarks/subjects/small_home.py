"""Make a home with only what the release offers, and print what a load needs to know."""

import json
import sys
from pathlib import Path

from oncegate import Gate

home, count = Path(sys.argv[1]), int(sys.argv[2])
gate = Gate.create(home)
(home / "jobs.toml").write_text("[jobs.parked]\ndevice = true\n")
gate.jobs.apply(home / "jobs.toml")
scopes = ["jobs:trigger", "executions:read"]
tokens = [gate.tokens.create(f"n{n}", scopes=scopes, groups="default") for n in range(count)]
print(json.dumps([gate.trigger("parked").id, [f"Bearer {each.token}" for each in tokens]]))
