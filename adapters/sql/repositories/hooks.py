"""Hooks, whose secrets are stored encrypted."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from oncegate.adapters.sql import codec, matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.hooks import hooks
from oncegate.adapters.sql.statements import (
    Listing,
    SealingRepository,
    Statement,
    arg,
)
from oncegate.domain import filters
from oncegate.domain.errors import Damaged
from oncegate.domain.hooks.hooks import Hook
from oncegate.domain.instants import to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.secret import Secret

c = hooks.c
_BY_ID = select(hooks).where(c.id == arg("id"))
_GET, _LOCK = Statement(_BY_ID), sql.locked(_BY_ID, hooks)
_NAMED = Statement(
    select(hooks)
    .where(c.tenant == arg("tenant"), c.name == arg("name"))
    .order_by(c.revoked_at.desc().nulls_first())
    .limit(1)
)
_SEALED = Statement(select(c.pepper_id, c.sealed).where(c.id == arg("id")))
_ADD = sql.inserting(hooks)
_SAVE = sql.updating(hooks, "id", "generation overlap_ends_at revoked_at pepper_id sealed")
_COUNT = Statement(
    hooks.update()
    .where(c.id == arg("hook_id"))
    .values(
        wrong_proofs=c.wrong_proofs + sql.number("wrong"),
        busy_answers=c.busy_answers + sql.number("busy"),
    )
)
_WRONG_PROOF = Statement(
    hooks.update().where(c.id == arg("hook_id")).values(last_wrong_proof_at=arg("at"))
)
_STALE = Statement(select(c.id).where(c.pepper_id != arg("pepper_id")))

# Only the parsing of a row is cached. The row itself is read on every request.
_hook = lru_cache(256)(reader(Hook, hooks))
_columns = writer(Hook, hooks)


class Hooks(SealingRepository):
    def get(self, hook_id: str) -> Hook | None:
        return self.db.one(_hook, _GET, id=hook_id)

    def lock(self, hook_id: str) -> Hook:
        return _hook(self.db.all(_LOCK, id=hook_id)[0])

    def named(self, tenant: str, name: str) -> Hook | None:
        return self.db.one(_hook, _NAMED, tenant=tenant, name=name)

    def secrets(self, hook_id: str) -> Mapping[int, Secret]:
        [(pepper_id, sealed)] = self.db.all(_SEALED, id=hook_id)
        if sealed is None:
            return {}
        plain = self._keyring.unseal(pepper_id, sealed, seal_context(hook_id))
        return {key: Secret(text) for key, text in codec.decode(dict[int, str], plain).items()}

    def add(self, hook: Hook, secrets: Mapping[int, Secret]) -> None:
        self.db.run(_ADD, **self._row(hook, secrets))

    def save(self, hook: Hook, secrets: Mapping[int, Secret]) -> None:
        self.db.run(_SAVE, **self._row(hook, secrets))

    def count(self, hook_id: str, wrong_proofs: int, busy_answers: int) -> None:
        self.db.run(_COUNT, hook_id=hook_id, wrong=wrong_proofs, busy=busy_answers)

    def note_wrong_proof(self, hook_id: str, at: datetime) -> None:
        self.db.run(_WRONG_PROOF, hook_id=hook_id, at=to_millis(at))

    def page(self, tenant: str, where: filters.Hooks, paging: Paging) -> Page[Hook]:
        conditions = [c.tenant == tenant, *matching.name_and_status(self.db, hooks, where)]
        active_first = c.revoked_at.desc().nulls_first(), c.name.asc()
        order = [c.created_at.desc()] if where.sort == "newest" else active_first
        listing = Listing(select(hooks).order_by(*order, c.id), hooks, *conditions)
        return listing.page(self.db, _hook, paging)

    def reseal(self, limit: int) -> int:
        moved = 0
        for hook_id in self.db.column(_STALE, pepper_id=self._keyring.newest()):
            with suppress(Damaged):
                self.save(self.lock(hook_id), self.secrets(hook_id))
                if (moved := moved + 1) == limit:
                    break
        return moved

    def _row(self, hook: Hook, secrets: Mapping[int, Secret]) -> dict[str, Any]:
        plain = codec.encode({number: secret.value for number, secret in secrets.items()}).encode()
        pepper_id, sealed = (
            self._keyring.seal(plain, seal_context(hook.id)) if secrets else (None, None)
        )
        return _columns(hook) | {"pepper_id": pepper_id, "sealed": sealed}


def seal_context(hook_id: str) -> str:
    return f"secret of the hook {hook_id}"
