"""The executions whose output a search reads."""

from sqlalchemy import select

from oncegate.adapters.sql.repositories.walk import Walk
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.paging import Page, Paging
from oncegate.ports.repositories.runs import Entry

c = executions.c
_AT = Statement(select(c.seq, c.id, c.output_size).where(c.seq == arg("seq")))


class Search(Repository):
    def entries(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging
    ) -> Page[Entry]:
        found = Walk(self.db, tenant, grant, where).page(paging)
        return found.holding([Entry(*row) for row in self.db.all_at(_AT, found.records)])
