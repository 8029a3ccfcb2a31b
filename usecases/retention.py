"""Forgetting what is old, in batches small enough that no other write waits long."""

from collections.abc import Sequence

from oncegate.domain.policy import Policy
from oncegate.ports.blobs import Blobs
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases import evidence

BATCH = 200


def purge(store: Store, blobs: Blobs, policy: Policy) -> int:
    """Delete one batch of each kind, and say how many rows went."""
    # The search can be long, so it is a read: it holds up no writer.
    expired = store.read(_expired, policy)
    files = store.read(_files, expired)
    for sha256 in files:
        blobs.doubt(sha256)
    count = store.write(_purge, policy, expired, files)
    evidence.sweep(store, blobs, files)
    return count


def _expired(tx: Tx, policy: Policy) -> Sequence[str]:
    records = max(policy.retention, policy.record_retention)
    return tx.executions.ended(tx.now - policy.retention, tx.now - records, BATCH)


def _files(tx: Tx, execution_ids: Sequence[str]) -> set[str]:
    return {each.sha256 for key in execution_ids for each in tx.evidence.of(key)}


def _purge(tx: Tx, policy: Policy, expired: Sequence[str], files: set[str]) -> int:
    records_before = tx.now - policy.record_retention
    # Evidence may have arrived since the search.
    gone = [
        execution.id
        for execution in filter(None, map(tx.executions.lock, expired))
        if not (used := _files(tx, [execution.id]))
        or ((execution.ended_at or tx.now) < records_before and used <= files)
    ]
    tx.executions.remove(gone)
    return (
        len(gone)
        + tx.audit.purge(records_before, BATCH)
        + tx.sessions.purge(BATCH)
        + tx.access_tokens.purge(BATCH)
        + tx.replies.purge(BATCH)
    )
