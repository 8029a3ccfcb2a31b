"""Hooks, and what has been delivered to them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.hooks.hook_deliveries import HookDelivery, HookReceipt
from oncegate.domain.hooks.hooks import Hook
from oncegate.domain.paging import Page, Paging
from oncegate.domain.secret import Secret


class Hooks(Protocol):
    """A hook's secrets are stored encrypted, each under the number of its generation."""

    def get(self, hook_id: str) -> Hook | None: ...
    def lock(self, hook_id: str) -> Hook: ...
    def named(self, tenant: str, name: str) -> Hook | None:
        """The active hook of this name, or else the one that was revoked last."""

    def secrets(self, hook_id: str) -> Mapping[int, Secret]: ...
    def add(self, hook: Hook, secrets: Mapping[int, Secret]) -> None: ...
    def save(self, hook: Hook, secrets: Mapping[int, Secret]) -> None: ...
    def count(self, hook_id: str, wrong_proofs: int, busy_answers: int) -> None: ...
    def note_wrong_proof(self, hook_id: str, at: datetime) -> None: ...
    def page(self, tenant: str, where: filters.Hooks, paging: Paging) -> Page[Hook]: ...
    def reseal(self, limit: int) -> int: ...


class HookDeliveries(Protocol):
    def lock_receipt(self, hook_id: str, key: bytes) -> HookReceipt | None: ...
    def add_receipt(self, receipt: HookReceipt) -> None: ...
    def save_receipt(self, receipt: HookReceipt) -> None: ...
    def add(self, delivery: HookDelivery, keep: int) -> None:
        """Append to the hook's log, and delete all but its newest *keep* entries."""

    def latest(self, hook_id: str, limit: int) -> Sequence[HookDelivery]: ...
    def standing_refusals(self, tenant: str) -> Sequence[HookDelivery]:
        """Return the active hooks' refusals that nothing has made good, ordered by hook name.

        That is a hook's latest delivery, and its latest that started or refused a job, if refused.
        """

    def purge(self, before: datetime, limit: int) -> int:
        """Delete old log entries, expired receipts, and the receipts of revoked hooks."""
