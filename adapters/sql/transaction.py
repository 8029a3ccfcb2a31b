"""The repositories, on one connection.

Each property of the port `Tx` names a protocol. The class of the same name in `repositories`
implements it, and is made when a body first asks for it.
"""

from datetime import datetime
from importlib import import_module
from pkgutil import iter_modules
from typing import get_type_hints

from oncegate.adapters.sql import repositories
from oncegate.adapters.sql.repositories.jobs import Jobs
from oncegate.adapters.sql.statements import Connection, Repository, SealingRepository
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.workflows.budget import Budget
from oncegate.ports.keyring import Keyring
from oncegate.ports.transaction import Tx

PORTS: dict[str, type] = {
    name: get_type_hints(member.fget)["return"]
    for name, member in vars(Tx).items()
    if isinstance(member, property) and name not in ("now", "budget")
}
_BY_NAME = {
    name: member
    for module in iter_modules(repositories.__path__, f"{repositories.__name__}.")
    for name, member in vars(import_module(module.name)).items()
    if isinstance(member, type) and issubclass(member, Repository)
}
CLASSES = {name: _BY_NAME[port.__name__] for name, port in PORTS.items()}


class SqlTx:
    def __init__(
        self, db: Connection, keyring: Keyring, definitions: dict[int, Definition]
    ) -> None:
        self.db, self._keyring = db, keyring
        self.jobs = Jobs(db, keyring, definitions)

    @property
    def now(self) -> datetime:
        return self.db.now

    @property
    def budget(self) -> Budget:
        return self.db.budget

    def __getattr__(self, name: str) -> Repository:
        if (kind := CLASSES.get(name)) is None:
            raise AttributeError(name)
        db, keyring = self.db, self._keyring
        made = kind(db, keyring) if issubclass(kind, SealingRepository) else kind(db)
        vars(self)[name] = made
        return made
