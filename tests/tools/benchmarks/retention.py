"""Retention behind many executions that evidence keeps, against retention behind none."""

import time
import uuid
from datetime import timedelta
from functools import partial

from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.values import replace
from oncegate.usecases.upkeep import retention
from tests.support.copies import copy_execution
from tests.tools.benchmarks.bench import Row
from tests.tools.benchmarks.homes import Home


def measure(bench):
    homes = _with_evidence(bench, bench.scaled(200_000)), Home(bench)
    times = bench.alternate(*(partial(_purge, home, bench.scaled(4000)) for home in homes))
    work = "Retention deletes 4,000 executions behind 200,000 that it keeps"
    yield Row(work, "behind none", *times, "ms", 1.3, at_most=True)


def _ended(home):
    return home.gate.executions.cancel(home.gate.trigger("true").id).id


def _with_evidence(bench, count):
    home = Home(bench)
    whose = "default", _ended(home), home.gate.devices.issue("camera").id
    evidence = Evidence(str(uuid.uuid4()), *whose, "0" * 64, 1, "a.png", home.runtime.now())
    home.runtime.store.write(lambda tx: tx.evidence.add(evidence))
    _purge(home, 1)  # It marks the original, as it would have marked each copy in its time.
    copy_execution(home.runtime, evidence.execution_id, count)
    home.gate.close()
    return home


def _purge(home, count):
    """The milliseconds that it takes to delete *count* new executions."""
    runtime = home.runtime
    policy = replace(runtime.policy, retention=timedelta(milliseconds=1))
    copy_execution(runtime, _ended(home), count)
    time.sleep(0.01)
    started, deleted = time.perf_counter(), 0
    while batch := retention.purge(runtime.store, runtime.blobs, policy):
        deleted += batch
    assert deleted == count + 1
    return 1000 * (time.perf_counter() - started)
