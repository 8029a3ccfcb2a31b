"""Deleting what is old, in batches small enough that no other write waits long."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from oncegate.domain.policy import Policy
from oncegate.domain.runs.forgotten_slots import Forgotten, Loss
from oncegate.ports.blobs import Blobs
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import evidence

BATCH = 200


def purge(store: Store, blobs: Blobs, policy: Policy) -> int:
    """Delete one batch of each kind of old row, and return their count.

    Zero means that none is left.
    """
    while True:
        candidates = store.read(_candidates, policy)
        files = store.read(_files, candidates)
        for sha256 in files:
            blobs.doubt(sha256)
        count = store.write(_purge, policy, candidates, files)
        evidence.sweep(store, blobs, files)
        # If a full batch was only set aside, expired executions may lie behind it, so look again.
        if count or len(candidates) < BATCH:
            return count


def _candidates(tx: Tx, policy: Policy) -> Sequence[str]:
    return tx.retention.candidates(policy, BATCH)


def _files(tx: Tx, execution_ids: Sequence[str]) -> set[str]:
    return {each.sha256 for key in execution_ids for each in tx.evidence.of(key)}


def _purge(tx: Tx, policy: Policy, candidates: Sequence[str], files: set[str]) -> int:
    return (
        _purge_executions(tx, policy, candidates, files)
        + tx.audit.purge(tx.now - policy.record_retention, BATCH)
        + tx.retention.purge_credentials(BATCH)
        + tx.spent_states.purge(BATCH)
        + tx.replies.purge(BATCH)
        + tx.pauses.purge(tx.now - policy.record_retention, BATCH)
        + tx.hook_deliveries.purge(tx.now - policy.record_retention, BATCH)
    )


def _purge_executions(tx: Tx, policy: Policy, candidates: Sequence[str], files: set[str]) -> int:
    expired, successes = [], defaultdict(list)
    for execution_id in candidates:
        if (ended := tx.retention.lock(execution_id)) is None:
            continue
        if not ended.has_expired(policy, tx.now):
            tx.retention.set_aside(execution_id, ended.needed_until(tx.now), ended.has_evidence)
        # Skip an execution that gained a file after the search. That file is not marked as in
        # doubt, so a crash would orphan it.
        elif _files(tx, [execution_id]) <= files:
            expired.append(execution_id)
            if ended.succeeded_slot is not None:
                successes[ended.job_id].append(ended.succeeded_slot)
    _note_forgotten_slots(tx, successes)
    tx.executions.remove(expired)
    return len(expired)


def _note_forgotten_slots(tx: Tx, successes: Mapping[int, Sequence[datetime]]) -> None:
    """Record the slots whose successes are deleted, so that no backfill runs them again."""
    for job_id, times in sorted(successes.items()):
        tx.backfills.widen_forgotten(job_id, Forgotten(Loss.RETENTION, min(times), max(times)))
