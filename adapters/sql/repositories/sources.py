"""Sources, and the names that jobs have had."""

import json
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import or_, select

from oncegate.adapters.sql import codec, matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema import metadata
from oncegate.adapters.sql.schema.access import tokens, trusts
from oncegate.adapters.sql.schema.jobs import (
    former_names,
    jobs,
    revisions,
    rollouts,
    sources,
)
from oncegate.adapters.sql.schema.people import users
from oncegate.adapters.sql.schema.workers import devices
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.sources import Source
from oncegate.ports import topics

s, f = sources.c, former_names.c
_OF = Statement(select(sources).where(s.tenant == arg("tenant")).order_by(s.name))
_ADD = sql.inserting(sources)
_REMOVE = Statement(sources.delete().where(s.tenant == arg("tenant"), s.name == arg("name")))
_source, _row = reader(Source, sources), writer(Source, sources)

_RENAME = sql.updating(jobs, "id", "name workflow")
_ADD_FORMER = sql.inserting(former_names)
_FORMER = Statement(select(f.name).where(f.job_id == arg("job_id")))
_HOLDERS = Statement(
    select(f.job_id).where(f.tenant == arg("tenant"), f.name == arg("name")).order_by(f.id)
)
_OWNER = Statement(select(revisions.c.job_id).where(revisions.c.id == arg("id")))
_GRANTS = tokens.c.terms, trusts.c.terms, users.c.job_grant, devices.c.granted
"""The columns whose JSON is a grant, or has one under the key `grant`."""


class Sources(Repository):
    def of(self, tenant: str) -> Sequence[Source]:
        return [_source(row) for row in self.db.all(_OF, tenant=tenant)]

    def save(self, source: Source) -> None:
        self.db.run(_REMOVE, tenant=source.tenant, name=source.name)
        self.db.run(_ADD, **_row(source))

    def merge(self, tenant: str, merged: Collection[str], into: str) -> None:
        for table in metadata.tables.values():
            if "source" in table.c and "tenant" in table.c and table is not rollouts:
                theirs = table.c.tenant == tenant, table.c.source.in_(sorted(merged))
                self.db.run(Statement(table.update().where(*theirs).values(source=into)))
        for name in merged:
            self.db.run(_REMOVE, tenant=tenant, name=name)


class JobNames(Repository):
    def rename(self, job: Job, name: str) -> None:
        self.db.run(_RENAME, id=job.id, name=name, workflow=inline.workflow_of(name))
        self.db.run(_ADD_FORMER, job_id=job.id, tenant=job.tenant, name=job.name)

    def former(self, job_id: int) -> Sequence[str]:
        return self.db.column(_FORMER, job_id=job_id)

    def former_holders(self, tenant: str, name: str) -> Sequence[int]:
        return self.db.column(_HOLDERS, tenant=tenant, name=name)

    def job_of(self, revision: int) -> int:
        return int(self.db.column(_OWNER, id=revision)[0])

    def rename_in_grants(self, tenant: str, names: Mapping[str, str]) -> None:
        for column in _GRANTS:
            table = column.table
            [key] = table.primary_key
            # This only narrows the search. Stored JSON may spell a letter as an escape.
            likely = or_(*(matching.holds(self.db, column, each) for each in (*names, "\\u")))
            rows = select(key, column).where(table.c.tenant == tenant, likely).order_by(key)
            save = sql.updating(table, key.name, column.name)
            for holder, text in self.db.all(sql.locked(rows, table)):
                stored = json.loads(text)
                grant = stored.get("grant", stored)
                if names.keys() & grant["jobs"]:
                    grant["jobs"] = sorted({names.get(each, each) for each in grant["jobs"]})
                    self.db.run(save, **{key.name: holder, column.name: codec.encode(stored)})
                    self.db.announce(topics.credential(holder))
