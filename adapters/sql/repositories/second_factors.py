"""People's second factors. Their secrets are encrypted."""

from contextlib import suppress
from typing import Any

from sqlalchemy import null, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.people import second_factors
from oncegate.adapters.sql.statements import (
    SealingRepository,
    Statement,
    arg,
)
from oncegate.domain.errors import Damaged
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.secret import Secret

c = second_factors.c
_OF_USER = c.user_id == arg("user_id")
_GET = Statement(select(second_factors).where(_OF_USER, c.sealed.is_not(None)))
_SEALED = Statement(select(c.pepper_id, c.sealed).where(_OF_USER))
_DELETE = Statement(second_factors.delete().where(_OF_USER))
_ADD = sql.inserting(second_factors)
_SAVE = sql.updating(
    second_factors, "user_id", "last_step recovery_digests wrong_codes paused_until"
)
_REMOVE = Statement(
    second_factors.update()
    .where(_OF_USER)
    .values(pepper_id=null(), sealed=null(), recovery_digests=sql.constant(""))
)
_STALE = sql.locked(
    select(c.user_id).where(c.pepper_id != arg("pepper_id")).limit(sql.number("limit")),
    second_factors,
)
_RESEAL = sql.updating(second_factors, "user_id", "pepper_id sealed")

_factor = reader(
    SecondFactor,
    second_factors,
    recovery_digests=lambda row: frozenset(row["recovery_digests"].split()),
)
_columns = writer(SecondFactor, second_factors)


class SecondFactors(SealingRepository):
    def get(self, user_id: str) -> SecondFactor | None:
        return self.db.one(_factor, _GET, user_id=user_id)

    def secret(self, user_id: str) -> Secret:
        [(pepper_id, sealed)] = self.db.all(_SEALED, user_id=user_id)
        return Secret(self._keyring.unseal(pepper_id, sealed, sealing_context(user_id)).decode())

    def put(self, factor: SecondFactor, secret: Secret) -> None:
        self.db.run(_DELETE, user_id=factor.user_id)
        self.db.run(_ADD, **_row(factor), **self._seal(factor.user_id, secret))

    def save(self, factor: SecondFactor) -> None:
        self.db.run(_SAVE, **_row(factor))

    def remove(self, user_id: str) -> None:
        self.db.run(_REMOVE, user_id=user_id)

    def reseal(self, limit: int) -> int:
        moved = 0
        for user_id in self.db.column(_STALE, pepper_id=self._keyring.newest(), limit=limit):
            with suppress(Damaged):  # `db check` reports it.
                sealed = self._seal(user_id, self.secret(user_id))
                moved += self.db.run(_RESEAL, user_id=user_id, **sealed)
        return moved

    def _seal(self, user_id: str, secret: Secret) -> dict[str, Any]:
        pepper_id, sealed = self._keyring.seal(secret.raw, sealing_context(user_id))
        return {"pepper_id": pepper_id, "sealed": sealed}


def sealing_context(user_id: str) -> str:
    return f"second factor {user_id}"


def _row(factor: SecondFactor) -> dict[str, Any]:
    return _columns(factor) | {"recovery_digests": " ".join(sorted(factor.recovery_digests))}
