"""Secret parameters, their fingerprints and the unmasked results of steps."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty
from oncegate.domain.errors import Conflict

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("executions", sa.Column("secret_params", sa.Text))
    ddl.create_table(
        "execution_secrets",
        sa.Column("execution_id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("pepper_id", sa.Text, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        ddl.check("kind", "kind IN ('params', 'fingerprint', 'result')"),
        ddl.foreign_key("execution_id", "executions.id", ondelete="CASCADE"),
        ddl.primary_key("execution_id", "kind"),
    )


def downgrade() -> None:
    require_empty(op.get_bind(), "execution_secrets")
    # An earlier program would rerun such an execution with the placeholder for its secret.
    if op.get_bind().scalar(sa.text("SELECT 1 FROM executions WHERE secret_params IS NOT NULL")):
        raise Conflict("Going back would forget which parameters are secret; nothing was changed.")
    op.drop_table("execution_secrets")
    with op.batch_alter_table("executions") as executions:
        executions.drop_column("secret_params")
