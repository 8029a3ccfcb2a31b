"""Who issued each token, and so has seen its secret."""

import json

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("issued_by", sa.Text))
    database = op.get_bind()
    # Where retention has removed the audit event, the only person in the token's line is assumed.
    lines = database.execute(sa.text("SELECT key_id, issuers FROM tokens WHERE issuers != '[]'"))
    people = {key_id: json.loads(names) for key_id, names in lines}
    actors = {key_id: f"admin:{names[0]}" for key_id, names in people.items() if len(names) == 1}
    events = sa.text("SELECT target, actor FROM audit WHERE action = 'token.create'")
    actors |= {event.target: event.actor for event in database.execute(events)}
    if actors:
        database.execute(
            sa.text("UPDATE tokens SET issued_by = :actor WHERE key_id = :key_id"),
            [{"key_id": key_id, "actor": actor} for key_id, actor in actors.items()],
        )
    ddl.partial_index("ix_tokens_issuer", "tokens", ["tenant", "issued_by"], "revoked_at IS NULL")


def downgrade() -> None:
    op.drop_index("ix_tokens_issuer", "tokens")
    op.drop_column("tokens", "issued_by")
