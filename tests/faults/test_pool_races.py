"""Pools at READ COMMITTED, with everything that touches one going on at once."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.idempotency import key_digest
from oncegate.usecases.access import authentication
from oncegate.usecases.jobs import schedules
from oncegate.usecases.workers import device_claims
from tests.support.driver import HERE, Driver

SIZE, ROUNDS = 2, 25
JOBS = f"""
    [pools]
    db = {SIZE}
    [defaults]
    pool = "db"
    timeout = "1d"
    lease = "1d"
    [jobs.dump]
    command = "true"
    schedule = "* * * * *"
    [jobs.photo]
    device = true
"""
# Every transaction that gives out a slot holds the pools' lock, so this sees each such commit.
GUARD = f"""
    CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF (SELECT count(*) FROM executions WHERE lease_ends_at IS NOT NULL) > {SIZE}
        THEN RAISE 'The pool is over its size.'; END IF;
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER guard AFTER INSERT OR UPDATE ON executions
        DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION guard()
"""


@pytest.fixture
def database(postgres):
    postgres.sql(GUARD, url := postgres.migrated())
    return url


def test_a_pool_is_never_over_its_size_while_waiting_runs_are_cancelled(
    gate, apply, runtime, clock
):
    apply(JOBS)
    driver, chance = Driver(runtime), random.Random(16)
    device, secret = driver.device()
    till = driver.read(authentication.admit_device, secret, device.id, HERE)[0]
    loads = []

    def work(turn):
        holder = threading.current_thread().name
        for running in driver.claim(free=1, holder=holder):
            driver.finish(running, holder=holder)

    def work_on_device(turn):
        if held := driver.write(
            device_claims.claim, till, driver.policy, key_digest(f"claim-{turn:04}")
        ):
            driver.write(device_claims.report, till, driver.policy, held.id, 1, Status.SUCCESS, "")

    def start(turn):
        for job in "dump", "photo":
            driver.run(job)

    def fire(turn):
        clock.advance("1m")
        driver.write(schedules.fire_due, runtime.calendar)

    def cancel(turn):
        gate.executions.cancel_waiting(chance.choice(["dump", "photo"]))
        loads.append(gate.pools.list()[0].in_use)

    acts = [work, work, work_on_device, start, start, fire, cancel]
    together = threading.Barrier(len(acts), timeout=60)

    def repeat(act):
        try:
            for turn in range(ROUNDS):
                together.wait()
                act(turn)
        except BaseException:
            together.abort()
            raise

    with ThreadPoolExecutor(len(acts)) as threads:
        outcomes = [threads.submit(repeat, act) for act in acts]
    assert [each.exception() for each in outcomes] == [None] * len(acts)
    driver.claim()
    for turn in range(SIZE):
        driver.write(device_claims.claim, till, driver.policy, key_digest(f"last-{turn:04}"))
    [pool] = gate.pools.list()
    assert max(loads) <= SIZE
    assert pool.in_use == SIZE or not pool.waiting
    assert {Status.SUCCESS, Status.CANCELLED} <= {each.status for each in driver.executions()}
