"""What a host's own route has answered to an idempotency key.

Unlike a trigger, a handler runs outside our transaction. So its key is taken first, under a lease,
and its answer is added afterwards. If that never happens, no one knows what the handler did.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from enum import StrEnum
from operator import itemgetter

from oncegate.domain.access.principals import DevicePrincipal, Principal, key_owner
from oncegate.domain.errors import InProgress, KeyReused, OutcomeUnknown

MAX_REQUEST = MAX_ANSWER = 1024 * 1024

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)


@dataclass(frozen=True, slots=True)
class RequestFingerprint:
    """A request, as two digests."""

    slot: bytes
    """Whose key, on which route."""
    fingerprint: bytes
    as_written: bytes | None = None
    """The fingerprint with numbers as they were written, which is what earlier versions stored."""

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
        # A device's next buyer must not be given the last one's answers.
        buyer = caller.username if isinstance(caller, DevicePrincipal) else None
        slot = _digest(caller.tenant, key_owner(caller), buyer, method, path, key)
        # With the key in it, a reader of the database cannot try out guesses at a short body.
        return cls(slot, _digest(key, _by_name(query), content))

    @classmethod
    def of_json(
        cls,
        caller: Principal,
        method: str,
        path: str,
        key: bytes,
        query: Sequence[tuple[str, str]],
        body: bytes,
    ) -> "RequestFingerprint":
        asked = caller, method, path, key, query
        as_written = cls.of(*asked, json_content(body, Decimal)).fingerprint
        return replace(cls.of(*asked, json_content(body)), as_written=as_written)


def _canonical_number(text: str) -> Decimal | int:
    number = Decimal(text).normalize(_EXACT)
    # The bound keeps `1e999999` from being written out.
    return int(number) if number.adjusted() < 32 and number == int(number) else number


def json_content(body: bytes, number: Callable[[str], object] = _canonical_number) -> object:
    """What a JSON body says, whatever its spacing, its fields' order and its numbers' spelling."""
    try:
        return ascii(json.loads(body, parse_float=number, object_pairs_hook=_by_name))
    except (ValueError, ArithmeticError, RecursionError):
        return body  # refusing it is the handler's business


@dataclass(frozen=True, slots=True)
class StoredResponse:
    status: int
    headers: tuple[tuple[bytes, bytes], ...]
    body: bytes

    def pack(self) -> bytes | None:
        """Without cookies, which may be a session. None if it is too large to keep."""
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


@dataclass(frozen=True, slots=True)
class IdempotencyRecord:
    slot: bytes
    fingerprint: bytes
    holder: str
    """The run that may settle it. No two runs have one name."""
    state: RecordState
    lease_ends_at: datetime | None
    expires_at: datetime
    sealed: tuple[str, bytes] | None = None
    """A pepper's id and the answer, if that could be kept."""

    def replay(
        self, request: RequestFingerprint, now: datetime, rerun_unknown: bool
    ) -> tuple[str, bytes] | None:
        """The sealed answer for a repeat, or None if the handler is to run again."""
        if now >= self.expires_at:
            return None
        if self.fingerprint not in (request.fingerprint, request.as_written):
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
        """Also past its lease: until another run takes over, a late answer beats none."""
        return self.state is RecordState.RUNNING and self.holder == holder


def _by_name(pairs: Iterable[tuple[str, object]]) -> tuple[tuple[str, object], ...]:
    """The values of one name keep their order."""
    return tuple(sorted(pairs, key=itemgetter(0)))


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
