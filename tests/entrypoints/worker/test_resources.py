"""The `memory` limit, and each attempt's CPU time and peak memory."""

import shutil
import sys

import pytest

from oncegate import Invalid
from tests.support.working import ended, working

MIB = 2**20
EXCEEDED = "It was killed for using more than its memory limit of {}MiB."
TASKS = """
import os, sys, time

def use(mib=0, forks=0, shared=0, cpu=0.0, seconds=0.3):
    common = b"x" * (shared << 20)
    children = []
    for _ in range(forks):
        if not (pid := os.fork()):
            use(mib, seconds=seconds)
            os._exit(0)
        children.append(pid)
    own = b"x" * (mib << 20)
    until = time.process_time() + cpu
    while time.process_time() < until:
        pass
    time.sleep(seconds)
    for pid in children:
        os.waitpid(pid, 0)
"""


@pytest.fixture
def clock():
    return None


@pytest.fixture
def run(gate, apply, tmp_path):
    (tmp_path / "hungry.py").write_text(TASKS)

    def run(keys, **params):
        apply(f"[jobs.job]\n{keys}")
        return ended(gate, gate.trigger("job", params=params))

    with working(gate):
        yield run


def using(arguments, then="true"):
    python = f"{sys.executable} -S -c 'import hungry; hungry.use({arguments})'"
    return f'command = "{python} > /dev/null 2>&1; {then}"\n'


def test_each_attempt_records_what_its_own_processes_used(run, gate, http):
    done = run(
        using("30 * '$ONCEGATE_ATTEMPT', cpu=0.1", "test $ONCEGATE_ATTEMPT = 2")
        + "retries = 1\nbackoff = '1s'"
    )
    first, second = (each for each in done.history if each.cpu_time is not None)
    # The worker is larger than either, and the kernel's own figure for a child includes it.
    assert 30 * MIB < first.peak_memory < 50 * MIB < 60 * MIB < second.peak_memory < 80 * MIB
    assert 100 <= first.cpu_time < 1000
    assert (done.cpu_time, done.peak_memory) == (second.cpu_time, second.peak_memory)
    token = gate.tokens.create("prometheus", scopes=["metrics:read"]).token
    text = http.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
    values = {line.split("{")[0]: line.split()[-1] for line in text.splitlines()}
    assert float(values["oncegate_job_peak_memory_bytes"]) == second.peak_memory
    total = (first.cpu_time + second.cpu_time) / 1000
    assert float(values["oncegate_job_cpu_seconds_total"]) == total


def test_an_attempt_that_timed_out_keeps_its_figures(run):
    done = run(using("20, cpu=60") + "timeout = '1s'")
    assert (done.status, done.cpu_time > 0, done.peak_memory > 20 * MIB) == (
        "TIMED_OUT",
        True,
        True,
    )


@pytest.mark.parametrize(
    "keys",
    [
        using("100, seconds=60"),
        using("25, forks=3, seconds=60"),
        using("100, seconds=60")
        .replace('= "', '= "exec > /dev/null 2>&1; (')
        .replace("; true", " &); sleep 60"),
    ],
    ids=["one process", "together", "left by its parent"],
)
def test_a_command_past_its_limit_is_killed_with_that_reason(run, keys):
    done = run(keys + "memory = '64MiB'")
    assert (done.status, done.reason) == ("FAILED", EXCEEDED.format(64))
    assert done.peak_memory > 64 * MIB


def test_pages_that_forks_share_count_once(run):
    assert run(using("shared=40, forks=3") + "memory = '100MiB'").status == "SUCCESS"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_reserved_address_space_does_not_count(run):
    """Node cannot start under an RLIMIT_AS of twice this."""
    assert (
        run("command = \"node -e 'setTimeout(_ => 0, 200)'\"\nmemory = '128MiB'").status
        == "SUCCESS"
    )


def test_an_isolated_job_is_limited_and_measured_apart_from_its_earlier_attempts(run):
    keys = """python = 'hungry:use'
        isolate = true
        memory = '256MiB'
        params = { mib = { type = 'integer' }, seconds = { type = 'integer' } }"""
    large, small = run(keys, mib=60, seconds=0), run(keys, mib=0, seconds=0)
    assert large.peak_memory - small.peak_memory > 50 * MIB
    assert small.cpu_time < large.cpu_time
    assert run(keys, mib=300, seconds=60).reason == EXCEEDED.format(256)


def test_only_a_job_with_its_own_processes_takes_a_limit(gate, apply):
    with pytest.raises(Invalid, match="Only a command, or a Python job with 'isolate'"):
        apply("jobs.a = { python = 'a:b', memory = '1GiB' }")
    apply("defaults.memory = '1GiB'\njobs.a.python = 'a:b'\njobs.b.command = 'true'")
    assert [gate.jobs.show(name).memory for name in "ab"] == [None, 2**30]


@pytest.mark.both_databases
def test_lists_sort_by_duration(gate, apply, database):
    apply(
        "jobs.slow.command = 'sleep 0.6'\njobs.quick.command = 'true'\njobs.bad.command = 'false'"
    )
    with working(gate):
        runs = [ended(gate, gate.trigger(name)) for name in ("quick", "slow", "bad", "quick")]
    waiting = gate.trigger("quick")
    *longest, last = gate.executions.list(sort="duration")
    assert [each.duration for each in longest] == sorted((r.duration for r in runs), reverse=True)
    assert last.id == waiting.id
    assert [each.job_name for each in gate.executions.list(sort="duration", limit=1)] == ["slow"]
    of_jobs = gate.executions.list(sort="duration", name="default", status="SUCCESS")
    assert [each.job_name for each in of_jobs] == ["slow", "quick", "quick"]
    with pytest.raises(Invalid, match="cannot be sorted by duration"):
        gate.executions.search("text", sort="duration")
