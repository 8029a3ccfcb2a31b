"""Finding the files that a step's `inputs` name. They are looked up when its attempt asks."""

from collections.abc import Iterator
from itertools import islice

from oncegate.domain.errors import Conflict, Damaged, PepperMissing
from oncegate.domain.jobs.steps import MAX_ITEMS, Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.runs.executions import Execution, Status
from oncegate.domain.runs.files import MAX_INPUTS, InputFile, Inputs
from oncegate.ports.transaction import Tx


def has_any(tx: Tx, execution: Execution) -> bool:
    if execution.parent_id is None and execution.rerun_of is None:
        return False
    try:
        return bool(_declared(tx, execution.id)[1])
    except (Damaged, PepperMissing):
        return True  # The attempt meets the error when it asks, and the claim goes on.


def of(tx: Tx, execution_id: str) -> Inputs:
    workflow_id, steps = _declared(tx, execution_id)
    found = (each for step in steps for each in _files(tx, workflow_id, step))
    if len(listed := tuple(islice(found, MAX_INPUTS + 1))) > MAX_INPUTS:
        raise Conflict(
            message("inputs_too_many", "They are more than %(most)s files.", most=MAX_INPUTS)
        )
    return Inputs(steps, listed)


def find(tx: Tx, execution_id: str, wanted: InputFile) -> Evidence:
    """Return a file only if `of` lists it."""
    workflow_id, steps = _declared(tx, execution_id)
    run = _run_of(tx, workflow_id, wanted.step) if wanted.step in steps else None
    if run and wanted.index is not None:
        is_possible = wanted.index in range(MAX_ITEMS)  # The database refuses a huge number.
        run = _item_of(tx, run, wanted.index, wanted.step) if is_possible else None
    for each in _left_by(tx, run):
        if each.file_name == wanted.name:
            return each
    raise Conflict(message("input_unknown", "The attempt has no such input."))


def _declared(tx: Tx, execution_id: str) -> tuple[str, tuple[str, ...]]:
    """The execution's workflow, and the steps whose files it takes.

    An item has the inputs of its step, and a rerun those of the step that it repeats.
    """
    origin = tx.workflows.origin(execution_id)
    while origin and (origin.step is None or origin.parent_id is None):
        earlier_id = origin.parent_id or origin.rerun_of
        origin = tx.workflows.origin(earlier_id) if earlier_id else None
    if origin and origin.parent_id and origin.parent_revision and origin.step:
        target = tx.jobs.definition(origin.parent_revision).target
        if isinstance(target, Workflow):
            return origin.parent_id, target.steps[origin.step].inputs
    return "", ()


def _files(tx: Tx, workflow_id: str, step: str) -> Iterator[InputFile]:
    if (run := _run_of(tx, workflow_id, step)) is None:
        return
    for index in sorted(tx.items.statuses(run.id)) if run.fan_out else [None]:
        for each in _left_by(tx, run if index is None else _item_of(tx, run, index, step)):
            yield InputFile(step, index, each.file_name, each.size, each.sha256)


def _run_of(tx: Tx, workflow_id: str, step: str) -> Execution | None:
    run = tx.workflows.step(workflow_id, step)
    return _really_run(tx, run.id, step) if run else None


def _item_of(tx: Tx, fan_out: Execution, index: int, step: str) -> Execution | None:
    item_id = tx.items.at(fan_out.id, index)
    return _really_run(tx, item_id, step) if item_id else None


def _really_run(tx: Tx, execution_id: str, step: str) -> Execution:
    """For a success that a resume kept, return the execution that had that success."""
    execution = tx.executions.get(execution_id)
    is_skipped = execution and execution.status is Status.SKIPPED
    if execution and is_skipped and execution.rerun_of and (execution.result or not execution.step):
        execution = tx.executions.get(execution.rerun_of)
    if execution is None:
        raise Conflict(
            message(
                "inputs_gone",
                "The run of the step %(step)s that this resume kept has been deleted, with its "
                "files. Run the whole workflow again.",
                step=repr(step),
            )
        )
    return execution


def _left_by(tx: Tx, run: Execution | None) -> list[Evidence]:
    return [each for each in tx.evidence.of(run.id) if each.attempt == run.attempt] if run else []
