"""Secret parameters, fingerprints, unmasked results and lists, encrypted under the pepper."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import func, select, tuple_

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.schema.runs import (
    FINGERPRINT,
    LIST,
    PARAMS,
    RESULT,
    execution_secrets,
)
from oncegate.adapters.sql.statements import SealingRepository, Statement, arg
from oncegate.domain.errors import Damaged
from oncegate.domain.jobs.params import Value
from oncegate.domain.runs import secret_params
from oncegate.domain.runs.items import Item

ITEMS_PER_CHUNK = 100
"""A list is stored in chunks with a line for each item, so that reading one item costs little."""

c = execution_secrets.c
_ONE = c.execution_id == arg("execution_id"), c.kind == arg("kind")
_ADD = sql.inserting(execution_secrets)
_GET = Statement(select(c.pepper_id, c.sealed).where(*_ONE))
ERASE = Statement(execution_secrets.delete().where(*_ONE))
ERASE_LIST = Statement(
    execution_secrets.delete().where(_ONE[0], func.substr(c.kind, 1, 5) == sql.constant(LIST))
)
_STALE = Statement(
    select(c.execution_id, c.kind, c.pepper_id, c.sealed)
    .where(c.pepper_id != arg("pepper_id"))
    .where(tuple_(c.execution_id, c.kind) > tuple_(arg("after_id"), arg("after_kind")))
    .order_by(c.execution_id, c.kind)
    .limit(sql.number("limit"))
)
_RESEAL = sql.updating(execution_secrets, "execution_id kind", "pepper_id sealed")


class ExecutionSecrets(SealingRepository):
    def add_params(self, execution_id: str, values: Mapping[str, Value]) -> None:
        self.db.run(_ADD, **self._sealed(execution_id, PARAMS, json.dumps(values).encode()))

    def params(self, execution_id: str) -> Mapping[str, Value]:
        return dict(json.loads(self._require(execution_id, PARAMS)))

    def add_fingerprint(self, execution_id: str, fingerprint: bytes) -> None:
        self.db.run(_ADD, **self._sealed(execution_id, FINGERPRINT, fingerprint))

    def fingerprint(self, execution_id: str) -> bytes:
        return self._require(execution_id, FINGERPRINT)

    def add_result(self, execution_id: str, whole: str) -> None:
        self.db.run(_ADD, **self._sealed(execution_id, RESULT, whole.encode()))

    def result(self, execution_id: str) -> str | None:
        plain = self._read(execution_id, RESULT)
        return None if plain is None else plain.decode()

    def copy_result(self, source_id: str, execution_id: str) -> None:
        for pepper_id, sealed in self.db.all(_GET, execution_id=source_id, kind=RESULT):
            self.db.run(
                _ADD, execution_id=execution_id, kind=RESULT, pepper_id=pepper_id, sealed=sealed
            )

    def add_items(self, fan_out_id: str, items: Sequence[Item]) -> None:
        rows = []
        for number, first in enumerate(range(0, len(items), ITEMS_PER_CHUNK)):
            lines = "\n".join(map(codec.encode, items[first : first + ITEMS_PER_CHUNK]))
            rows.append(self._sealed(fan_out_id, f"{LIST}{number}", lines.encode()))
        self.db.run_each(_ADD, rows)

    def items(self, fan_out_id: str, indexes: range) -> Sequence[Item]:
        lines: list[bytes] = []
        while (index := indexes.start + len(lines)) < indexes.stop:
            number, first = divmod(index, ITEMS_PER_CHUNK)
            chunk = self._require(fan_out_id, f"{LIST}{number}").split(b"\n")[first:]
            if not chunk:
                raise Damaged(secret_params.DAMAGED)
            lines += chunk[: indexes.stop - index]
        return [codec.decode(Item, line) for line in lines]

    def reseal(self, limit: int) -> int:
        """Damaged values stay where they are, so it reads on past a batch that holds only those."""
        moved, execution_id, kind = 0, "", ""
        stale = {"pepper_id": self._keyring.newest(), "limit": limit}
        while not moved and (
            rows := self.db.all(_STALE, **stale, after_id=execution_id, after_kind=kind)
        ):
            for execution_id, kind, pepper_id, sealed in rows:
                with suppress(Damaged):  # `db check` reports it.
                    plain = self._keyring.unseal(pepper_id, sealed, context_of(execution_id, kind))
                    moved += self.db.run(_RESEAL, **self._sealed(execution_id, kind, plain))
        return moved

    def _sealed(self, execution_id: str, kind: str, plain: bytes) -> dict[str, Any]:
        pepper_id, sealed = self._keyring.seal(plain, context_of(execution_id, kind))
        return {
            "execution_id": execution_id,
            "kind": kind,
            "pepper_id": pepper_id,
            "sealed": sealed,
        }

    def _read(self, execution_id: str, kind: str) -> bytes | None:
        for pepper_id, sealed in self.db.all(_GET, execution_id=execution_id, kind=kind):
            return self._keyring.unseal(pepper_id, sealed, context_of(execution_id, kind))
        return None

    def _require(self, execution_id: str, kind: str) -> bytes:
        if (plain := self._read(execution_id, kind)) is None:
            raise Damaged(secret_params.DAMAGED)
        return plain


def context_of(execution_id: str, kind: str) -> str:
    """A result is not bound to one execution, because a resumed workflow copies it."""
    return "result of a step" if kind == RESULT else f"{kind} of the execution {execution_id}"
