"""How alerts fare in a storm, what a dead receiver costs another, and what the checks cost."""

import os
import re
import time
from functools import partial
from unittest.mock import patch

from oncegate.entrypoints.housekeeping.deliveries import DeliverySender
from oncegate.usecases.upkeep import monitoring
from tests.support.receiver import HANG, Receiver
from tests.support.waiting import eventually
from tests.tools.benchmarks.bench import Row, oncegate
from tests.tools.benchmarks.homes import Home

KEY = {"HOOK_SECRET": "whsec_" + "A" * 32}


def measure(bench):
    yield _beside_a_dead_receiver(bench)
    yield _checking_many_jobs(bench)


def storm(bench):
    """A real worker runs commands that all fail. The goals are limits, so they are the baseline."""
    count = bench.scaled(300)
    known, messages, approval = zip(
        *(_storm(bench, count) for _ in range(bench.rounds)), strict=True
    )
    for work, figures, limit, unit in [
        (f"{count} jobs fail at once: from their start until all are told", known, 10, "s"),
        ("The messages that name or count them all", messages, 5, "messages"),
        ("An approval that is asked for during that storm", approval, 2, "s"),
    ]:
        yield Row(work, "the limit", list(figures), [limit] * bench.rounds, unit, 1, True)


def _storm(bench, count):
    with Receiver() as receiver:
        notify = f'notify = {{ to = "{receiver.url.replace("http", "json")}" }}'
        jobs = "".join(f'jobs.j{n} = {{ command = ["false"], {notify} }}\n' for n in range(count))
        asks = f'jobs.deploy = {{ command = "true", approval.by = ["team:sre"], {notify} }}'
        home = Home(bench, jobs + asks)

        def titles():
            return [request.json()["title"] for request in receiver.requests]

        def told():
            failed = (re.search(r"(?: (\d+))? failed", title) for title in titles())
            return [int(each[1] or 1) for each in failed if each]

        with bench.process(*oncegate(home.path), "worker"):
            eventually(home.gate.workers.list)
            started = time.perf_counter()
            for n in range(count):
                home.gate.trigger(f"j{n}")
            asked = time.perf_counter()
            home.gate.trigger("deploy")
            eventually(lambda: "deploy is waiting for approval" in titles(), 120)
            approval = time.perf_counter() - asked
            eventually(lambda: sum(told()) == count, 120)
            return time.perf_counter() - started, len(told()), approval


def _beside_a_dead_receiver(bench):
    hook = '{{ url = "{}", secret_env = "HOOK_SECRET" }},'.format
    with Receiver(HANG) as dead, Receiver() as alive, patch.dict(os.environ, KEY):
        jobs = f"""
            jobs.dead = {{ device = true, notify = [{hook(dead.url) * 100}] }}
            jobs.alive = {{ device = true, notify = [{hook(alive.url)}] }}
        """
        crowded, quiet = Home(bench, jobs), Home(bench, jobs)
        for _ in range(hundreds := bench.scaled(1000)):
            crowded.gate.executions.cancel(crowded.gate.trigger("dead").id)
        senders = [DeliverySender(home.runtime) for home in (crowded, quiet)]
        for sender in senders:
            sender.start()
        dead.wait_for(8)
        times = bench.alternate(*(partial(_delivery, home, alive) for home in (crowded, quiet)))
        for sender in senders:
            sender.stop()
    work = f"A webhook, while {hundreds * 100:,} wait for a dead receiver"
    return Row(work, "none waiting", *times, "ms", 2, True)


def _delivery(home, receiver):
    execution, count = home.gate.trigger("alive"), len(receiver.requests)
    started = time.perf_counter()
    home.gate.executions.cancel(execution.id)
    receiver.wait_for(count + 1)
    return (time.perf_counter() - started) * 1000


def _checking_many_jobs(bench):
    job = 'jobs.j{} = {{ device = true, expect_success_within = "1d" }}\n'.format
    count = bench.scaled(30_000)
    homes = [Home(bench, "".join(map(job, range(n)))) for n in (count, max(count // 10, 1))]
    for home in homes:
        _sweep(home)  # The first one stores when each job was first seen.
    times = bench.alternate(*(partial(_sweep, home) for home in homes))
    return Row(f"Checking {count:,} jobs for a success", "a tenth of them", *times, "ms")


def _sweep(home):
    started, after = time.perf_counter(), 0
    while after := monitoring.check_successes(home.runtime.store, home.runtime.calendar, after):
        pass
    return (time.perf_counter() - started) * 1000
