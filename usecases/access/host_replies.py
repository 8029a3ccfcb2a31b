"""Running a host application's handler once per idempotency key, and replaying its response."""

from collections.abc import Iterable

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.host_replies import (
    IdempotencyRecord,
    RecordState,
    RequestFingerprint,
    StoredResponse,
)
from oncegate.domain.access.principals import Principal
from oncegate.domain.policy import Policy
from oncegate.domain.values import Frozen, replace
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


class KeyLease(Frozen, order=True):
    """One handler call's lease on an idempotency key. Every write after `begin` checks it."""

    key_digest: bytes
    holder: str


def begin(
    tx: Tx,
    caller: Principal,
    keyring: Keyring,
    policy: Policy,
    request: RequestFingerprint,
    holder: str,
    rerun_unknown: bool,
) -> StoredResponse | KeyLease:
    """Return the stored response to a repeated request, or a lease under which to run the handler.

    If two requests race to insert the record, the unique key fails one, and the store runs it
    again.
    """
    authorize(tx, caller, Action.USE_HOST_ROUTES)
    earlier = tx.replies.lock(request.key_digest)
    if earlier is not None and (sealed := earlier.replay(request, tx.now, rerun_unknown)):
        return StoredResponse.unpack(keyring.unseal(*sealed, _context(request.key_digest)))
    record = IdempotencyRecord(
        request.key_digest, request.fingerprint, holder, RecordState.RUNNING, None, tx.now
    )
    (tx.replies.add if earlier is None else tx.replies.save)(_leased(tx, policy, record))
    return KeyLease(request.key_digest, holder)


@urgent
def renew(tx: Tx, policy: Policy, leases: Iterable[KeyLease]) -> None:
    for lease in sorted(leases):  # A fixed lock order prevents deadlocks.
        if record := _held(tx, lease):
            tx.replies.save(_leased(tx, policy, record))


@urgent
def finish(
    tx: Tx, keyring: Keyring, policy: Policy, lease: KeyLease, answer: StoredResponse | None
) -> None:
    """Store the handler's response. *answer* is None if the response was streamed."""
    packed = answer.pack() if answer else None
    sealed = keyring.seal(packed, _context(lease.key_digest)) if packed else None
    _settle(tx, policy, lease, RecordState.ANSWERED, sealed)


@urgent
def fail(tx: Tx, policy: Policy, lease: KeyLease) -> None:
    """Record that the handler ended without a response, so its outcome is unknown."""
    _settle(tx, policy, lease, RecordState.FAILED, None)


@urgent
def forget(tx: Tx, lease: KeyLease) -> None:
    """Free the idempotency key, because the handler's response shows that it did nothing."""
    if _held(tx, lease):
        tx.replies.remove(lease.key_digest)


def _settle(
    tx: Tx, policy: Policy, lease: KeyLease, state: RecordState, sealed: tuple[str, bytes] | None
) -> None:
    if record := _held(tx, lease):
        expiry = tx.now + policy.idempotency_ttl
        tx.replies.save(
            replace(record, state=state, lease_ends_at=None, expires_at=expiry, sealed=sealed)
        )


def _held(tx: Tx, lease: KeyLease) -> IdempotencyRecord | None:
    record = tx.replies.lock(lease.key_digest)
    return record if record is not None and record.is_held_by(lease.holder) else None


def _leased(tx: Tx, policy: Policy, record: IdempotencyRecord) -> IdempotencyRecord:
    end = tx.now + policy.lease
    return replace(record, lease_ends_at=end, expires_at=end + policy.idempotency_ttl)


def _context(key_digest: bytes) -> str:
    return f"reply {key_digest.hex()}"
