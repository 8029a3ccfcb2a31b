"""Running a host's handler once for each key, and replaying what it answered."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from oncegate.domain.policy import Policy
from oncegate.domain.principals import DevicePrincipal, Principal, ServicePrincipal
from oncegate.domain.replies import Answer, Question, Reply, ReplyState
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Tx, urgent
from oncegate.usecases import doors


@dataclass(frozen=True, slots=True, order=True)
class Turn:
    """One run's hold on a key. Every write after `begin` is fenced by it."""

    slot: bytes
    holder: str


def begin(
    tx: Tx,
    caller: Principal,
    keyring: Keyring,
    policy: Policy,
    question: Question,
    holder: str,
    rerun_unknown: bool,
) -> Answer | Turn:
    """The earlier answer, or the turn to run the handler.

    Two racing callers may both find no reply. Its unique key then stops one, which runs again.
    """
    _confirm(tx, caller)
    earlier = tx.replies.lock(question.slot)
    if earlier is not None and (sealed := earlier.replay(question, tx.now, rerun_unknown)):
        return Answer.unpack(keyring.unseal(*sealed, _context(question.slot)))
    reply = Reply(question.slot, question.fingerprint, holder, ReplyState.RUNNING, None, tx.now)
    (tx.replies.add if earlier is None else tx.replies.save)(_leased(tx, policy, reply))
    return Turn(question.slot, holder)


@urgent
def renew(tx: Tx, policy: Policy, turns: Iterable[Turn]) -> None:
    for turn in sorted(turns):  # locks in one order cannot deadlock
        if reply := _held(tx, turn):
            tx.replies.save(_leased(tx, policy, reply))


@urgent
def finish(tx: Tx, keyring: Keyring, policy: Policy, turn: Turn, answer: Answer | None) -> None:
    """The handler has answered. *answer* is None if it is a stream."""
    packed = answer.pack() if answer else None
    sealed = keyring.seal(packed, _context(turn.slot)) if packed else None
    _settle(tx, policy, turn, ReplyState.ANSWERED, sealed)


@urgent
def fail(tx: Tx, policy: Policy, turn: Turn) -> None:
    """The handler has ended without an answer, having done any part of its work."""
    _settle(tx, policy, turn, ReplyState.FAILED, None)


def _settle(
    tx: Tx, policy: Policy, turn: Turn, state: ReplyState, sealed: tuple[str, bytes] | None
) -> None:
    if reply := _held(tx, turn):
        expiry = tx.now + policy.idempotency_ttl
        tx.replies.save(
            replace(reply, state=state, lease_ends_at=None, expires_at=expiry, sealed=sealed)
        )


def _held(tx: Tx, turn: Turn) -> Reply | None:
    reply = tx.replies.lock(turn.slot)
    return reply if reply is not None and reply.is_held_by(turn.holder) else None


def _leased(tx: Tx, policy: Policy, reply: Reply) -> Reply:
    end = tx.now + policy.lease
    return replace(reply, lease_ends_at=end, expires_at=end + policy.idempotency_ttl)


def _confirm(tx: Tx, caller: Principal) -> None:
    """The credential may have been ended while the body was arriving."""
    if isinstance(caller, ServicePrincipal):
        doors.confirm_service(tx, caller)
    elif isinstance(caller, DevicePrincipal):
        doors.confirm_device(tx, caller)
    else:
        doors.confirm_staff(tx, caller)


def _context(slot: bytes) -> str:
    return f"reply {slot.hex()}"
