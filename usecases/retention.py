"""Forgetting what is old, in batches small enough that no other write waits long."""

from collections.abc import Sequence

from oncegate.domain.policy import Policy
from oncegate.ports.store import Store, Tx

BATCH = 200


def purge(store: Store, policy: Policy) -> int:
    """Delete one batch of each kind, and say how many rows went."""
    # The search can be long, so it is a read: it holds up no writer.
    return store.write(_purge, policy, store.read(_expired, policy))


def _expired(tx: Tx, policy: Policy) -> Sequence[str]:
    records = max(policy.retention, policy.record_retention)
    return tx.executions.ended(tx.now - policy.retention, tx.now - records, BATCH)


def _purge(tx: Tx, policy: Policy, expired: Sequence[str]) -> int:
    records_before = tx.now - policy.record_retention
    # Evidence may have arrived since the search.
    gone = [
        execution.id
        for execution in filter(None, map(tx.executions.lock, expired))
        if (execution.ended_at or tx.now) < records_before or not tx.evidence.of(execution.id)
    ]
    tx.executions.remove(gone)
    return (
        len(gone)
        + tx.audit.purge(records_before, BATCH)
        + tx.sessions.purge(BATCH)
        + tx.access_tokens.purge(BATCH)
        + tx.replies.purge(BATCH)
    )
