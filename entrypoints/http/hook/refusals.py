"""Counting the requests that hooks turn away, with at most one write a second for all of them."""

import asyncio
import time
from collections import defaultdict

from oncegate.ports.store import Store
from oncegate.usecases.hooks.hook_proofs import Refusals, count_refusals

SECONDS = 1.0


class RefusalCounter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: defaultdict[str, Refusals] = defaultdict(Refusals)
        self._next_write = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def wrong_proof(self, hook_id: str) -> None:
        self._unwritten[hook_id].wrong_proofs += 1
        self._write_soon()

    def busy(self, hook_id: str) -> None:
        self._unwritten[hook_id].busy_answers += 1
        self._write_soon()

    def _write_soon(self) -> None:
        if (wait := self._next_write - time.monotonic()) <= 0:
            self._write()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(wait, self._write)

    def _write(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        counts, self._unwritten = self._unwritten, defaultdict(Refusals)
        self._timer, self._next_write = None, time.monotonic() + SECONDS
        self._store.write_later(count_refusals, counts)
