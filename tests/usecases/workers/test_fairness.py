"""Tenants take turns, then jobs, and no claimant pays for a backlog that it cannot take."""

import pytest

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.targets import Command, Function, OnDevice
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs.idempotency import key_digest
from oncegate.usecases.access import authentication
from oncegate.usecases.workers import attempts, device_claims
from tests.support.backlogs import multiply, work_of
from tests.support.driver import HERE

pytestmark = [pytest.mark.both_databases, pytest.mark.counts_rows]


def one_by_one(driver, count, **abilities):
    return [driver.claim(free=1, **abilities)[0] for _ in range(count)]


def test_a_free_slot_goes_to_the_tenant_that_has_waited_for_its_turn(driver):
    driver.job()
    backlog = [driver.run().id for _ in range(12)]
    assert [each.id for each in driver.claim(free=8)] == backlog[:8]
    driver.abroad.job()
    other = driver.abroad.run().id
    assert [each.id for each in one_by_one(driver, 3)] == [other, *backlog[8:10]]


@pytest.mark.parametrize("free", [1, 9])
def test_tenants_take_turns_and_then_their_jobs_of_every_kind(driver, free):
    driver.job("a")
    driver.job("b")
    driver.job("c", target=Function("c"))
    driver.abroad.job("z")
    for name in "aaabc":
        driver.run(name)
    for _ in range(4):
        driver.abroad.run("z")
    claimed = [each for _ in range(9 // free) for each in driver.claim(free, functions={"c"})]
    assert "".join(each.job_name for each in claimed) == "czazbzaza"


def test_a_brokers_message_gives_way_to_the_tenant_whose_turn_it_is(driver):
    driver.job()
    driver.abroad.job()
    first, second, other = driver.run().id, driver.run().id, driver.abroad.run().id
    claimed, turns = [], Turns()
    for named in first, second, other, second:
        result = driver.write(attempts.claim, Claimant("worker"), driver.policy, named, turns)
        claimed, turns = [*claimed, [each.execution.id for each in result.claimed]], result.turns
    assert claimed == [[first], [other], [], [second]]


@pytest.mark.parametrize(
    "target", [OnDevice(), Function("absent"), Command(("true",), "/", user="postgres")]
)
def test_a_backlog_that_a_claimant_cannot_take_costs_it_nothing(driver, target, database, request):
    driver.job("backlog", target=target)
    if database.startswith("postgresql:"):
        # Statistics that were taken while the table was empty make every plan look equally cheap.
        multiply(driver, driver.run("backlog"), 100)
        request.getfixturevalue("postgres").sql("DELETE FROM executions; ANALYZE", database)
    driver.job("report")
    driver.job("photo", target=OnDevice())
    device, secret = driver.device(jobs=["photo"], groups=())
    till = driver.read(authentication.admit_device, secret, device.id, HERE)[0]
    worker = Claimant("worker", functions=frozenset({"held"}))

    def cost(key):
        driver.run("report"), driver.run("photo")
        result, by_worker = work_of(driver, attempts.check_in, worker, driver.policy, [], 8)
        taken, by_device = work_of(
            driver, device_claims.claim, till, driver.policy, key_digest(key)
        )
        assert (len(result.claimed), taken.job_name) == (1, "photo")
        return by_worker, by_device

    waiting = driver.run("backlog")
    few = cost("claim-0001")
    multiply(driver, waiting, 5000)
    for before, after in zip(few, cost("claim-0002"), strict=True):
        assert after <= 2 * before
