"""A job with `runs_on_each` runs once on every remote worker that has its labels."""

import pytest

from oncegate.domain.access import devices
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.housekeeping.scheduler import Scheduler
from oncegate.usecases.upkeep import retention
from tests.support.driver import Driver

pytestmark = pytest.mark.both_databases


class Fleet:
    def __init__(self, gate, runtime, *names, **rules):
        self.gate, self.driver, self.ids = gate, Driver(runtime), {}
        self.driver.job("restart", runs_on_each=("web",), **{"max_parallel": 1, **rules})
        for name in names:
            self.enrol(name)

    def enrol(self, name, label="web", job="restart"):
        self.ids[name] = self.gate.devices.issue(name, kind="worker", jobs=job, labels=label).id

    def work(self, failing=()):
        """Every worker claims until none gets anything. Returns the names that ran at once."""
        rounds = []
        while held := [(name, each) for name in self.ids for each in self._claim(name)]:
            for name, each in held:
                status = Status.FAILED if name in failing else Status.SUCCESS
                self.driver.finish(each, status, holder=each.holder)
            rounds.append(" ".join(name for name, _ in held))
        return rounds

    def reasons(self, execution):
        return {each.value: each.reason for each in self.gate.executions.items(execution.id)}

    def _claim(self, name):
        holder, labels = devices.holder(self.ids[name]), frozenset({"web", name})
        return self.driver.claim(holder=holder, machine=name, labels=labels)


def test_it_runs_in_the_order_of_names_stops_at_a_failure_and_resumes_there(gate, runtime):
    fleet = Fleet(gate, runtime, "web-3", "web-1", "web-2")
    fleet.enrol("db-1", label="db")
    first = gate.trigger("restart")
    assert fleet.work(failing={"web-2"}) == ["web-1", "web-2"]
    counts = gate.executions.show(first.id).items
    assert (counts.succeeded, counts.failed, counts.not_started) == (1, 1, 1)
    for where, names in (
        ({"status": "ANY_FAILURE"}, ["web-2"]),
        ({"status": "NOT_STARTED"}, ["web-3"]),
        ({"value": "B-1"}, ["web-1"]),
        ({"sort": "newest", "limit": 2}, ["web-3", "web-2"]),
    ):
        assert [each.value for each in gate.executions.items(first.id, **where)] == names
    again = gate.executions.rerun(first.id, failed=True)
    assert fleet.work() == ["web-2", "web-3"]
    assert gate.executions.show(again.id).status == "SUCCESS"


def test_a_rerun_of_one_item_runs_on_its_worker_alone(gate, runtime):
    fleet = Fleet(gate, runtime, "a", "b", max_parallel=None)
    whole = gate.trigger("restart")
    assert fleet.work() == ["a b"]
    gate.executions.rerun(gate.executions.items(whole.id)[1].id)
    assert fleet.work() == ["b"]


def test_it_fails_if_no_worker_matches(gate, runtime):
    Fleet(gate, runtime)
    assert gate.trigger("restart").reason == "No remote worker is enrolled with the labels 'web'."


def test_no_worker_is_silently_left_out(gate, runtime, clock):
    fleet = Fleet(gate, runtime, "away", "off", "replaced", max_parallel=None, fail_fast=False)
    fleet.driver.job("other")
    fleet.enrol("stranger", job="other")
    gate.devices.disable(fleet.ids["off"])
    whole = gate.trigger("restart")
    gate.devices.revoke(fleet.ids["replaced"])
    fleet.enrol("replaced")
    del fleet.ids["away"]
    assert fleet.work() == []
    clock.advance("4m")
    Scheduler(runtime).step()
    assert fleet.reasons(whole)["away"] is None
    clock.advance("1m")
    Scheduler(runtime).step()
    assert fleet.reasons(whole) == {
        "away": "The worker 'away' was away for five minutes.",
        "off": "The worker 'off' is disabled or revoked.",
        "replaced": "The worker 'replaced' is disabled or revoked.",
        "stranger": "The worker 'stranger' is not granted the job.",
    }
    assert gate.executions.show(whole.id).status == "FAILED"


@pytest.mark.parametrize("paused_first", [False, True])
def test_paused_time_does_not_count_toward_an_absence(gate, runtime, clock, paused_first):
    fleet = Fleet(gate, runtime, "away")
    if paused_first:
        gate.pause(reason="Moving the database")
    whole = gate.trigger("restart")
    gate.pause(reason="Moving the database", duration="1h")
    for later in "59m", "1m", "4m":
        clock.advance(later)
        Scheduler(runtime).step()
        assert gate.executions.show(whole.id).status in ("ACCEPTED", "RUNNING")
    clock.advance("2m")
    Scheduler(runtime).step()
    assert fleet.reasons(whole) == {"away": "The worker 'away' was away for five minutes."}


def test_a_workflow_in_python_fans_out_over_a_list_and_over_workers(gate, runtime):
    fleet = Fleet(gate, runtime, "a", "b")
    step = {"job": "restart", "for_each": range(2), "max_parallel": 1, "fail_fast": True}
    gate.workflow("twice", {"round": step})
    started = gate.trigger("twice")
    assert fleet.work() == ["a", "b", "a", "b"]
    assert gate.executions.show(started.id).steps[0].items.succeeded == 2


def test_an_inline_step_runs_on_each_worker_within_its_limits(gate, runtime):
    fleet = Fleet(gate, runtime)
    step = {"command": "true", "runs_on_each": "web", "max_parallel": 1, "fail_fast": False}
    gate.workflow("release", {"restart": step})
    assert gate.trigger("release").status == "FAILED"  # No worker is enrolled yet.
    for name in "ab":
        fleet.enrol(name, job="release")
    gate.trigger("release")
    assert fleet.work(failing={"a"}) == ["a", "b"]


def test_retention_deletes_a_fan_out_and_then_its_items(gate, runtime, clock):
    fleet = Fleet(gate, runtime, "a", "b")
    gate.trigger("restart")
    fleet.work()
    clock.advance("400d")
    while retention.purge(runtime.store, runtime.blobs, runtime.policy):
        pass
    assert gate.executions.list() == []
