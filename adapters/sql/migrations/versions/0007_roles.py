"""Viewers and operators with their grants and teams, and who issued or asked for what."""

import json
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl
from oncegate.domain.errors import Conflict

revision = "0007"
down_revision = "0006"

OLD_CHECKS = {
    "role": "role IN ('admin', 'buyer')",
    "permissions": "role = 'admin' OR permissions = ''",
}
NEW_CHECKS = {
    "role": "role IN ('admin', 'operator', 'viewer', 'buyer')",
    "permissions": "role = 'admin' OR permissions IN ('', 'audit:read')",
}


def upgrade() -> None:
    op.add_column("users", sa.Column("job_grant", sa.Text()))
    op.add_column("users", sa.Column("teams", sa.Text(), nullable=False, server_default="[]"))
    _constrain_users(NEW_CHECKS, password_optional=True)
    op.add_column("tokens", sa.Column("issuers", sa.Text(), nullable=False, server_default="[]"))
    _find_issuers()
    _find_askers()


def downgrade() -> None:
    """The tokens' issuers may go, because an upgrade finds them in the audit log again."""
    newer = sa.text(
        "SELECT 1 FROM users WHERE role IN ('operator', 'viewer') OR teams != '[]' "
        "OR password_hash IS NULL OR permissions LIKE :audit"
    )
    if op.get_bind().scalar(newer, {"audit": "%audit:read%"}):
        raise Conflict("Going back would drop people's roles or teams; nothing was changed.")
    op.drop_column("tokens", "issuers")
    op.drop_column("users", "teams")
    op.drop_column("users", "job_grant")
    _constrain_users(OLD_CHECKS, password_optional=False)


def _constrain_users(checks: dict[str, str], *, password_optional: bool) -> None:
    with op.batch_alter_table("users") as users:
        users.alter_column("password_hash", nullable=password_optional)
        ddl.replace_checks(users, "users", checks)


def _find_issuers() -> None:
    connection = op.get_bind()
    events = sa.text(
        "SELECT target, substr(actor, 7) FROM audit "
        "WHERE action IN ('token.create', 'token.rotate') AND substr(actor, 1, 6) = :door"
    )
    issuers = defaultdict[str, set[str]](set)
    for key_id, name in connection.execute(events, {"door": "admin:"}):
        issuers[key_id].add(name)
    tokens = connection.execute(sa.text("SELECT key_id, predecessor FROM tokens")).all()
    successors = {token.predecessor: token.key_id for token in tokens if token.predecessor}
    for key_id in (token.key_id for token in tokens if token.predecessor is None):
        while successor := successors.get(key_id):
            issuers[successor] |= issuers[key_id]
            key_id = successor
    update = sa.text("UPDATE tokens SET issuers = :issuers WHERE key_id = :key_id")
    for key_id, names in issuers.items():
        connection.execute(update, {"key_id": key_id, "issuers": json.dumps(sorted(names))})


def _find_askers() -> None:
    """Of the executions that still wait, because their job may be given an approval next."""
    connection = op.get_bind()
    waiting = sa.text(
        "SELECT DISTINCT tenant, actor FROM executions WHERE ended_at IS NULL AND askers IS NULL"
    )
    of_account = sa.text("SELECT issuers FROM tokens WHERE tenant = :tenant AND account = :name")
    update = sa.text(
        "UPDATE executions SET askers = :askers "
        "WHERE ended_at IS NULL AND askers IS NULL AND tenant = :tenant AND actor = :actor"
    )
    for tenant, actor in connection.execute(waiting).all():
        door, _, name = actor.partition(":")
        askers = {name} if door == "admin" else set()
        if door == "service":
            for issuers in connection.scalars(of_account, {"tenant": tenant, "name": name}):
                askers.update(json.loads(issuers))
        if askers:
            values = {"askers": json.dumps(sorted(askers)), "tenant": tenant, "actor": actor}
            connection.execute(update, values)
