"""Migrations, on SQLite and on PostgreSQL."""

import pytest
from sqlalchemy import text

from oncegate.adapters.sql import migrations
from oncegate.adapters.sql.schema import metadata
from oncegate.domain.errors import Conflict, Misconfigured
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support.driver import Driver
from tests.support.races import at_once
from tests.support.upgrades import shape

pytestmark = pytest.mark.both_databases


@pytest.fixture(params=["sqlite", "postgres"])
def blank(request, tmp_path):
    """Makes runtimes, each on a database with no tables."""
    runtimes = []

    def blank(like=None, **options):
        if like is not None:
            setup = like.setup
        else:
            on_postgres = request.param == "postgres"
            url = request.getfixturevalue("postgres").empty() if on_postgres else None
            setup = Setup(
                tmp_path / str(len(runtimes)), arguments={"database": url}, environ={}, **options
            )
            setup.home.mkdir()
        runtimes.append(runtime := Runtime(setup))
        runtime.store.create()
        return runtime

    yield blank
    for runtime in runtimes:
        runtime.close()


def change(runtime, step):
    with runtime.store.exclusive() as connection:
        step(connection)


def test_migrated_equals_fresh(blank):
    migrated, fresh = blank(), blank()
    change(migrated, migrations.upgrade)
    change(fresh, metadata.create_all)
    assert shape(migrated) == shape(fresh)
    assert shape(fresh).keys() == metadata.tables.keys()


def test_up_down_and_up_again(blank):
    runtime = blank().create()
    whole = shape(runtime)
    for _ in migrations.REVISIONS:
        change(runtime, migrations.downgrade)
    assert shape(runtime) == {}
    with pytest.raises(Misconfigured, match="db upgrade"):
        runtime.open()
    change(runtime, migrations.upgrade)
    assert shape(runtime.open()) == whole


def test_an_upgrade_finds_the_jobs_that_are_already_failing(blank, clock):
    runtime = blank(clock=clock).create()
    driver = Driver(runtime)
    for name, results in (
        ("broken", (Status.SUCCESS, Status.FAILED)),
        ("mended", (Status.FAILED, Status.SUCCESS)),
    ):
        driver.job(name)
        for status in results:
            clock.advance("1s")
            driver.finish(driver.running(name), status)
    change(runtime, lambda connection: migrations.migrate(connection, "downgrade", "0013"))
    change(runtime, migrations.upgrade)
    found = driver.read(runtime.overview, driver.local_caller)
    assert [(each.kind, each.subject) for each in found.concerns] == [("failing", "broken")]


def test_going_back_drops_no_data(blank):
    runtime = blank().create()
    Driver(runtime).user("ada")
    whole = shape(runtime)
    with pytest.raises(Conflict, match="would drop the data"):
        change(runtime, lambda connection: migrations.migrate(connection, "downgrade", "base"))
    assert shape(runtime.open()) == whole
    assert runtime.store.read(lambda tx: tx.users.named("ada"))


def test_a_newer_database_is_refused_untouched(blank):
    runtime = blank().create()
    change(runtime, lambda db: db.execute(text("UPDATE oncegate_version SET version_num = '9999'")))
    whole = shape(runtime)
    for attempt in (runtime.open, runtime.create, lambda: change(runtime, migrations.downgrade)):
        with pytest.raises(Misconfigured, match="9999, newer"):
            attempt()
    assert shape(runtime) == whole


def test_several_nodes_may_create_at_once(blank):
    first = blank()
    runtimes = [first, blank(first), blank(first)]
    assert at_once(*[runtime.create for runtime in runtimes]) == runtimes
    assert len(first.store.read(lambda tx: tx.peppers.known())) == 1
