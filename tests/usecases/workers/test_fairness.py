"""Tenants take turns, then jobs, and no claimant pays for a backlog that it cannot take."""

import pytest

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.targets import Command, Function, OnDevice
from oncegate.domain.runs.idempotency import key_digest
from oncegate.usecases.access import authentication
from oncegate.usecases.workers import attempts, device_claims
from tests.support.backlogs import multiply, work_of
from tests.support.stage import HERE

pytestmark = [pytest.mark.both_databases, pytest.mark.counts_rows]


def one_by_one(stage, count, **abilities):
    return [stage.claim(free=1, **abilities)[0] for _ in range(count)]


def test_a_free_slot_goes_to_the_tenant_that_has_waited_for_its_turn(stage):
    stage.job()
    backlog = [stage.run().id for _ in range(12)]
    assert [each.id for each in stage.claim(free=8)] == backlog[:8]
    stage.abroad.job()
    other = stage.abroad.run().id
    assert [each.id for each in one_by_one(stage, 3)] == [other, *backlog[8:10]]


@pytest.mark.parametrize("free", [1, 9])
def test_tenants_take_turns_and_then_their_jobs_of_every_kind(stage, free):
    stage.job("a")
    stage.job("b")
    stage.job("c", target=Function("c"))
    stage.abroad.job("z")
    for name in "aaabc":
        stage.run(name)
    for _ in range(4):
        stage.abroad.run("z")
    claimed = [each for _ in range(9 // free) for each in stage.claim(free, functions={"c"})]
    assert "".join(each.job_name for each in claimed) == "czazbzaza"


def test_a_brokers_message_gives_way_to_the_tenant_whose_turn_it_is(stage):
    stage.job()
    stage.abroad.job()
    first, second, other = stage.run().id, stage.run().id, stage.abroad.run().id
    claimed, turns = [], None
    for named in first, second, other, second:
        result = stage.write(attempts.claim, Claimant("worker"), stage.policy, named, turns)
        claimed, turns = [*claimed, [each.execution.id for each in result.claimed]], result.turns
    assert claimed == [[first], [other], [], [second]]


@pytest.mark.parametrize(
    "target", [OnDevice(), Function("absent"), Command(("true",), "/", user="postgres")]
)
def test_a_backlog_that_a_claimant_cannot_take_costs_it_nothing(stage, target, database, request):
    stage.job("backlog", target=target)
    if database.startswith("postgresql:"):
        # Statistics that were taken while the table was empty make every plan look equally cheap.
        multiply(stage, stage.run("backlog"), 100)
        request.getfixturevalue("postgres").sql("DELETE FROM executions; ANALYZE", database)
    stage.job("report")
    stage.job("photo", target=OnDevice())
    device, secret = stage.device(jobs=["photo"], groups=())
    till = stage.read(authentication.admit_device, secret, device.id, HERE)[0]
    worker = Claimant("worker", functions=frozenset({"held"}))

    def cost(key):
        stage.run("report"), stage.run("photo")
        result, by_worker = work_of(stage, attempts.check_in, worker, stage.policy, [], 8)
        taken, by_device = work_of(stage, device_claims.claim, till, stage.policy, key_digest(key))
        assert (len(result.claimed), taken.job_name) == (1, "photo")
        return by_worker, by_device

    waiting = stage.run("backlog")
    few = cost("claim-0001")
    multiply(stage, waiting, 5000)
    for before, after in zip(few, cost("claim-0002"), strict=True):
        assert after <= 2 * before
