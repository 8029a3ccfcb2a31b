"""The tenants that own something."""

from collections.abc import Collection

from sqlalchemy import select, union

from oncegate.adapters.sql.schema import metadata
from oncegate.adapters.sql.statements import Repository, Statement

_HISTORY = "audit", "evidence", "executions"
"""These tables are large, and are about things that the others hold."""


class Tenants(Repository):
    def names(self) -> Collection[str]:
        owned = (t for t in metadata.tables.values() if "tenant" in t.c and t.name not in _HISTORY)
        return self.db.column(Statement(union(*(select(table.c.tenant) for table in owned))))
