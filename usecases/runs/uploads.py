"""Admitting uploads of evidence, so that they stop while the disk still has room."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oncegate.domain.runs.uploads import (
    Estimate,
    Upload,
    Usage,
    require_room,
    require_shares,
    require_turn,
    total_size,
)
from oncegate.ports.blobs import Blobs, Draft
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import evidence


class Uploads:
    """The uploads that are under way in this process."""

    def __init__(self, store: Store, blobs: Blobs, min_free_space: int) -> None:
        self._store, self._blobs, self._min_free_space = store, blobs, min_free_space
        self._under_way: list[Upload] = []
        self._estimates: dict[str, Estimate] = {}
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, upload: Upload) -> Iterator[None]:
        """Count *upload* as under way during the block, or refuse if there are too many.

        Does no I/O.
        """
        with self._lock:
            require_turn(upload, self._under_way)
            self._under_way.append(upload)
        try:
            yield
        finally:
            with self._lock:
                self._under_way.remove(upload)

    def begin(self, upload: Upload) -> Draft:
        """Open an upload's file, if free space and disk shares allow. Call it within `turn`."""
        # Copy the list before reading the disk, so that an upload that ends in between is still
        # counted.
        with self._lock:
            under_way = list(self._under_way)
        room = self._room()
        require_room(room - total_size(under_way))
        earlier = self._estimates.get(upload.tenant)
        if earlier and (estimate := earlier.at(room)).is_within_shares(under_way):
            self._estimates[upload.tenant] = estimate
        else:
            stored = self._store.read(_stored, upload)
            self._estimates[upload.tenant] = Estimate(
                stored.of_tenant + total_size(under_way), room
            )
            require_shares(upload, under_way, stored, room)
        return self._blobs.draft()

    def append(self, draft: Draft, data: bytes) -> None:
        """`write`, for a device's file, whose size is not known in advance."""
        require_room(self._room() - len(data))
        evidence.append(draft, data)

    def write(self, draft: Draft, data: bytes) -> None:
        """Write *data*. Free space is checked each time, as other processes use the disk."""
        require_room(self._room() - len(data))
        draft.write(data)

    def _room(self) -> int:
        return self._blobs.free_space() - self._min_free_space


def _stored(tx: Tx, upload: Upload) -> Usage:
    return tx.evidence.usage(upload.tenant, upload.device_id)
