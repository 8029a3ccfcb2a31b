"""Signed deliveries that each start an execution, beside a bare route that gets the same bytes."""

import json
import secrets
import sys

from tests.support.senders import github
from tests.tools.benchmarks.bench import HERE, LOAD_CORE, Row
from tests.tools.benchmarks.homes import Home

MOST_A_SECOND = 15_000
JOB = """
[jobs.deploy]
device = true
params.commit = { required = true }
[[jobs.deploy.on]]
hook = "shop"
when = { event = "push", "body.ref" = "refs/heads/main" }
params = { commit = { from = "body.after" } }
"""


def measure(bench):
    home = Home(bench)
    (bench.folder / "hooked.toml").write_text(JOB)
    home.gate.jobs.apply(bench.folder / "hooked.toml")
    hook = home.gate.hooks.create("shop", provider="github")

    def load(url, seconds):
        file = _pushes(bench, hook.secret, MOST_A_SECOND * seconds)
        flags = "-t1", "-c64", f"-d{seconds}s", "--timeout", "10s", "-s", HERE / "hooks.lua"
        with bench.process("wrk", *flags, url, "--", file, cores=LOAD_CORE) as wrk:
            result = json.loads(wrk.stdout.readlines()[-1])
        assert not result["errors"], f"{url}: {result}"
        assert url == bare.url or result["sent"] < MOST_A_SECOND * seconds, "some were repeats"
        return result["rate"] or load(url, 2 * seconds)  # On a busy machine, none may finish.

    with (
        bench.gate(home.path, ONCEGATE_HOOK_LIMIT=10**9) as gate,
        bench.uvicorn(sys.executable, "bare:app") as bare,
    ):
        ours, theirs = bench.alternate(
            lambda: load(gate.url + hook.path, bench.seconds), lambda: load(bare.url, bench.seconds)
        )
    assert {each.outcome for each in home.gate.hooks.deliveries("shop")} == {"started"}
    yield Row("Verified delivery", "bare route", ours, theirs, "/s", 0.18)


def _pushes(bench, secret, count):
    """A file of different bodies, of about 1 KB each."""
    file = bench.folder / "pushes"
    with file.open("w") as lines:
        for _ in range(count):
            push = {"ref": "refs/heads/main", "after": secrets.token_hex(20), "message": "a" * 900}
            body = json.dumps(push)
            print(github(secret, body.encode())["x-hub-signature-256"], body, file=lines)
    return file
