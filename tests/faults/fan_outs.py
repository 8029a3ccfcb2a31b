"""A fan-out of 10,000 items on remote workers, through kills, a cancellation and resumes.

The commands record their own starts, and hold a file lock for their slot, so the verdict does not
rest on the gate's own word. `python -m tests.faults.fan_outs` runs this part of `make soak` alone.
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx2

from tests.faults.neighbours import DATABASES, QUIET, SLOWDOWN, Quiet, Tenant
from tests.support import processes
from tests.support.services import Postgres
from tests.support.waiting import eventually, free_port

MAX_PARALLEL, SMALL_POOL, LARGE_POOL = 4, 3, 8
JOBS = """
[pools]
db = {pool}

[jobs.bill]
pool = "db"
runs_on = "batch"
lease = "3s"
cwd = "{folder}"
params.n.type = "integer"
command = '''
slot=0
until exec 9>slot-$slot && flock -n 9; do slot=$((slot + 1)); done
[ $slot -lt $(cat slots) ] || echo "over $ONCEGATE_PARAM_N" >> marks
echo "begin $ONCEGATE_PARAM_N" >> marks
sleep 0.01
[ $((ONCEGATE_PARAM_N % 37)) != 0 ] || [ -e mended ]
'''

[jobs.billing.steps.bill]
job = "bill"
for_each = {items}
max_parallel = {max_parallel}
params.n.from = "item"
"""


class Site:
    """A gate with two remote workers, a tenant that fans out, and a quiet one."""

    def __init__(self, stack, folder, database, count):
        self.stack, self.folder, self.count, self.env = stack, folder, count, {}
        if database == "postgres":
            self.env["ONCEGATE_DATABASE"] = stack.enter_context(Postgres()).url()
        self.gate = stack.enter_context(
            Tenant(folder, "busy", self._jobs(SMALL_POOL), self.env).gate
        )
        self.quiet = Quiet(folder, "quiet", QUIET, self.env)
        stack.enter_context(self.quiet.gate)
        self.port, self.workers = free_port(), {}
        self.start_server()
        for name in "one", "two":
            device = self.gate.devices.issue(name, kind="worker", jobs="bill", labels="batch")
            (folder / f"{name}.json").write_text(device.model_dump_json(by_alias=True))
            (folder / f"{name}.json").chmod(0o600)
            self.start_worker(name)

    def start_server(self):
        server = processes.serve(self.folder / "home", port=self.port, env=self.env)
        self.server = self.stack.enter_context(server)

    def start_worker(self, name):
        flags = "--url", self.server.url, "--credential", str(self.folder / f"{name}.json")
        (own := self.folder / name).mkdir(exist_ok=True)
        self.workers[name] = self.stack.enter_context(processes.worker(own, *flags, cwd=own))

    def enlarge_pool(self):
        (self.folder / "busy.toml").write_text(self._jobs(LARGE_POOL))
        self.gate.jobs.apply(self.folder / "busy.toml")

    def quiet_medians(self):
        async def measure():
            async with httpx2.AsyncClient(
                base_url=self.server.url, timeout=60, trust_env=False
            ) as http:
                return await self.quiet.medians(http, max(self.count / 2000, 1.5))

        return asyncio.run(measure())

    def warm_up(self):
        """A gate's first command starts a process, which would spoil a short measurement."""
        self.quiet_medians()

    def marks(self):
        return (self.folder / "marks").read_text().splitlines()

    def wait_for(self, share):
        eventually(lambda: len(self.marks()) >= share * self.count, 600)

    def end(self, workflow):
        """Wait for the workflow. Returns the items that began in it, and those not yet done."""
        ended = self.gate.executions.wait(workflow.id, timeout=1800)
        assert ended.status.final, ended
        items = self.gate.executions.items(ended.steps[0].id, limit=self.count)
        assert all(each.status is None or each.status.final for each in items)
        marks = Counter(self.marks())
        assert [each for each in marks if each.startswith("over")] == []
        assert [each for each, count in marks.items() if count > 1] == [], "an item began twice"
        (self.folder / "marks").write_text("")
        began = {int(each.split()[1]) for each in marks}
        assert began >= {each.index for each in items if each.status == "SUCCESS"}
        return began, {each.index for each in items if each.status not in ("SUCCESS", "SKIPPED")}

    def _jobs(self, pool):
        (self.folder / "slots").write_text(str(min(pool, MAX_PARALLEL)))
        (self.folder / "marks").touch()
        items = list(range(self.count))
        return JOBS.format(pool=pool, folder=self.folder, items=items, max_parallel=MAX_PARALLEL)


def soak(folder, database, count=10_000, kills=8, seed=1):
    chance = random.Random(seed)
    with ExitStack() as stack:
        site = Site(stack, folder, database, count)
        site.warm_up()
        idle = site.quiet_medians()
        workflow = site.gate.trigger("billing")
        busy = site.quiet_medians()
        for kill in range(kills):
            site.wait_for(0.5 * (kill + 1) / kills)
            if kill % 2:
                site.server.kill()
                site.start_server()
            else:
                site.workers[name := chance.choice(list(site.workers))].kill()
                site.start_worker(name)
        site.gate.executions.cancel(workflow.id)
        first, undone = site.end(workflow)
        assert len(first) < count, "the cancellation came too late to show anything"
        site.enlarge_pool()  # Now `max_parallel` is the tighter limit.
        (folder / "mended").touch()
        site.warm_up()
        resumed = site.gate.executions.rerun(workflow.id, failed=True)
        resuming = site.quiet_medians()
        assert site.end(resumed) == (undone, set())
        assert site.gate.db.check().problems == []
    triggers, jobs = (
        max(loaded) / calm for calm, *loaded in zip(idle, busy, resuming, strict=True)
    )
    report = (
        f"{database}, {count:,} items, {kills} kills: {len(first):,} began before the cancel, "
        f"and the resume ran exactly the {len(undone):,} that had not succeeded. None began twice "
        f"or over a limit. Another tenant's triggers took {triggers:.1f} times their idle time, "
        f"and its jobs {jobs:.1f} times."
    )
    assert max(triggers, jobs) <= SLOWDOWN, report
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=DATABASES)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="oncegate-soak-") as folder:
        print(soak(Path(folder), options.database, options.items, options.kills))


if __name__ == "__main__":
    main()
