"""Rename the scope of the tokens that were given `evidence:read` as their host's own.

Revision 0012 marked these tokens with `host_only`, so that the gate's scope of the same name would
not open the gate's files to them. A different name does the same, and needs no mark.
"""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

SCOPE, RENAMED = "evidence:read", "legacy:evidence:read"


def upgrade() -> None:
    for key_id, terms in _terms_mentioning(SCOPE):
        if SCOPE in terms.pop("host_only", ()):
            _save(key_id, terms, SCOPE, RENAMED)


def downgrade() -> None:
    for key_id, terms in _terms_mentioning(RENAMED):
        if RENAMED in terms["scopes"] and SCOPE not in terms["scopes"]:
            _save(key_id, terms | {"host_only": [SCOPE]}, RENAMED, SCOPE)


def _terms_mentioning(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    query = sa.text("SELECT key_id, terms FROM tokens WHERE terms LIKE :pattern")
    for key_id, terms in op.get_bind().execute(query, {"pattern": f"%{text}%"}).all():
        yield key_id, json.loads(terms)


def _save(key_id: str, terms: dict[str, Any], old: str, new: str) -> None:
    renamed = terms | {"scopes": [new if scope == old else scope for scope in terms["scopes"]]}
    update = sa.text("UPDATE tokens SET terms = :terms WHERE key_id = :key_id")
    op.get_bind().execute(update, {"key_id": key_id, "terms": json.dumps(renamed)})
