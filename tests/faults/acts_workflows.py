"""Acts for workflows."""

from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.runs import executions, triggers
from oncegate.usecases.workers import attempts
from oncegate.usecases.workflows import plans, workflows
from tests.support.driver import begin, definition, report_on
from tests.support.flows import flow, step, steps_of


def furnish(w):
    """A workflow that has failed, one whose step is held, and one that waits for a pattern."""
    leaf = definition("leaf", params=(Param("code", pattern="[a-z]+"),), runs_on=("flows",))
    pair = flow("pair", {"a": step("leaf"), "b": step("leaf", after="a")})
    w.apply(leaf, pair, flow("coded", {"a": step("leaf", code="abc")}), source="flows.toml")
    w.failed_flow = w.run("pair")
    w.finish(_hold(w, w.failed_flow, "a"))
    w.cancel(steps_of(w, w.failed_flow)["b"])
    w.held_flow, w.deferred_flow = w.run("pair"), w.run("coded")
    w.held_step = _hold(w, w.held_flow, "a")


def _hold(w, workflow, name):
    ready = steps_of(w, workflow)[name]
    return w.write(begin, "worker-1", w.policy, ready).execution


def _end_of_held_step(w, status):
    return report_on(w.held_step, NewOutput.of(b""), Outcome(status))


READS = {
    "show a workflow": lambda w: w.detail(w.held_flow),
    "find a step's workflow to resume": lambda w: w.read(
        executions.resumable_workflow, w.ada, w.held_step.id
    ),
    "find deferred workflows": lambda w: w.read(workflows.deferred),
    "check workflows": lambda w: w.read(plans.check, "default", "flows.toml", [], False),
    "find a job's workflows": lambda w: list(
        w.read(plans.workflows_that_run, w.stored_job("leaf"))
    ),
}
WRITES = {
    "end a step": lambda w: w.tell(w.held_step, Outcome(Status.SUCCESS, result="{}")),
    "report a step's end": lambda w: w.write(
        attempts.report, Claimant("worker-1"), w.policy, [_end_of_held_step(w, Status.SUCCESS)]
    ),
    "report a cancelled step": lambda w: w.write(
        attempts.report_cancelled,
        Claimant("worker-1"),
        w.policy,
        _end_of_held_step(w, Status.CANCELLED),
    ),
    "cancel a workflow": lambda w: w.cancel(w.held_flow),
    "resume a workflow": lambda w: workflows.resume(
        w.store, w.runtime.patterns, w.deferred_flow.id
    ),
    "rerun failed steps": lambda w: w.start(
        triggers.rerun, w.local_caller, w.failed_flow.id, "a-new-key", True
    ),
}
