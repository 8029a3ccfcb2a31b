"""Idempotency keys, request fingerprints, and the receipts that link a key to its execution."""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta

from oncegate.domain.errors import InvalidKey, InvalidParams, KeyReused, TooLarge
from oncegate.domain.jobs.params import as_json
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, ExecutionSummary
from oncegate.domain.runs.later import Later
from oncegate.domain.values import Frozen, Hidden, replace

MAX_PARAMS = 64 * 1024
KEY = r"[A-Za-z0-9._:/+=@-]{8,128}"

_KEY = re.compile(rf'("?)({KEY})\1')
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode
_NO_PARAMS = hashlib.sha256(_canonical({}).encode()).digest()


def key_digest(key: str | None) -> bytes:
    """Validate an idempotency key and return its digest, which is all that is stored."""
    if not key:
        raise InvalidKey
    if not (found := _KEY.fullmatch(key)):
        raise InvalidKey(_fault_of(key.removeprefix('"').removesuffix('"')))
    return hashlib.sha256(found[2].encode()).digest()


def _fault_of(key: str) -> str:
    if len(key) < 8:
        return message(
            "key_too_short", "The idempotency key is too short; use 8 characters or more."
        )
    if len(key) > 128:
        return message(
            "key_too_long", "The idempotency key is too long; use at most 128 characters."
        )
    return message(
        "key_characters", "An idempotency key may hold only A-Z a-z 0-9 . _ : / + = @ -."
    )


def optional_key(key: str | None) -> bytes | None:
    return None if key is None else key_digest(key)


def key_expiry(ttl: timedelta, run_at: datetime | None, ended_at: datetime) -> datetime:
    """Return when an idempotency key expires: *ttl* after the later of the end and *run_at*."""
    return max(ended_at, run_at or ended_at) + ttl


def fingerprint(params: Mapping[str, object]) -> bytes:
    """Digest the parameters as sent, ignoring their order and whether a number is 1 or 1.0."""
    if not params:
        return _NO_PARAMS
    plain = {
        name: int(value) if isinstance(value, float) and value.is_integer() else as_json(value)
        for name, value in params.items()
    }
    try:
        canonical = _canonical(plain).encode()
    except (TypeError, ValueError, RecursionError):
        raise InvalidParams(
            message("param_not_storable", "A parameter must be valid text, a number or a boolean.")
        ) from None
    if len(canonical) > MAX_PARAMS:
        raise TooLarge(
            message(
                "params_too_large",
                "The parameters are larger than %(size)s KiB.",
                size=MAX_PARAMS // 1024,
            )
        )
    return hashlib.sha256(canonical).digest()


class Rerun(Frozen):
    """A request to run an earlier execution again."""

    of: Execution
    resumes: bool
    """Whether a workflow keeps the steps that have succeeded."""

    def applied_to(self, start: Start) -> Start:
        """Copy the original's slot to *start*, and its askers, who may not approve a rerun.

        An item of `runs_on_each` runs again on its own worker alone.
        """
        if (placement := self.of.placement).holder:
            start = replace(start, holder=placement.holder, machine=placement.machine)
        return replace(
            start,
            slot=self.of.scheduled_for,
            askers=start.askers | self.of.askers,
            rerun_of=self.of.id,
            secret_params=self.of.secret_params,
            reruns_own_slot=self.of.own_slot is not None,
            resumes=self.of.id if self.resumes else None,
        )


class TriggerRequest(Frozen):
    """A request to run a job."""

    job: str | int
    params: Hidden[Mapping[str, object]]
    fingerprint: Hidden[bytes]
    key: bytes | None
    as_text: bool = False
    """Whether text values are to be read as the types that the job declares."""
    later: Later | None = None
    deferred: bool = False
    """Whether the trigger is in the host's transaction, which must take no lock of the gate."""
    rerun: Rerun | None = None
    arguments: tuple[str, ...] = ()
    """The parameters that were typed on a command line, none of which may be secret."""
    despite_pause: bool = False

    def overriding_pauses(self, wanted: bool) -> "TriggerRequest":
        """This changes the fingerprint, so that a key cannot replay a run that is still paused."""
        if not wanted:
            return self
        digest = hashlib.sha256(self.fingerprint + b"despite pause").digest()
        return replace(self, fingerprint=digest, despite_pause=True)

    @classmethod
    def of(
        cls,
        job: str | int,
        params: Mapping[str, object],
        key: bytes | None,
        as_text: bool = False,
        later: Later | None = None,
    ) -> "TriggerRequest":
        digest = fingerprint(params)
        # Only a delayed request extends the digest, so that stored fingerprints of others still
        # match.
        if later is not None:
            digest = hashlib.sha256(digest + later.canonical).digest()
        return cls(job, params, digest, key, as_text, later)

    @classmethod
    def to_rerun(
        cls, earlier: Execution, params: Mapping[str, object], key: bytes | None, resumes: bool
    ) -> "TriggerRequest":
        """Build a rerun's request.

        Its fingerprint includes the original's id and whether it resumes.
        """
        what = f"{'resume' if resumes else 'rerun'} {earlier.id}".encode()
        digest = hashlib.sha256(fingerprint(params) + what).digest()
        return cls(earlier.job_id, params, digest, key, rerun=Rerun(earlier, resumes))


class Receipt(Frozen):
    """Links a caller's idempotency key to the execution that it created."""

    owner: str
    key: bytes
    fingerprint: bytes
    ttl: timedelta
    """How long the idempotency key stays valid after its execution has ended."""
    run_at: datetime | None = None

    def stands(self, execution: ExecutionSummary, now: datetime) -> bool:
        return execution.ended_at is None or now < key_expiry(
            self.ttl, self.run_at, execution.ended_at
        )

    def require_same(self, request: TriggerRequest) -> None:
        if request.fingerprint != self.fingerprint:
            raise KeyReused
