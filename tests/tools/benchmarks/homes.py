"""Homes with data in them."""

import secrets
from pathlib import Path

from oncegate import Gate
from oncegate.domain.access.grants import JOB_SCOPES
from oncegate.domain.runs.idempotency import TriggerRequest
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.usecases.access import tokens
from oncegate.usecases.runs import triggers
from tests.support.services import Postgres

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


class DurablePostgres(Postgres):
    def command(self):
        return [*super().command(), "-c", "fsync=on"]


class Home:
    def __init__(self, bench, jobs=JOBS, database=None):
        self.environ = {"ONCEGATE_DATABASE": database} if database else {}
        self.path = bench.folder / secrets.token_hex(4)
        self.runtime = Runtime(Setup(self.path, environ=self.environ)).create()
        self.gate = Gate(self.runtime)
        self.apply("jobs.toml", jobs)

    def apply(self, name, text):
        (self.path / name).write_text(text)
        self.gate.jobs.apply(self.path / name)

    def bearers(self, count):
        """Store *count* tokens, and return headers for up to 1,000, spread among them."""
        runtime, spec = self.runtime, tokens.TokenSpec(JOB_SCOPES, groups=["default"])

        def issue(tx, n):
            issued = tokens.create(
                tx, runtime.local_caller, runtime.keyring, runtime.policy, f"n{n}", spec
            )
            return f"Bearer {issued.secret.value}"

        return self._repeat(issue, count)[:: max(count // 1000, 1)]

    def queue(self, job, count):
        runtime, order = self.runtime, TriggerRequest.of(job, {}, None)
        self._repeat(
            lambda tx, _: triggers.trigger(tx, runtime.local_caller, runtime.policy, order), count
        )

    def _repeat(self, body, count):
        return self.runtime.store.write(lambda tx: [body(tx, n) for n in range(count)])
