"""Metadata on tokens, and the scope for evidence. Both live in the JSON of a token's terms."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from oncegate.domain.errors import Conflict

revision = "0012"
down_revision = "0011"

SCOPE = "evidence:read"


def upgrade() -> None:
    """Until now a scope of that name could only be a host's own, so it must open nothing new."""
    for key_id, terms in _terms_mentioning(SCOPE):
        if SCOPE in terms["scopes"]:
            _save(key_id, terms | {"host_only": [SCOPE]})


def downgrade() -> None:
    if any(terms.get("metadata") for _, terms in _terms_mentioning("metadata")):
        raise Conflict("Going back would drop the metadata of tokens; nothing was changed.")


def _terms_mentioning(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    query = sa.text("SELECT key_id, terms FROM tokens WHERE terms LIKE :pattern")
    for key_id, terms in op.get_bind().execute(query, {"pattern": f"%{text}%"}).all():
        yield key_id, json.loads(terms)


def _save(key_id: str, terms: dict[str, Any]) -> None:
    update = sa.text("UPDATE tokens SET terms = :terms WHERE key_id = :key_id")
    op.get_bind().execute(update, {"key_id": key_id, "terms": json.dumps(terms)})
