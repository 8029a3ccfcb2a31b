"""An operator and a worker who change things at random while runs wait.

The operator uses the `gate` library, and the worker claims through the test driver. After every
move, each invariant compares the gate with a ledger that the model keeps by itself.

To cover a new feature, give it a job in `job_file`, a method marked `@move`, and, where it makes a
promise, one marked `@invariant`. A new reason to wait also needs a case in `_has_reason_to_wait`.
"""

import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta

from oncegate import Conflict, Invalid
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.entrypoints.housekeeping.scheduler import Scheduler
from oncegate.usecases.runs import reviews
from oncegate.usecases.upkeep import retention
from oncegate.usecases.workers import attempts
from tests.faults.runs_ledger import ITEMS, MAX_PARALLEL, POOL_SIZES, SECRET, Job, JobFile, Ledger
from tests.support.driver import WORKER, Driver, report_on

MOVES, INVARIANTS = {}, []
FOCUSES = [
    ((), {"back_up_or_restore": 3}),
    (("deploy",), {"decide": 14, "backfill": 0, "resume": 0, "prune_or_bring_back": 0}),
    (("order",), {"trigger": 4, "claim": 25, "finish": 25, "resume": 10, "prune_or_bring_back": 0}),
    (("billing",), {"trigger": 4, "claim": 25, "finish": 25, "edit_fan_out": 8, "backfill": 0}),
]
"""Seeds take these in turn: the jobs to trigger, if not all, and the moves whose weight differs.
With every job and move equally likely, a short game seldom gets as far as a second resume."""
EDITS = {
    "overlap": ["allow", "queue", "skip", "latest", "latest"],
    "approval": [True, None, None],
    "priority": [5, -5, None],
    "retries": [1, None],
}


def move(weight):
    def register(method):
        MOVES[method] = weight
        return method

    return register


def invariant(method):
    INVARIANTS.append(method)
    return method


def job_file():
    """No job is a step twice, so a job's name identifies a step whatever that is renamed to."""
    return JobFile(
        {"db": 1, "net": 2},
        {
            "export": Job({"schedule": "* * * * *", "pool": "db", "retention": "3m"}),
            "deploy": Job({"overlap": "latest", "approval": True}),
            "index": Job({"pool": "db", "retries": 1}),
            "train": Job({"pool": "db", "priority": 9, "runs_on": ["absent"]}),
            "reserve": Job({"pool": "net"}),
            "charge": Job({"pool": "db"}),
            "receipt": Job(),
            "ship": Job({"overlap": "queue"}),
            "bill": Job({"pool": "net", "overlap": "queue"}, takes_secret=True),
            "billing": Job(steps=[("bill", "bill")], takes_secret=True, for_each=True),
            "pay": Job(steps=[("charge", "charge"), ("receipt", "receipt")]),
            "order": Job(
                {"schedule": "*/3 * * * *"},
                [("reserve", "reserve"), ("pay", "pay"), ("ship", "ship")],
            ),
        },
    )


class Undo(Exception):
    """Rolls a transaction back."""


