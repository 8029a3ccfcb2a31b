"""Short ways to define workflows and to play their steps' workers."""

import json

from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.jobs.steps import Source, Step, When, Workflow
from oncegate.domain.runs.executions import Outcome, Status
from tests.support.driver import TRUE, definition


def step(job="task", after="", when="success", **params):
    """*after* is names with spaces between. A value that starts with < is a path."""
    return Step(job, tuple(after.split()), When(when), _values(params))


def each(items, job="task", after="", max_parallel=None, fail_fast=None, **params):
    """A step with `for_each`."""
    limits = {"max_parallel": max_parallel, "fail_fast": fail_fast}
    return Step(job, tuple(after.split()), params=_values(params), for_each=items, **limits)


def _values(params):
    return {
        name: Source(value[1:]) if str(value).startswith("<") else value
        for name, value in params.items()
    }


def flow(name, steps, **rules):
    return definition(name, Workflow(steps), **{"timeout": None, **rules})


DIAMOND = {"a": step(), "b": step(after="a"), "c": step(after="a"), "d": step(after="b c")}


def steps_of(driver, workflow):
    runs = driver.read(lambda tx: tx.workflows.steps(workflow.id))
    return {name: driver.stored(run) for name, run in runs.items()}


def states(driver, workflow):
    return {name: run.waiting_for or run.status for name, run in steps_of(driver, workflow).items()}


def work(driver, failing=(), **results):
    """Run all that can be claimed, until nothing can. Returns the steps in the order they ran."""
    order = []
    while claimed := driver.claim():
        for held in claimed:
            status = Status.FAILED if held.step in failing else Status.SUCCESS
            result = json.dumps(results[held.step]) if held.step in results else None
            driver.tell(held, Outcome(status, result=result))
            order.append(held.step)
    return order


def inline_flow(name, step_name, **rules):
    """A workflow with one inline step, which has these *rules*."""
    job = Definition(inline.job_name(name, step_name), TRUE, Rules(**rules), is_inline=True)
    workflow = Workflow({step_name: step(job.name)})
    return Definition(name, workflow, Rules(timeout=None), inline={step_name: job})
