"""Homes with data in them."""

import secrets
from pathlib import Path

from oncegate import Gate
from oncegate.domain.access import JOB_SCOPES
from oncegate.domain.idempotency import Order
from oncegate.entrypoints.bootstrap import Core, Setup
from oncegate.usecases import tokens, triggers

JOBS = f"""
[jobs.parked]  # no device ever claims it, so a trigger's cost is measured alone
device = true

[jobs.tick]
python = "stopwatch:tick"
cwd = "{Path(__file__).parent / "subjects"}"

[jobs.arrive]
python = "stopwatch:arrive"
cwd = "{Path(__file__).parent / "subjects"}"
params.sent.type = "number"

[jobs.true]
command = ["/bin/true"]
"""


class Home:
    def __init__(self, bench, jobs=JOBS):
        self.path = bench.folder / secrets.token_hex(4)
        self.core = Core(Setup(self.path, environ={})).create()
        self.gate = Gate(self.core)
        self.apply("jobs.toml", jobs)

    def apply(self, name, text):
        (self.path / name).write_text(text)
        self.gate.jobs.apply(self.path / name)

    def bearers(self, count):
        """Store *count* tokens, and return headers for up to 1,000, spread among them."""
        core, wishes = self.core, tokens.Wishes(JOB_SCOPES, groups=["default"])

        def issue(tx, n):
            issued = tokens.create(tx, core.operator, core.keyring, core.policy, f"n{n}", wishes)
            return f"Bearer {issued.secret.value}"

        return self._repeat(issue, count)[:: max(count // 1000, 1)]

    def queue(self, job, count):
        core, order = self.core, Order.of(job, {}, None)
        self._repeat(lambda tx, _: triggers.run(tx, core.operator, core.policy, order), count)

    def _repeat(self, body, count):
        return self.core.store.write(lambda tx: [body(tx, n) for n in range(count)])
