"""The migration that brings roles, on SQLite and on PostgreSQL."""

from datetime import timedelta

import pytest

from oncegate.adapters.sql import migrations
from oncegate.domain.access.roles import Role
from oncegate.domain.errors import Conflict
from tests.support.people import person
from tests.support.stage import Stage

pytestmark = pytest.mark.both_databases


def down_and_up(stage):
    with stage.runtime.store.exclusive() as connection:
        connection.exec_driver_sql("UPDATE executions SET askers = NULL")
        connection.exec_driver_sql("DELETE FROM sessions")
        migrations.migrate(connection, "downgrade", "0006")
        migrations.upgrade(connection)


def test_the_audit_log_tells_who_issued_older_tokens_and_asked_for_what_waits(runtime):
    stage, hour = Stage(runtime), timedelta(hours=1)
    stage.job()
    ada, bob = (stage.admin(name, ["tokens:*"]) for name in ("ada", "bob"))
    first, local = stage.token(by=ada), stage.token("local")
    second = stage.rotate(first.token.key_id, hour, by=bob)
    third = stage.rotate(second.token.key_id, hour)
    waiting = stage.trigger(stage.admit(third.secret)).execution, stage.run(by=bob), stage.run()
    down_and_up(stage)
    issuers = [stage.admit(each.secret).issuers for each in (first, second, third, local)]
    assert issuers == [{"ada", "bob"}] * 3 + [set()]
    assert [stage.stored(each).askers for each in waiting] == [{"ada", "bob"}, {"bob"}, set()]


@pytest.mark.parametrize(
    "access",
    [
        {"role": Role.VIEWER},
        {"role": Role.ADMIN, "teams": ["sre"]},
        {"role": Role.ADMIN, "can": ["audit:read"]},
    ],
)
def test_going_back_drops_no_ones_access(runtime, access):
    person(stage := Stage(runtime), "pat", **access)
    with pytest.raises(Conflict, match="roles or teams"):
        down_and_up(stage)
