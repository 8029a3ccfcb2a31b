"""Storing the secrets of an execution apart from it, and giving them to the job that needs them."""

from collections.abc import Mapping

from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import Value, resolve
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, Outcome
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx

_ENCRYPTED = b"encrypted"
"""Stored in a receipt whose real fingerprint is encrypted.

A plain digest of secret parameters would let a reader of the database test guesses against it.
"""


def add_execution(
    tx: Tx, job: Job, wanted: Start, execution: Execution, receipt: Receipt | None
) -> None:
    """Store a new execution, with its secret parameters and their fingerprint encrypted."""
    if not execution.secret_params:
        tx.executions.add(execution, receipt)
        return
    tx.executions.add(execution, receipt and replace(receipt, fingerprint=_ENCRYPTED))
    if receipt is not None:
        tx.secrets.add_fingerprint(execution.id, receipt.fingerprint)
    if not execution.status.final:
        values = resolve(wanted.declared(job.rules), wanted.params)
        tx.secrets.add_params(
            execution.id, {name: values[name] for name in execution.secret_params}
        )


def decrypted_receipt(tx: Tx, receipt: Receipt, execution_id: str) -> Receipt:
    if receipt.fingerprint != _ENCRYPTED:
        return receipt
    return replace(receipt, fingerprint=tx.secrets.fingerprint(execution_id))


def params_of(tx: Tx, execution: Execution) -> Mapping[str, Value]:
    """The secret parameters of an execution that has not ended."""
    return tx.secrets.params(execution.id) if execution.secret_params else {}


def keep_result(tx: Tx, finished: Execution, outcome: Outcome) -> None:
    """Store the unmasked result of a step's final attempt.

    Only later steps need it, so no other is kept.
    """
    if outcome.whole_result and finished.parent_id and finished.status.final:
        tx.secrets.add_result(finished.id, outcome.whole_result)
