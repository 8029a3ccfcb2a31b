"""Pools as a job file defines them."""

import pytest

from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.usecases.jobs import applying
from oncegate.usecases.queue import pools
from oncegate.usecases.runs import reviews
from tests.support.driver import definition

pytestmark = pytest.mark.both_databases

JOB = '[jobs.dump]\ncommand = "true"\npool = "db"\n'


def file(size=2, jobs=JOB):
    return f"[pools]\ndb = {size}\n{jobs}"


def changed(changes):
    return {(each.kind, each.name): each.action for each in changes if each.action != "unchanged"}


def load(gate):
    return [(pool.name, pool.size, pool.in_use, pool.waiting) for pool in gate.pools.list()]


def test_changes_are_shown_and_audited(gate, apply, driver):
    created = {("job", "dump"): "created", ("pool", "db"): "created"}
    assert (changed(apply(file(), dry_run=True)), load(gate)) == (created, [])
    assert changed(apply(file())) == created
    assert changed(apply(file())) == {}
    assert changed(apply(file(3))) == {("pool", "db"): "updated"}
    assert changed(apply("[jobs]")) == {}
    assert changed(apply("[jobs]", prune=True)) == dict.fromkeys(created, "pruned")
    sizes = [
        (each.action, each.before and each.before["size"], each.after and each.after["size"])
        for each in driver.events()
        if each.target == "db"
    ]
    assert sizes == [("pool.create", None, 2), ("pool.update", 2, 3), ("pool.prune", 3, None)]


def test_a_pool_belongs_to_one_file_and_one_tenant(apply, driver):
    apply(file(jobs="[jobs]"), "pools.toml")
    with pytest.raises(Conflict, match=r"defined by pools\.toml"):
        apply(file())
    apply(JOB)
    with pytest.raises(Conflict, match="while the job 'dump' uses it"):
        apply("[jobs]", "pools.toml", prune=True)
    abroad = driver.abroad
    ports = driver.runtime.store, abroad.local_caller, driver.runtime.calendar, driver.policy
    with pytest.raises(Invalid, match="unknown pool 'db'"):
        applying.apply(*ports, "jobs.toml", JobFile([definition(pool="db")]))
    assert abroad.read(pools.loads, abroad.local_caller) == []


def test_a_pool_cannot_leave_the_file_before_its_job(gate, apply):
    apply(file())
    with pytest.raises(Conflict, match="while the job 'dump' uses it"):
        apply(JOB, prune=True)
    assert load(gate) == [("db", 2, 0, 0)]


def test_an_unknown_pool_refuses_the_whole_file(gate, apply):
    with pytest.raises(Invalid, match="'dump' names the unknown pool 'dbs'; did you mean 'db'"):
        apply(file(jobs=JOB.replace('"db"', '"dbs"')))
    assert (gate.jobs.list(), load(gate)) == ([], [])


def test_a_decorated_job_can_be_given_its_pool_afterwards(gate, apply, driver):
    gate.job("dump", pool="db")(lambda: None)
    with pytest.raises(Invalid, match=r"define it under \[pools\] in a job file"):
        gate.trigger("dump")
    apply(file(1, "[jobs]"))
    assert gate.trigger("dump").waiting_for == "worker"
    assert len(driver.claim(functions=frozenset({"dump"}))) == 1
    assert gate.trigger("dump").waiting_for == "pool"


def test_a_new_size_holds_at_once(gate, apply, driver):
    apply(file(1))
    for _ in range(9):
        gate.trigger("dump")
    apply(file(8))
    running = driver.claim(free=9)
    assert load(gate) == [("db", 8, 8, 1)]
    apply(file(7))
    driver.finish(running[0])
    assert driver.claim() == []
    assert load(gate) == [("db", 7, 7, 1)]
    driver.finish(running[1])
    driver.claim()
    assert load(gate) == [("db", 7, 7, 0)]


def test_no_run_is_left_waiting_for_a_pool_that_was_removed(gate, apply, driver, monkeypatch):
    monkeypatch.setattr(reviews, "BATCH", 2)
    apply(file(1))
    for _ in range(6):
        gate.trigger("dump")
    apply('[jobs.dump]\ncommand = "true"', prune=True)
    assert len(driver.claim()) == 6


def test_a_file_that_is_stored_in_batches_has_its_pools_too(gate, apply, monkeypatch):
    monkeypatch.setattr(applying, "BATCH", 2)
    jobs = "".join(JOB.replace("dump", f"dump{n}") for n in range(5))
    assert len(changed(apply(file(2, jobs)))) == 6
    assert changed(apply(file(3, jobs))) == {("pool", "db"): "updated"}
    assert load(gate) == [("db", 3, 0, 0)]
    apply(file(4, jobs).replace("db", "cache"), prune=True)
    assert load(gate) == [("cache", 4, 0, 0)]
    assert {gate.jobs.show(job.id).pool for job in gate.jobs.list()} == {"cache"}
