"""Trusts, their tokens, and the names of service accounts."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    ddl.create_table(
        "trusts",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("issuer", sa.Text, nullable=False),
        sa.Column("claims", sa.Text, nullable=False),
        sa.Column("jwks", sa.Text),
        sa.Column("terms", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
        sa.Column("last_used_at", sa.BigInteger),
        ddl.primary_key("id"),
    )
    op.create_index("ix_trusts_created", "trusts", ["tenant", "created_at", "id"])
    op.execute(
        "CREATE UNIQUE INDEX ix_trusts_name ON trusts (tenant, name) WHERE revoked_at IS NULL"
    )
    op.execute("CREATE INDEX ix_trusts_issuer ON trusts (issuer) WHERE revoked_at IS NULL")
    ddl.create_table(
        "trust_tokens",
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("trust_id", sa.Text, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        ddl.check("digest", "length(digest) = 32"),
        ddl.foreign_key("trust_id", "trusts.id"),
        ddl.primary_key("digest"),
    )
    op.create_index("ix_trust_tokens_expiry", "trust_tokens", ["expires_at"])
    ddl.create_table(
        "service_accounts",
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        ddl.primary_key("tenant", "name"),
    )
    op.execute("INSERT INTO service_accounts SELECT DISTINCT tenant, account, 'token' FROM tokens")


def downgrade() -> None:
    """The names of accounts may go, because an upgrade finds them in the tokens again."""
    require_empty(op.get_bind(), "trusts")
    op.drop_table("service_accounts")
    op.drop_table("trust_tokens")
    op.drop_table("trusts")
