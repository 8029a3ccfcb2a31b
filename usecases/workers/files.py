"""Storing the files that an attempt leaves, and handing it its inputs.

A worker reaches only the attempts that it holds, and of other executions only the files that its
step declares as `inputs`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import Conflict, Damaged, EvidenceFolderFailed, Invalid, LeaseLost
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.messages import message
from oncegate.domain.policy import Policy
from oncegate.domain.runs import files
from oncegate.domain.runs.evidence import MAX_FILES, Evidence, EvidenceMissing
from oncegate.domain.runs.executions import UUID, Execution, Status
from oncegate.domain.runs.files import InputFile, Offer
from oncegate.domain.runs.uploads import Upload
from oncegate.domain.workers.contact import awaits_outcome
from oncegate.ports.blobs import Blobs, Draft
from oncegate.ports.randomness import new_uuid
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize, lock_device
from oncegate.usecases.runs import evidence
from oncegate.usecases.runs.uploads import Uploads
from oncegate.usecases.workflows import inputs

Worker = Claimant | DevicePrincipal


def permit(tx: Tx, worker: Worker, policy: Policy, offer: Offer) -> Upload:
    """Check an offer before its first byte is read. `keep` checks again after the last."""
    held = _held(tx, worker, offer.execution_id, offer.attempt)
    files.plain_name(offer.name)
    files.require_size(offer.size, policy.max_file_size)
    _earlier(tx, offer)
    return Upload(held.tenant, _device_id(worker), offer.size)


def check(store: Store, uploads: Uploads, worker: Worker, policy: Policy, offer: Offer) -> None:
    """Refuse an offer as its upload would be refused, also for want of room."""
    upload = store.read(permit, worker, policy, offer)
    with lasting_failures_as_refusals(), uploads.turn(upload):
        uploads.begin(upload).discard()


def keep(store: Store, blobs: Blobs, worker: Worker, offer: Offer, draft: Draft) -> Evidence:
    if draft.size != offer.size:
        raise Invalid(message("file_cut_short", "It did not have the size that was announced."))
    record = partial(store.write, _record, worker, offer, draft.sha256)
    return evidence.keep(store, blobs, draft, record)


def put(
    store: Store,
    blobs: Blobs,
    uploads: Uploads,
    worker: Worker,
    policy: Policy,
    offer: Offer,
    chunks: Iterable[bytes],
) -> None:
    """Store a file for a worker that has the database."""
    upload = store.read(permit, worker, policy, offer)
    with lasting_failures_as_refusals(), uploads.turn(upload):
        draft = uploads.begin(upload)
        try:
            for chunk in chunks:
                uploads.write(draft, chunk)
            keep(store, blobs, worker, offer, draft)
        finally:
            draft.discard()


def list_inputs(tx: Tx, worker: Worker, execution_id: str, attempt: int) -> files.Inputs:
    return inputs.of(tx, _running(tx, worker, execution_id, attempt).id)


def find_input(
    tx: Tx, worker: Worker, execution_id: str, attempt: int, file: InputFile
) -> Evidence:
    return inputs.find(tx, _running(tx, worker, execution_id, attempt).id, file)


@contextmanager
def lasting_failures_as_refusals() -> Iterator[None]:
    """A worker waits out an outage. A full disk or a lost file must end its attempt instead."""
    try:
        yield
    except EvidenceMissing:  # Its own text names a path on the gate.
        raise Conflict(EvidenceMissing.detail) from None
    except (EvidenceFolderFailed, Damaged) as error:
        raise Conflict(error.detail) from None


def _held(tx: Tx, worker: Worker, execution_id: str, attempt: int) -> Execution:
    if isinstance(worker, DevicePrincipal):
        holder = authorize(tx, worker, Action.WORK_AS_WORKER).actor
    else:
        holder = worker.name
    found = tx.executions.get(execution_id) if UUID.fullmatch(execution_id) else None
    if found and awaits_outcome(found, holder, attempt):
        return found
    raise LeaseLost


def _running(tx: Tx, worker: Worker, execution_id: str, attempt: int) -> Execution:
    """A `LOST` attempt may still leave its files, but has no more use for inputs."""
    found = _held(tx, worker, execution_id, attempt)
    if found.status is not Status.RUNNING or found.attempt != attempt:
        raise LeaseLost
    return found


def _earlier(tx: Tx, offer: Offer) -> Evidence | None:
    """Return the file that *offer* repeats, if any. Refuses one file too many."""
    own = [each for each in tx.evidence.of(offer.execution_id) if each.attempt == offer.attempt]
    same = next((each for each in own if each.file_name == offer.name), None)
    if same is None and len(own) >= MAX_FILES:
        raise Conflict(files.TOO_MANY)
    return same


def _record(tx: Tx, worker: Worker, offer: Offer, sha256: str) -> Evidence:
    if isinstance(worker, DevicePrincipal):
        lock_device(tx, worker, Action.WORK_AS_WORKER)
    # Lock the execution, so that a later step or retention sees either all of its files or no end.
    tx.executions.lock(offer.execution_id)
    held = _held(tx, worker, offer.execution_id, offer.attempt)
    if earlier := _earlier(tx, offer):
        if earlier.sha256 != sha256:
            raise Conflict(message("file_changed", "Another file with its name is stored already."))
        return earlier
    file = Evidence(
        new_uuid(tx.random),
        held.tenant,
        held.id,
        _device_id(worker),
        sha256,
        offer.size,
        offer.name,
        tx.now,
        offer.attempt,
    )
    tx.evidence.add(file)
    return file


def _device_id(worker: Worker) -> str | None:
    return worker.device_id if isinstance(worker, DevicePrincipal) else None
