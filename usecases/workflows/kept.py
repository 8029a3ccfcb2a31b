"""Storing the successes that a resume keeps."""

from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause, Parent, Start
from oncegate.domain.runs.executions import Execution, Status
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import admission, waiting


def store(tx: Tx, resume: Execution, place: Parent, success_id: str) -> None:
    """Store an earlier success as a skipped step or item of *resume*, without announcing it.

    Its `rerun_of` names the execution that ran, however many resumes have kept it since.
    """
    tx.budget.spend()
    earlier = tx.executions.get(success_id)
    assert earlier is not None  # noqa: S101
    reason = message(
        "step_kept", "Its success in %(id)s was kept.", id=earlier.parent_id or earlier.id
    )
    ran = earlier.rerun_of if earlier.status is Status.SKIPPED else earlier.id
    wanted = Start(
        Cause.STEP,
        resume.as_actor,
        slot=resume.scheduled_for,
        skip=reason,
        parent=place,
        rerun_of=ran,
    )
    kept = admission.accept(tx, waiting.present_job(tx, earlier), wanted).skip(reason, tx.now)
    tx.executions.add(
        replace(
            kept,
            # The result was made under the earlier definition, which decides whether it is shared.
            shares_output=earlier.shares_output,
            # A result tells a kept step from one that was skipped for another reason.
            result=earlier.result or (place.step and "{}"),
            params=earlier.params,
            secret_params=earlier.secret_params,
        )
    )
    tx.secrets.copy_result(earlier.id, kept.id)
