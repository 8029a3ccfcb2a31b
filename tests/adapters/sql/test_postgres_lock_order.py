"""A write that waits for a tenant's lock holds no row, so the lock's holder never waits for it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.idempotency import key_digest
from oncegate.usecases.access import authentication
from oncegate.usecases.jobs import boots, schedules
from oncegate.usecases.runs import timers
from oncegate.usecases.workers import device_claims
from tests.support.driver import HERE, Driver
from tests.support.senders import Sender
from tests.support.waiting import eventually

JOBS = """
    [pools]
    db = 1
    [jobs.dump]
    command = "true"
    pool = "db"
    schedule = "* * * * *"
    [jobs.mount]
    command = "true"
    pool = "db"
    schedule = "@reboot"
    [jobs.photo]
    device = true
    pool = "db"
    [jobs.shoot]
    steps.first = { job = "photo" }
    [jobs.build]
    command = "true"
    overlap = "queue"
    on = { hook = "shop" }
    [jobs.release]
    on = { hook = "shop" }
    steps.first = { job = "dump" }
"""


@pytest.fixture
def database(postgres):
    return postgres.wiped()


@pytest.fixture
def driver(runtime, apply):
    apply(JOBS)
    return Driver(runtime)


@pytest.fixture
def behind_the_lock(driver, postgres):
    """Let an act meet the tenant's lock, and ask for every row while it waits."""

    def behind_the_lock(act):
        def hold(tx):
            tx.pools.lock("default")
            acting = thread.submit(act)
            eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            for table in "jobs", "executions", "devices":
                tx.db.cursor.execute(f"SELECT 1 FROM {table} FOR NO KEY UPDATE NOWAIT")
            return acting

        with ThreadPoolExecutor(1) as thread:
            return driver.write(hold).result()

    return behind_the_lock


def started(gate):
    return sorted(each.job_name for each in gate.executions.list())


def test_the_scheduler(gate, driver, clock, behind_the_lock):
    clock.advance("1m")
    behind_the_lock(partial(driver.write, schedules.fire_due, driver.runtime.calendar))
    assert started(gate) == ["dump"]


def test_the_scheduler_when_a_slot_comes_due_as_it_begins(gate, driver, clock, behind_the_lock):
    def fire(tx):
        tx.pools.tenants_about_to_fire = list
        return schedules.fire_due(tx, driver.runtime.calendar)

    clock.advance("1m")
    behind_the_lock(partial(driver.write, fire))
    assert started(gate) == ["dump"]


def test_a_backfill(gate, behind_the_lock):
    behind_the_lock(partial(gate.jobs.backfill, "dump", since="30s"))
    assert started(gate) == ["dump"]


def test_cancelling_what_waits(gate, behind_the_lock):
    gate.trigger("dump")
    assert behind_the_lock(partial(gate.executions.cancel_waiting, "dump")) == 1


def test_a_boot(gate, driver, behind_the_lock):
    behind_the_lock(partial(boots.fire, driver.runtime.store, Claimant("w", machine="web"), "1"))
    assert started(gate) == ["mount"]


def test_a_wait_that_ends(gate, driver, clock, behind_the_lock):
    later = gate.trigger("dump", delay="1s")
    clock.advance("1s")
    behind_the_lock(partial(driver.write, timers.release_due))
    assert driver.stored(later).ready


def test_a_delivery_that_starts_a_job_and_a_workflow(gate, http, clock, behind_the_lock):
    shop = Sender(http, gate.hooks.create("shop", provider="github"), clock)
    assert behind_the_lock(partial(shop.outcome, {})) == "started"
    assert started(gate).count("build") == started(gate).count("release") == 1


def test_revoking_a_device_that_runs_a_step(gate, driver, behind_the_lock):
    device, secret = driver.device()
    till = driver.read(authentication.admit_device, secret, device.id, HERE)[0]
    gate.trigger("shoot")
    held = driver.write(device_claims.claim, till, driver.policy, key_digest("claim-0001"))
    behind_the_lock(partial(gate.devices.revoke, device.id))
    assert driver.stored(held).status is Status.LOST


def test_tenants_that_are_asked_for_out_of_order(driver, postgres):
    def backwards(tx):
        tx.pools.lock("second")
        tx.pools.lock("first")

    def hold(tx):
        tx.pools.lock("first")
        acting = thread.submit(driver.write, backwards)
        eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        return acting, postgres.sql("SELECT 1 FROM pg_locks WHERE granted AND objsubid = 2")

    with ThreadPoolExecutor(1) as thread:
        acting, held = driver.write(hold)
    assert (acting.exception(), len(held)) == (None, 1)