class Model:
    def __init__(self, gate, runtime, clock, folder, seed, can_restore):
        self.can_restore = can_restore
        self.gate, self.runtime, self.clock, self.folder = gate, runtime, clock, folder
        self.driver, self.chance = Driver(runtime), random.Random(seed)
        self.favourites, self.weights = FOCUSES[seed % len(FOCUSES)]
        self.file, self.ledger = job_file(), Ledger()
        self.held = {}
        """The attempts that the worker runs, by the id of their execution."""
        self.claimed = []
        """Those that the latest move claimed, in order."""
        self.received = {}
        """The secret parameters that the worker got, by the id of their execution."""
        self.starts = []
        """The runs whose attempt or workflow the latest move started."""
        self.backups, self.restoring = [], False
        self.pauses = {}
        """When each pause ends, if ever, by the name of its job. None stands for the tenant."""
        self.made = Counter()
        """How often each move found something to do."""
        self.apply()

    def play(self, count):
        weights = [self.weights.get(each.__name__, weight) for each, weight in MOVES.items()]
        for method in self.chance.choices(list(MOVES), weights, k=count):
            self.step(method)

    def step(self, method):
        self.clock.advance("1s")
        self.claimed, self.restoring = [], False
        self.made[method.__name__] += bool(method(self))
        while Scheduler(self.runtime).step() == 0 or self.driver.read(reviews.next_tenant):
            pass
        self.ledger.read(self.gate.executions.list(limit=10_000)[::-1])
        starts = [self.ledger.runs[each.id] for each in self.claimed]
        starts += [
            run
            for run in self.ledger.stored
            if (self.job_of(run).steps or run.is_fan_out)
            and run.shown.start_time
            and not run.started
        ]
        self.starts = starts
        for check in INVARIANTS:
            check(self)
        for run in starts:
            run.started = True

    def wind_down(self):
        """Let everything end that can."""
        for job in self.file.jobs.values():
            job.keys.pop("schedule", None)
        while self.pauses:
            self.step(Model.end_pause)
        self.step(Model.apply)
        while any("runs_on" not in self.job_of(run).keys for run in self.ledger.unfinished):
            self.made["rounds to wind down"] += 1
            assert self.made["rounds to wind down"] < 300, self.ledger.unfinished
            self.step(Model.work)

    def work(self):
        for held in list(self.held.values()):
            self.report(held, Status.SUCCESS)
        self.clock.advance("1m")
        self.claim(free=50)

    # What the moves share

    def job_of(self, run):
        return self.file.jobs[run.job_name]

    def some(self, condition):
        found = [run for run in self.ledger.stored if condition(run.shown)]
        return self.chance.choice(found) if found else None

    def some_job(self, *names):
        present = [name for name in names or self.file.jobs if not self.file.jobs[name].pruned]
        return self.chance.choice(present) if present else None

    def is_paused(self, run):
        line = self.ledger.ancestry(run)
        paused = {name for name, end in self.pauses.items() if not end or self.clock.now < end}
        forced = line[-1].id in self.ledger.despite_pause
        return not forced and bool(paused & {None, *(each.job_name for each in line)})

    def start(self, how, subject, name, **options):
        """Trigger or rerun the job *name*, with a new secret if it takes one."""
        secret = f"{SECRET}-{len(self.ledger.secrets)}"
        params = {"key": secret} if self.file.jobs[name].takes_secret else {}
        started = how(subject, params=params, **options)
        self.ledger.secrets[started.id] = params
        return started

    def apply(self):
        (path := self.folder / "jobs.toml").write_text(self.file.text())
        return self.gate.jobs.apply(path, prune=True)

    def report(self, held, status):
        del self.held[held.id]
        update = report_on(held, NewOutput.of(b""), Outcome(status), within_lease=True)
        assert self.driver.check_in(update).stored

    def renew(self):
        beats = (
            report_on(each, NewOutput.of(b""), None, within_lease=True)
            for each in self.held.values()
        )
        assert len(self.driver.check_in(*beats).stored) == len(self.held)

    # The worker's moves

    @move(14)
    def claim(self, free=None):
        claims = self.driver.check_in(free=free or self.chance.randint(1, 6)).claimed
        self.claimed = [each.execution for each in claims]
        self.received |= {each.execution.id: each.secrets for each in claims}
        assert not self.held.keys() & {each.id for each in self.claimed}
        self.held |= {each.id: each for each in self.claimed}
        return self.claimed

    @move(14)
    def finish(self):
        ending = [each for each in self.held.values() if self.chance.random() < 0.7]
        for held in ending:
            self.report(held, Status.FAILED if self.chance.random() < 0.35 else Status.SUCCESS)
        return ending

    @move(3)
    def pass_time(self):
        """Now and then an attempt is lost meanwhile."""
        if self.held and self.chance.random() < 0.3:
            del self.held[self.chance.choice(list(self.held))]
        self.clock.advance("40s")
        self.renew()
        self.driver.expire()
        return True

    @move(1)
    def purge(self):
        return retention.purge(self.runtime.store, self.runtime.blobs, self.runtime.policy)

    # The operator's moves

    @move(10)
    def trigger(self):
        if name := self.some_job(*self.favourites):
            delay = self.chance.choice([None] * 4 + ["20s"])
            return self.start(self.gate.trigger, name, name, delay=delay)
        return None

    @move(2)
    def pause(self):
        name = self.chance.choice([None, self.some_job(*self.favourites), self.some_job()])
        length = self.chance.choice([None, timedelta(seconds=5), timedelta(seconds=50)])
        self.pauses[name] = length and self.clock.now + length
        return self.gate.pause(reason="A repair", jobs=name or (), duration=length)

    @move(5)
    def end_pause(self):
        if not self.pauses:
            return None
        del self.pauses[name := self.chance.choice(list(self.pauses))]
        return self.gate.resume(jobs=name or ())

    @move(2)
    def trigger_despite_pause(self):
        if name := self.pauses and self.some_job(*self.favourites):
            forced = self.start(self.gate.trigger, name, name, despite_pause=True)
            self.ledger.despite_pause.add(forced.id)
        return name

    @move(5)
    def decide(self):
        """Any request may be next, so they are approved out of order."""
        if run := self.some(lambda shown: shown.waiting_for == "approval"):
            run.approved = self.chance.random() < 0.8
            (self.gate.executions.approve if run.approved else self.gate.executions.deny)(run.id)
        return run

    @move(1)
    def cancel(self):
        run = self.some(lambda shown: not shown.status.final)
        return run and self.gate.executions.cancel(run.id)

    @move(2)
    def rerun(self):
        ended = self.some(lambda shown: shown.status.final and not self._is_for_each(shown))
        return self._rerun(ended, resumes=False)

    @move(5)
    def resume(self):
        failed = self.some(
            lambda shown: shown.status == "FAILED" and self.file.jobs[shown.job_name].steps
        )
        with suppress(Conflict):
            return self._rerun(failed, resumes=True)
        return None

    def _is_for_each(self, shown):
        """Such a step is rerun only through its workflow."""
        parent = self.ledger.runs.get(shown.parent_id)
        return parent and self.job_of(parent).for_each

    def _rerun(self, original, resumes):
        if original is None or self.job_of(original).pruned:
            return None
        rerun = self.start(
            self.gate.executions.rerun, original.id, original.job_name, failed=resumes
        )
        assert rerun.rerun_of
        self.ledger.reruns[rerun.id] = original, resumes
        return rerun

    @move(3)
    def backfill(self):
        if name := self.some_job("export", "order"):
            with suppress(Invalid):  # Retention may have forgotten a slot.
                since = timedelta(minutes=self.chance.randint(1, 5))
                return self.gate.jobs.backfill(name, since=since)
        return None

    @move(4)
    def edit_job(self, name=None):
        job = self.file.jobs[name or self.some_job()]
        edits = EDITS | {"pool": [*self.file.pools, None]}
        key = self.chance.choice(["overlap", "approval"] if job.steps else list(edits))
        job.keys[key] = self.chance.choice(edits[key])
        if job.keys[key] is None:
            del job.keys[key]
        return self.apply()

    @move(1)
    def edit_fan_out(self):
        self.file.jobs["billing"].fail_fast = self.chance.random() < 0.3
        return self.some_job("bill") and self.edit_job("bill")

    @move(2)
    def edit_pool(self):
        """Give it another size, and perhaps another name."""
        old = self.chance.choice(list(self.file.pools))
        new = self.chance.choice([old, f"{old}x"])
        del self.file.pools[old]
        self.file.pools[new] = self.chance.choice(POOL_SIZES)
        for job in self.file.jobs.values():
            if job.pool == old and not job.pruned:
                job.keys["pool"] = new
        return self.apply()

    @move(1)
    def rename_step(self):
        steps = self.file.jobs[self.chance.choice(["order", "pay"])].steps
        name, job = steps[place := self.chance.randrange(len(steps))]
        steps[place] = (f"{job}-renamed" if name == job else job), job
        return self.apply()

    @move(2)
    def prune_or_bring_back(self):
        pruned = [job for job in self.file.jobs.values() if job.pruned]
        unused = [job for name, job in self.file.jobs.items() if not self.file.is_a_step(name)]
        job = self.chance.choice(pruned or unused)
        job.pruned = not job.pruned
        if not job.pruned and job.pool not in self.file.pools:
            job.keys.pop("pool", None)
        return self.apply()

    @move(1)
    def back_up_or_restore(self):
        """A restore may put old definitions back, so the operator then applies the file again."""
        if not self.can_restore:
            return None
        if not self.backups:
            self.backups.append(self.folder / f"backup-{self.clock.now:%H%M%S}")
            self.gate.db.backup(self.backups[-1])
            return None
        self.restoring = True
        self.gate.db.restore(self.backups.pop())
        return self.apply()

    # The invariants

    @invariant
    def no_slot_succeeds_twice_unless_that_rerun_was_asked_for(self):
        done = set()
        for run in self.ledger.runs.values():
            assert run.shown.scheduled_for == run.slot, run
            if run.fills_slot and run.shown.status == "SUCCESS":
                assert run.shown.rerun_of or (run.job_name, run.slot) not in done, run
                done.add((run.job_name, run.slot))

    @invariant
    def nothing_starts_during_a_pause(self):
        assert not list(filter(self.is_paused, self.starts))

    @invariant
    def no_resume_repeats_a_step_that_succeeded(self):
        for run in self.starts:
            assert self.job_of(run).steps or run.is_fan_out or run.work not in run.kept, run

    @invariant
    def no_older_run_starts_after_a_newer_one_under_latest(self):
        started = defaultdict(list)
        earlier = [run for run in self.ledger.runs.values() if run.started]
        for place, run in enumerate(earlier + self.starts):
            if run.shown.cause == "backfill" or run.is_item:
                continue
            is_new = place >= len(earlier) and not self.restoring
            if is_new and self.job_of(run).overlap == "latest":
                assert all(each.age <= run.age for each in started[run.job_name]), run
            started[run.job_name].append(run)

    @invariant
    def no_new_attempt_exceeds_a_present_limit(self):
        running = [self.ledger.runs[key] for key in self.held]
        for run in (self.ledger.runs[each.id] for each in self.claimed):
            job = self.job_of(run)
            assert not job.pruned, run
            assert job.pool is None or self._room(job.pool, running) >= 0, run

    @invariant
    def overlap_and_approval_hold_for_each_run_and_once_for_a_whole_fan_out(self):
        active = [
            run
            for run in self.ledger.unfinished
            if (run.id in self.held and not run.is_item)
            or (run.is_fan_out and run.shown.start_time)
        ]
        for run in self.starts:
            job = self.job_of(run)
            if run.is_item:
                assert self.ledger.runs[run.shown.parent_id].shown.start_time, run
            elif run in active and not self.restoring:
                same_job = [each for each in active if each.job_name == run.job_name]
                assert job.overlap == "allow" or same_job == [run], run
                assert run.approved or run.started or "approval" not in job.keys, run

    @invariant
    def each_item_has_one_execution_within_max_parallel_and_ends_before_its_fan_out(self):
        items = defaultdict(list)
        for run in self.ledger.runs.values():
            if run.is_item:
                items[self.ledger.runs[run.shown.parent_id]].append(run.shown)
        for fan_out, its in items.items():
            assert sorted(each.item for each in its) == ITEMS[: len(its)], fan_out
            under_way = sum(not each.status.final for each in its)
            assert under_way <= (0 if fan_out.shown.status.final else MAX_PARALLEL), fan_out
            done = sum(each.status in ("SUCCESS", "SKIPPED") for each in its)
            assert fan_out.shown.status != "SUCCESS" or done == len(ITEMS), fan_out

    @invariant
    def a_secret_reaches_only_the_attempts_of_its_own_start(self):
        assert not [run for run in self.ledger.stored if SECRET in run.shown.model_dump_json()]
        for each in self.claimed:
            root = self.ledger.ancestry(self.ledger.runs[each.id])[-1]
            assert self.received[each.id] == self.ledger.secrets.get(root.id, {}), each

    @invariant
    def nothing_that_could_start_is_left_waiting(self):
        for run in self.ledger.unfinished:
            assert self._has_reason_to_wait(run), run
        ready = [
            run for run in self.ledger.unfinished if run.shown.waiting_for in ("worker", "pool")
        ]
        running, left = self._after_a_claim_for_all(ready)
        for run in left:
            job = self.job_of(run)
            assert "runs_on" in job.keys or (job.pool and self._room(job.pool, running) <= 0), run

    def _room(self, pool, running):
        return self.file.pools[pool] - sum(self.job_of(run).pool == pool for run in running)

    def _has_reason_to_wait(self, run):
        job, others = self.job_of(run), self.ledger.unfinished
        match run.shown.waiting_for:
            case None:
                return run.id in self.held
            case "steps":
                return any(each.shown.parent_id == run.id for each in others)
            case _ if job.pruned:
                return run.shown.waiting_for == "retry"  # It is cancelled when its pause ends.
            case "pause":
                return self.is_paused(run)
            case "approval" | "overlap" if run.is_item:
                return False
            case "approval":
                return not run.approved
            case "time":
                return run.shown.run_at > self.clock.now
            case "overlap":
                in_the_way = (
                    each.shown.waiting_for
                    for each in others
                    if each.job_name == run.job_name and not each.is_item
                )
                return job.overlap != "allow" and set(in_the_way) - {
                    "approval",
                    "time",
                    "pause",
                    "overlap",
                }
        return run.shown.waiting_for in ("retry", "worker", "pool")

    def _after_a_claim_for_all(self, ready):
        """What would run, and which of *ready* would be left, if a large worker came now."""
        running, left = [self.ledger.runs[key] for key in self.held], []

        def claim_and_undo(tx):
            result = attempts.check_in(tx, WORKER, self.runtime.policy, [], 1000)
            running.extend(each.execution for each in result.claimed)
            left.extend(run for run in ready if tx.executions.lock(run.id).ready)
            raise Undo

        if ready:
            with suppress(Undo):
                self.driver.write(claim_and_undo)
        return running, left
