"""Steps, pools, approval and overlap together, under seeded random sequences of what can happen."""

import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest

from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Status
from oncegate.domain.workflows.resumes import AlreadyResumed
from oncegate.usecases.runs import approvals, timers, triggers
from tests.support.driver import definition
from tests.support.flows import flow, step

pytestmark = pytest.mark.both_databases

MINUTE, POOL = timedelta(minutes=1), 2
LEAVES = [
    definition("plain"),
    definition("pooled", pool="db", retries=1),
    definition("queued", pool="db", overlap=Overlap.QUEUE),
    definition("asked", pool="db", approval=Approval(("ada",), 5 * MINUTE)),
    definition("latest", overlap=Overlap.LATEST),
    definition("single", overlap=Overlap.SKIP),
]


class Machine:
    def __init__(self, driver, clock, seed):
        self.driver, self.clock, self.chance = driver, clock, random.Random(seed)
        leaves = [each.name for each in LEAVES]
        inner = flow("inner", self.steps(leaves, 3), overlap=Overlap.QUEUE)
        outer = flow("outer", self.steps([*leaves, "inner", "inner"], 5), timeout=8 * MINUTE)
        guarded = flow("guarded", self.steps(leaves, 2), approval=LEAVES[3].rules.approval)
        self.jobs = {each.name: each for each in (*LEAVES, inner, outer, guarded)}
        driver.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", POOL)))
        driver.apply(*self.jobs.values())
        self.all, self.approved, self.stopped = [], set(), {}

    def steps(self, jobs, count):
        steps = {}
        for number in range(count):
            after = [name for name in steps if self.chance.random() < 0.5]
            when = self.chance.choice(["success", "success", "always", "failure"])
            steps[f"s{number}"] = step(
                self.chance.choice(jobs), " ".join(after), when if after else "success"
            )
        return steps

    def some(self, condition):
        found = [each for each in self.all if condition(each)]
        return self.chance.sample(found, min(len(found), 1))

    def trigger(self):
        self.driver.run(self.chance.choice([*self.jobs, "outer", "outer", "outer", "inner"]))

    def claim(self):
        self.driver.claim(free=self.chance.randint(1, 4))

    def finish(self):
        for held in self.some(lambda each: each.lease_ends_at):
            self.driver.finish(held, self.chance.choice([Status.SUCCESS] * 3 + [Status.FAILED]))

    def decide(self):
        for asked in self.some(lambda each: each.waiting_for == "approval"):
            verdict = self.chance.choice([Verdict.APPROVE] * 3 + [Verdict.DENY])
            self.driver.write(approvals.decide, self.driver.local_caller, asked.id, verdict)
            if verdict is Verdict.APPROVE:
                self.approved.add(asked.id)

    def cancel(self):
        for execution in self.some(lambda each: not each.status.final):
            self.driver.cancel(execution)

    def rerun(self):
        for failed in self.some(lambda each: each.is_workflow and each.status == "FAILED"):
            with suppress(AlreadyResumed):
                self.driver.start(triggers.rerun, self.driver.local_caller, failed.id, None, True)

    def pass_time(self, length="40s"):
        self.clock.advance(length)
        self.driver.expire()
        self.driver.write(timers.release_due)

    def check(self):
        self.all = self.driver.executions()
        active = [
            each
            for each in self.all
            if each.waiting_for in ("worker", "pool") or each.status is Status.RUNNING
        ]
        in_pool = sum(each.pool is not None and not each.waiting_for for each in active)
        assert in_pool <= POOL
        ready = Counter(each.job_name for each in active if each.waiting_for == "worker")
        for each in active:
            if each.pool and each.waiting_for:
                assert ready[each.job_name] <= POOL - in_pool
            if each.waiting_for == "pool":
                assert ready[each.job_name] == POOL - in_pool
        for name, count in Counter(each.job_name for each in active).items():
            assert count == 1 or self.jobs[name].rules.overlap is Overlap.ALLOW
        for each in self.all:
            if each.attempt and self.jobs[each.job_name].rules.approval:
                assert each.id in self.approved
            if each.is_workflow and each.attempt:
                self.check_workflow(each, [run for run in self.all if run.parent_id == each.id])

    def check_workflow(self, workflow, children):
        steps, runs = self.jobs[workflow.job_name].target.steps, {run.step: run for run in children}
        assert len(runs) == len(children)
        assert workflow.status.final == all(run.status.final for run in children)
        if workflow.cancelling:
            assert self.stopped.setdefault(workflow.id, runs.keys()) == runs.keys()
            assert all(run.status.final or run.cancelling for run in children)
            return

        def code(name):
            return getattr(runs[name].reason, "code", None)

        def succeeded(name):
            return runs[name].status is Status.SUCCESS or code(name) == "step_kept"

        def failed(name):
            return not succeeded(name) and code(name) != "step_not_needed"

        def spoiled(name):
            return any(failed(each) or spoiled(each) for each in steps[name].after)

        def is_reached(name):
            return all(each in runs and runs[each].status.final for each in steps[name].after)

        for name, wanted in steps.items():
            assert (name in runs) == is_reached(name)
            if name in runs:
                met = {"success": all(map(succeeded, wanted.after)), "failure": spoiled(name)}
                assert met.get(wanted.when, True) == (code(name) != "step_not_needed")
        if workflow.status.final:
            assert workflow.status == ("FAILED" if any(map(failed, steps)) else "SUCCESS")


@pytest.mark.parametrize("seed", range(3))
def test_the_rules_hold_at_every_commit_and_everything_ends(driver, clock, seed):
    it = Machine(driver, clock, seed)
    moves = {it.trigger: 3, it.claim: 4, it.finish: 8, it.decide: 2}
    moves |= {it.cancel: 1, it.rerun: 1, it.pass_time: 1}
    for move in it.chance.choices(list(moves), list(moves.values()), k=120):
        move()
        it.check()
    for _ in range(100):
        if all(each.status.final for each in it.all):
            break
        for held in driver.claim(free=100):
            driver.finish(held)
        it.pass_time("2m")
        it.check()
    assert all(each.status.final for each in it.all)
    assert any(each.parent_id and each.attempt for each in it.all)
