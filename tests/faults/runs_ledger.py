"""What the runs model knows by itself: the job file, who asked for what, and what was claimed."""

import json
from dataclasses import dataclass, field
from datetime import datetime

POOL_SIZES = 1, 1, 2, 3
ITEMS, MAX_PARALLEL = [0, 1, 2, 3], 2
SECRET = "hunter2"


@dataclass
class Job:
    """One job of the file. A workflow's *steps* run one after another, as pairs of name and job."""

    keys: dict = field(default_factory=dict)
    steps: list = field(default_factory=list)
    pruned: bool = False
    takes_secret: bool = False
    for_each: bool = False
    """Whether its steps are fan-outs over `ITEMS`, which pass the secret on."""
    fail_fast: bool = False

    @property
    def overlap(self):
        return self.keys.get("overlap", "allow")

    @property
    def pool(self):
        return self.keys.get("pool")

    def lines(self):
        for key, value in self.keys.items():
            if key == "approval":
                yield 'approval = { by = "ada", expires = "10m" }'
            else:
                yield f"{key} = {json.dumps(value)}"
        if self.takes_secret:
            yield "params.key.secret = true"
        before = []
        for name, job in self.steps:
            keys = {"job": job, "after": before}
            if self.for_each:
                keys |= {"for_each": ITEMS, "max_parallel": MAX_PARALLEL}
                keys |= {"fail_fast": self.fail_fast, "params.key.from": "params.key"}
            yield from (f"steps.{name}.{key} = {json.dumps(each)}" for key, each in keys.items())
            before = [name]
        if not self.steps:
            yield 'command = "true"'


@dataclass
class JobFile:
    pools: dict
    jobs: dict

    def text(self):
        lines = ["[pools]", *(f"{name} = {size}" for name, size in self.pools.items())]
        for name, job in self.jobs.items():
            if not job.pruned:
                lines += [f"[jobs.{name}]", *job.lines()]
        return "\n".join(lines)

    def is_a_step(self, name):
        return any(job == name for each in self.jobs.values() for _, job in each.steps)


@dataclass(eq=False)
class Run:
    """An execution, with what the model expects of it. It outlives retention."""

    shown: object
    """The gate's latest record of it."""
    number: int
    """Its place in the order of acceptance."""
    line: str
    """The first execution of the work that it is a part or a resume of."""
    slot: datetime | None
    fills_slot: bool
    """A step only carries its workflow's slot."""
    kept: frozenset = frozenset()
    """For a resume and its steps, the `work` that had succeeded in the line by then."""
    approved: bool = False
    started: bool = False

    @property
    def id(self):
        return self.shown.id

    @property
    def job_name(self):
        return self.shown.job_name

    @property
    def is_fan_out(self):
        return self.shown.item_count is not None

    @property
    def is_item(self):
        return self.shown.item is not None

    @property
    def work(self):
        """Identifies a step or an item within its line."""
        return self.job_name, self.shown.item

    @property
    def age(self):
        """Orders the runs of a job from older to newer."""
        return self.shown.run_at or self.shown.trigger_time, self.number


class Ledger:
    def __init__(self):
        self.runs = {}
        self.stored = []
        """The runs that the gate still has, oldest first."""
        self.reruns = {}
        """For the id of each rerun that was asked for: its original, and whether it resumes."""
        self.despite_pause = set()
        """The ids of the runs that were started in spite of any pause."""
        self.secrets = {}
        """The secret parameters that each trigger or rerun was given, by its id."""

    def read(self, records):
        kept_before = {key: self.successes(run.line) for key, (run, _) in self.reruns.items()}
        for shown in records:
            if run := self.runs.get(shown.id):
                if run not in self.stored and shown.status == "LOST":
                    continue  # A restore brought it back after retention had deleted its end.
                assert not run.shown.status.final or shown.status == run.shown.status, run
                run.shown = shown
            else:
                self.runs[shown.id] = self._new(shown, kept_before.get(shown.id))
        self.reruns.clear()
        self.stored = [run for each in records if (run := self.runs[each.id]).shown is each]
        assert all(run in self.stored for run in self.unfinished), "An unfinished run is gone."

    @property
    def unfinished(self):
        return [run for run in self.runs.values() if not run.shown.status.final]

    def ancestry(self, run):
        """The run itself, and then those above it."""
        parent = run.shown.parent_id
        return [run, *self.ancestry(self.runs[parent])] if parent else [run]

    def successes(self, line):
        runs = (run for run in self.runs.values() if run.line == line)
        return frozenset(run.work for run in runs if run.shown.status == "SUCCESS")

    def _new(self, shown, kept):
        number = len(self.runs)
        if shown.parent_id:
            parent = self.runs[shown.parent_id]
            return Run(shown, number, parent.line, parent.slot, False, parent.kept)
        if shown.id not in self.reruns:
            return Run(shown, number, shown.id, shown.scheduled_for, bool(shown.scheduled_for))
        original, resumes = self.reruns[shown.id]
        line, kept = (original.line, kept) if resumes else (shown.id, frozenset())
        return Run(shown, number, line, original.slot, original.fills_slot, kept)
