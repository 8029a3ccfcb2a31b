"""The use cases at READ COMMITTED, with two transactions made to overlap at a chosen point."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from oncegate.domain.errors import Conflict, InvalidToken, KeyReused
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.access import authentication, tokens
from oncegate.usecases.jobs import definitions as job_definitions
from oncegate.usecases.jobs import schedules
from oncegate.usecases.runs import executions, triggers
from oncegate.usecases.workers import attempts, device_claims, devices
from tests.support.driver import HERE, Driver, definition, report_on
from tests.support.waiting import eventually


@pytest.fixture
def database(postgres):
    return postgres.wiped()


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


@pytest.fixture
def overlap(driver, postgres):
    """Run *first* and keep it uncommitted until *second* waits for it, or has ended.

    *then* is more for the first transaction to do at that point. Returns both futures.
    """

    def overlap(first, second, then=None):
        ran, go = threading.Event(), threading.Event()

        def paused(tx):
            assert not ran.is_set(), "it lost a deadlock"
            result = first(tx)
            ran.set()
            assert go.wait(30)
            return then(tx) if then else result

        with ThreadPoolExecutor(2) as threads:
            one = threads.submit(driver.write, paused)
            eventually(lambda: ran.is_set() or one.done())
            two = threads.submit(driver.write, second)
            eventually(
                lambda: two.done() or postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted")
            )
            go.set()
        return one, two

    return overlap


def run(driver, key=None, **params):
    order = TriggerRequest.of("report", params, key and key_digest(key))
    return lambda tx: triggers.trigger(tx, driver.local_caller, driver.policy, order)


def finish(driver, execution):
    news = [report_on(execution, NewOutput.of(b""), Outcome(Status.SUCCESS))]
    return lambda tx: attempts.check_in(tx, Claimant("worker-1"), driver.policy, news, 0)


def apply(driver, *definitions, source="jobs.toml", prune=False):
    calendar = driver.runtime.calendar
    return lambda tx: job_definitions.apply(
        tx, driver.local_caller, calendar, source, definitions, prune
    )


def fire(driver):
    return lambda tx: schedules.fire_due(tx, driver.runtime.calendar)


def states(driver):
    return ["queued" if each.queued else each.status for each in driver.executions()]


@pytest.mark.parametrize("policy", Overlap)
def test_one_key_twice_is_one_execution(driver, overlap, policy):
    driver.job(overlap=policy)
    one, two = overlap(run(driver, "order-0001"), run(driver, "order-0001"))
    assert two.result().replayed
    assert two.result().execution.id == one.result().execution.id
    assert states(driver) == [Status.ACCEPTED]


def test_the_loser_of_a_key_is_compared_with_the_winner(driver, overlap):
    driver.job()
    other = TriggerRequest("report", {}, b"other parameters", key_digest("order-0001"))
    _, two = overlap(
        run(driver, "order-0001"),
        lambda tx: triggers.trigger(tx, driver.local_caller, driver.policy, other),
    )
    assert isinstance(two.exception(), KeyReused)


def test_an_expired_key_is_taken_again_once(driver, overlap, clock):
    driver.job()
    driver.finish(driver.running(key="order-0001"))
    clock.advance("25h")
    one, two = overlap(run(driver, "order-0001"), run(driver, "order-0001"))
    assert two.result().execution.id == one.result().execution.id
    assert states(driver) == [Status.SUCCESS, Status.ACCEPTED]


@pytest.mark.parametrize(
    ("policy", "fate"), [(Overlap.SKIP, Status.SKIPPED), (Overlap.QUEUE, "queued")]
)
def test_two_triggers_do_not_both_find_the_job_idle(driver, overlap, policy, fate):
    driver.job(overlap=policy)
    overlap(run(driver), run(driver))
    assert states(driver) == [Status.ACCEPTED, fate]


@pytest.mark.parametrize("order", [1, -1], ids=["trigger first", "end first"])
def test_no_one_queues_behind_an_execution_that_has_just_ended(driver, overlap, order):
    driver.job(overlap=Overlap.QUEUE)
    overlap(*[run(driver), finish(driver, driver.running())][::order])
    assert states(driver) == [Status.SUCCESS, Status.ACCEPTED]


def test_cancelling_the_next_in_line_does_not_deadlock_with_its_release(driver, overlap):
    job = driver.job(overlap=Overlap.QUEUE)
    running, following, _ = driver.running(), driver.run(), driver.run()
    runs = []

    def cancel(tx):
        runs.append(tx)
        return executions.cancel(tx, driver.local_caller, following.id)

    one, two = overlap(lambda tx: tx.jobs.lock_only(job.id), cancel, then=finish(driver, running))
    assert (one.exception(), two.exception(), len(runs)) == (None, None, 1)
    assert states(driver) == [Status.SUCCESS, Status.CANCELLED, Status.ACCEPTED]


def test_workers_pass_over_what_another_is_claiming(driver, overlap):
    driver.job()
    ids = [driver.run().id for _ in range(3)]

    def claim(holder):
        return lambda tx: attempts.check_in(tx, Claimant(holder), driver.policy, [], 2).claimed

    claimed = overlap(claim("a"), claim("b"))
    assert [[each.execution.id for each in one.result()] for one in claimed] == [ids[:2], ids[2:]]


def test_two_messages_for_one_execution_claim_it_once(driver, overlap):
    driver.job()
    named = driver.run().id

    def claim(tx):
        return len(attempts.claim(tx, Claimant("worker-1"), driver.policy, named).claimed)

    assert [each.result() for each in overlap(claim, claim)] == [1, 0]


def test_a_lease_that_runs_out_during_the_wait_for_its_row_is_lost(driver, overlap, clock):
    driver.job()
    running = driver.running()
    end = report_on(running, NewOutput(), Outcome(Status.SUCCESS))
    _, two = overlap(
        lambda tx: tx.executions.lock(running.id),
        lambda tx: attempts.report(tx, Claimant("worker-1"), driver.policy, [end]),
        then=lambda tx: clock.advance("31s"),
    )
    assert two.result().stored == {}


def test_two_schedulers_fire_a_slot_once(driver, overlap, clock):
    driver.job(schedule="* * * * *")
    clock.advance("1m")
    assert [each.result() for each in overlap(fire(driver), fire(driver))] == [1, 0]
    assert len(driver.executions()) == 1


@pytest.mark.parametrize("order", [1, -1], ids=["scheduler first", "apply first"])
def test_apply_does_not_set_the_schedule_back(driver, overlap, clock, order):
    driver.job(schedule="* * * * *")
    clock.advance("1m")
    edited = definition(schedule="* * * * *", description="edited")
    overlap(*[fire(driver), apply(driver, edited)][::order])
    driver.write(fire(driver))
    job = driver.stored_job()
    assert (job.rules.description, job.next_fire_at) == ("edited", clock.now + timedelta(minutes=1))
    assert len(driver.executions()) == 1


@contextmanager
def between_plan_and_write(monkeypatch, interlude):
    real, pending = job_definitions.plan, [interlude]

    def plan(*arguments):
        changes = real(*arguments)
        if pending:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(pending.pop()).result()
        return changes

    with monkeypatch.context() as patch:
        patch.setattr(job_definitions, "plan", plan)
        yield


def test_a_job_that_another_source_makes_meanwhile_is_not_overwritten(driver, monkeypatch):
    with (
        between_plan_and_write(monkeypatch, lambda: driver.apply(definition(), source="b.toml")),
        pytest.raises(Conflict, match=r"defined by b\.toml"),
    ):
        driver.apply(definition(), source="a.toml")
    assert driver.stored_job().source == "b.toml"


def test_nodes_that_start_together_store_a_job_once(driver, overlap):
    _, two = overlap(apply(driver, definition()), apply(driver, definition()))
    assert [change.action for change in two.result()] == ["unchanged"]
    assert [event.action for event in driver.events()] == ["job.create"]


def test_pruning_spares_a_job_that_has_just_moved_to_another_source(driver, overlap):
    driver.job()

    def move(tx):
        apply(driver, prune=True)(tx)
        apply(driver, definition(), source="new.toml")(tx)

    overlap(move, apply(driver, prune=True))
    job = driver.stored_job()
    assert (job.source, job.pruned) == ("new.toml", False)


def rotate(driver, key_id):
    keyring, hour = driver.runtime.keyring, timedelta(hours=1)
    return lambda tx: tokens.rotate(tx, driver.local_caller, keyring, key_id, hour, None)


def test_of_two_rotations_one_is_refused(driver, overlap):
    key_id = driver.token().token.key_id
    one, two = overlap(rotate(driver, key_id), rotate(driver, key_id))
    assert driver.admit(one.result().secret)
    assert isinstance(two.exception(), Conflict)


def test_a_token_that_is_being_revoked_does_not_rotate(driver, overlap):
    key_id = driver.token().token.key_id
    _, two = overlap(
        lambda tx: tokens.revoke(tx, driver.local_caller, key_id), rotate(driver, key_id)
    )
    assert isinstance(two.exception(), Conflict)


def test_revoking_an_account_catches_a_successor_in_the_making(driver, overlap):
    old = driver.token("ci")
    one, _ = overlap(
        rotate(driver, old.token.key_id),
        lambda tx: tokens.revoke_account(tx, driver.local_caller, "ci"),
    )
    for issued in (old, one.result()):
        with pytest.raises(InvalidToken):
            driver.admit(issued.secret)


def test_a_trigger_that_waits_for_its_job_heeds_a_revocation(driver, overlap):
    job, caller = driver.job(overlap=Overlap.QUEUE), driver.service()
    order = TriggerRequest.of("report", {}, key_digest("order-0001"))
    _, two = overlap(
        lambda tx: tx.jobs.lock_only(job.id),
        lambda tx: triggers.trigger(tx, caller, driver.policy, order),
        then=lambda tx: tokens.revoke(tx, driver.local_caller, caller.key_id),
    )
    assert isinstance(two.exception(), InvalidToken)
    assert states(driver) == []


@pytest.mark.parametrize(
    ("order", "fate"), [(1, Status.LOST), (-1, Status.ACCEPTED)], ids=["claim", "revocation"]
)
def test_a_revoked_device_is_left_holding_nothing(driver, overlap, order, fate):
    driver.job(target=OnDevice())
    driver.run()
    device, secret = driver.device()
    caller, _ = driver.read(authentication.admit_device, secret, device.id, HERE)
    steps = [
        lambda tx: device_claims.claim(tx, caller, driver.policy, key_digest("claim-0001")),
        lambda tx: devices.revoke(tx, driver.local_caller, device.id),
    ]
    overlap(*steps[::order])
    assert states(driver) == [fate]
