"""The migration that brings roles, on SQLite and on PostgreSQL."""

from datetime import timedelta

import pytest

from oncegate.adapters.sql import migrations
from oncegate.domain.access.grants import Role
from oncegate.domain.errors import Conflict
from tests.support.driver import Driver
from tests.support.people import person

pytestmark = pytest.mark.both_databases


def down_and_up(driver):
    with driver.runtime.store.exclusive() as connection:
        connection.exec_driver_sql("UPDATE executions SET askers = NULL")
        connection.exec_driver_sql("DELETE FROM sessions")
        migrations.migrate(connection, "downgrade", "0006")
        migrations.upgrade(connection)


def test_the_audit_log_tells_who_issued_older_tokens_and_asked_for_what_waits(runtime):
    driver, hour = Driver(runtime), timedelta(hours=1)
    driver.job()
    ada, bob = (driver.admin(name, ["tokens:*"]) for name in ("ada", "bob"))
    first, local = driver.token(by=ada), driver.token("local")
    second = driver.rotate(first.token.key_id, hour, by=bob)
    third = driver.rotate(second.token.key_id, hour)
    waiting = driver.trigger(driver.admit(third.secret)).execution, driver.run(by=bob), driver.run()
    down_and_up(driver)
    issuers = [driver.admit(each.secret).issuers for each in (first, second, third, local)]
    assert issuers == [{"ada", "bob"}] * 3 + [set()]
    assert [driver.stored(each).askers for each in waiting] == [{"ada", "bob"}, {"bob"}, set()]


@pytest.mark.parametrize(
    "access",
    [
        {"role": Role.VIEWER},
        {"role": Role.ADMIN, "teams": ["sre"]},
        {"role": Role.ADMIN, "can": ["audit:read"]},
    ],
)
def test_going_back_drops_no_ones_access(runtime, access):
    person(driver := Driver(runtime), "pat", **access)
    with pytest.raises(Conflict, match="roles or teams"):
        down_and_up(driver)
