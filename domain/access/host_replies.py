"""Idempotency records for the host application's own routes.

Unlike a trigger, the host's handler runs outside the gate's transaction. So the key is reserved
first, under a lease, and the response is stored afterwards. If no response is ever stored, the
handler's outcome is unknown.
"""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from enum import StrEnum
from operator import itemgetter

from oncegate.domain.access.principals import DevicePrincipal, Principal, key_owner
from oncegate.domain.errors import InProgress, KeyReused, OutcomeUnknown
from oncegate.domain.values import Frozen

MAX_REQUEST = MAX_ANSWER = 1024 * 1024

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)


class RequestFingerprint(Frozen):
    """Two digests: one identifies a request's idempotency key, and the other its content."""

    key_digest: bytes
    """The digest of the caller, the route and the idempotency key: the stored record's id."""
    fingerprint: bytes

    @classmethod
    def of(
        cls,
        caller: Principal,
        method: str,
        path: str,
        key: bytes,
        query: Iterable[tuple[str, str]],
        content: object,
    ) -> "RequestFingerprint":
        # Include the buyer, so that a device's next buyer is not replayed the previous one's
        # responses.
        buyer = caller.username if isinstance(caller, DevicePrincipal) else None
        key_digest = _digest(caller.tenant, key_owner(caller), buyer, method, path, key)
        # Salt with the idempotency key, so that a database reader cannot brute-force a short body.
        return cls(key_digest, _digest(key, _by_name(query), content))


def _canonical_number(text: str) -> Decimal | int:
    number = Decimal(text).normalize(_EXACT)
    # Convert only numbers under 32 digits, because `int` would expand `1e999999` in full.
    return int(number) if number.adjusted() < 32 and number == int(number) else number


def json_content(body: bytes) -> object:
    """Return a JSON body in a form that ignores spacing, key order and the spelling of numbers."""
    try:
        return ascii(json.loads(body, parse_float=_canonical_number, object_pairs_hook=_by_name))
    except (ValueError, ArithmeticError, RecursionError):
        return body  # The handler decides whether to refuse invalid JSON.


class StoredResponse(Frozen):
    status: int
    headers: tuple[tuple[bytes, bytes], ...]
    body: bytes

    def pack(self) -> bytes | None:
        """Serialize without cookies, which may hold a session. Return None if it is too large."""
        headers = [(n.hex(), v.hex()) for n, v in self.headers if n.lower() != b"set-cookie"]
        head = json.dumps([self.status, headers]).encode()
        return None if max(len(head), len(self.body)) > MAX_ANSWER else head + b"\n" + self.body

    @classmethod
    def unpack(cls, packed: bytes) -> "StoredResponse":
        head, _, body = packed.partition(b"\n")
        status, headers = json.loads(head)
        return cls(status, tuple((bytes.fromhex(n), bytes.fromhex(v)) for n, v in headers), body)


class RecordState(StrEnum):
    RUNNING = "RUNNING"
    ANSWERED = "ANSWERED"
    FAILED = "FAILED"


class IdempotencyRecord(Frozen):
    key_digest: bytes
    fingerprint: bytes
    holder: str
    """The unique id of the handler call that reserved the key and may store the response."""
    state: RecordState
    lease_ends_at: datetime | None
    expires_at: datetime
    sealed: tuple[str, bytes] | None = None
    """The pepper's id and the encrypted response. None if no response is stored."""

    def replay(
        self, request: RequestFingerprint, now: datetime, rerun_unknown: bool
    ) -> tuple[str, bytes] | None:
        """Return the encrypted response to replay, or None to run the handler again."""
        if now >= self.expires_at:
            return None
        if self.fingerprint != request.fingerprint:
            raise KeyReused("This idempotency key was already used with another query or body.")
        if self.lease_ends_at is not None and now < self.lease_ends_at:
            raise InProgress
        if self.state is RecordState.ANSWERED and self.sealed is None:
            raise OutcomeUnknown(
                "The first request was answered, but its answer was streamed or too large to keep."
            )
        if self.sealed is None and not rerun_unknown:
            raise OutcomeUnknown
        return self.sealed

    def is_held_by(self, holder: str) -> bool:
        """Whether *holder* may store the response.

        It may even after its lease, until another call takes over.
        """
        return self.state is RecordState.RUNNING and self.holder == holder


def _by_name(pairs: Iterable[tuple[str, object]]) -> tuple[tuple[str, object], ...]:
    """Sort pairs by name. The sort is stable, so the values of a repeated name keep their order."""
    return tuple(sorted(pairs, key=itemgetter(0)))


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
