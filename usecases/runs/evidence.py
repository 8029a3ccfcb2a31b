"""Attaching files to executions. A file is written before its row, and deleted after it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import DevicePrincipal, ServicePrincipal, Staff, covers
from oncegate.domain.errors import (
    Conflict,
    ExecutionAccessDenied,
    NotFound,
    OncegateError,
    TooLarge,
    Unavailable,
)
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.evidence import (
    MAX_FILES,
    MAX_SIZE,
    SIGNATURE,
    Evidence,
    EvidenceMissing,
    file_name,
    is_image,
)
from oncegate.domain.runs.executions import UUID, Execution
from oncegate.domain.values import Frozen
from oncegate.ports.blobs import Blobs, Draft
from oncegate.ports.randomness import new_uuid
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize, lock_device
from oncegate.usecases.runs import executions

T = TypeVar("T")

_UNKNOWN = message("unknown_evidence", "There is no evidence with that id.")
TOO_LARGE = f"The file is larger than {MAX_SIZE // 2**20} MiB."


class Attached(Frozen):
    evidence: Evidence
    replayed: bool


class Contents(Frozen):
    """The ids of the files that are images, and of those whose content is gone."""

    images: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()


def permit(tx: Tx, caller: DevicePrincipal, execution_id: str) -> Execution:
    """Check access before the first byte is read. `attach` checks again after the last."""
    caller = authorize(tx, caller, Action.WORK_ON_DEVICE)
    return _permitted(tx, caller, executions.find(tx.executions.get, caller, execution_id))


def append(draft: Draft, data: bytes) -> None:
    if draft.size + len(data) > MAX_SIZE:
        raise TooLarge(TOO_LARGE)
    draft.write(data)


def attach(
    store: Store, blobs: Blobs, caller: DevicePrincipal, execution_id: str, draft: Draft, name: str
) -> Attached:
    facts = execution_id, draft.sha256, draft.size, file_name(name)
    return keep(store, blobs, draft, lambda: store.write(_record, caller, *facts))


def keep(store: Store, blobs: Blobs, draft: Draft, record: Callable[[], T]) -> T:
    """Store a draft's file, and then its row with *record*. If that refuses, the file goes."""
    sha256 = draft.sha256
    try:
        with blobs.lock(sha256):
            draft.keep()
            return record()
    except Unavailable:
        # The row may have committed, so leave the file marked as in doubt for the next `sweep`.
        raise
    except OncegateError:
        _settle(store, blobs, sha256)
        raise


def page(tx: Tx, caller: ServicePrincipal, execution_id: str, paging: Paging) -> Page[Evidence]:
    execution = executions.summary(tx, caller, execution_id, Action.READ_EVIDENCE)
    return Page.cut(tx.evidence.of(execution.id), paging)


def of_execution(tx: Tx, caller: Staff, execution_id: str) -> list[Evidence]:
    """The id may be whole or short."""
    authorize(tx, caller, Action.READ_EVIDENCE)
    return list(tx.evidence.of(executions.identified(tx, caller, execution_id).id))


def chunks(blobs: Blobs, sha256: str, offset: int = 0) -> Iterator[bytes]:
    with blobs.open(sha256) as file:
        file.seek(offset)
        yield from iter(partial(file.read, 256 * 1024), b"")


def get(tx: Tx, caller: Staff | ServicePrincipal, evidence_id: str) -> Evidence:
    caller = authorize(tx, caller, Action.READ_EVIDENCE)
    evidence_id = evidence_id.lower()
    evidence = tx.evidence.get(evidence_id) if UUID.fullmatch(evidence_id) else None
    if evidence is None or evidence.tenant != caller.tenant:
        raise NotFound(_UNKNOWN)
    execution = tx.executions.summary(evidence.execution_id)
    if execution is None or not covers(caller, execution.job_name, execution.job_group):
        raise NotFound(_UNKNOWN)
    return evidence


def with_device_name(tx: Tx, caller: Staff, evidence_id: str) -> tuple[Evidence, str | None]:
    evidence = get(tx, caller, evidence_id)
    device = tx.devices.get(evidence.device_id) if evidence.device_id else None
    return evidence, device.name if device else evidence.device_id


def look_at(blobs: Blobs, files: Iterable[Evidence]) -> Contents:
    """Read the first bytes of each file. An unreadable one is neither an image nor missing."""
    images, missing = set(), set()
    for each in files:
        with suppress(Unavailable):
            try:
                with blobs.open(each.sha256) as file:
                    if is_image(file.read(SIGNATURE)):
                        images.add(each.id)
            except EvidenceMissing:
                missing.add(each.id)
    return Contents(frozenset(images), frozenset(missing))


def sweep(store: Store, blobs: Blobs, released: Iterable[str] = ()) -> None:
    """Delete abandoned drafts, and the *released* or in-doubt files that no row refers to.

    No other file is considered, so a worker started on the wrong database cannot empty the folder.
    """
    blobs.drop_abandoned()
    for sha256 in {*released, *blobs.in_doubt()}:
        _settle(store, blobs, sha256)


def _settle(store: Store, blobs: Blobs, sha256: str) -> None:
    with blobs.lock(sha256):
        if not store.read(lambda tx: tx.evidence.uses(sha256)):
            blobs.remove(sha256)


def _record(
    tx: Tx, caller: DevicePrincipal, execution_id: str, sha256: str, size: int, name: str
) -> Attached:
    caller = lock_device(tx, caller)
    # Lock the execution, so that retention either sees this evidence or has deleted the execution.
    execution = _permitted(tx, caller, executions.find(tx.executions.lock, caller, execution_id))
    attached = (each for each in tx.evidence.of(execution.id) if each.attempt is None)
    own = [each for each in attached if each.device_id == caller.device_id]
    for earlier in own:
        if earlier.sha256 == sha256:
            return Attached(earlier, replayed=True)
    if len(own) >= MAX_FILES:
        raise Conflict(f"A device may attach at most {MAX_FILES} files to one execution.")
    evidence = Evidence(
        new_uuid(tx.random),
        caller.tenant,
        execution.id,
        caller.device_id,
        sha256,
        size,
        name,
        tx.now,
    )
    tx.evidence.add(evidence)
    return Attached(evidence, replayed=False)


def _permitted(tx: Tx, caller: DevicePrincipal, execution: Execution) -> Execution:
    executions.require_granted(caller, execution)
    if execution.on_device and not tx.device_claims.of(caller.device_id, execution.id):
        raise ExecutionAccessDenied
    return execution
