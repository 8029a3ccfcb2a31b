"""The use cases at READ COMMITTED, with two transactions made to overlap at a chosen point."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from oncegate import usecases
from oncegate.domain.errors import Conflict, InvalidToken, KeyReused
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.access import authentication, tokens
from oncegate.usecases.jobs import schedules
from oncegate.usecases.runs import executions, triggers
from oncegate.usecases.workers import attempts, device_claims, devices
from tests.support.stage import HERE, Stage, definition
from tests.support.waiting import eventually


@pytest.fixture
def database(postgres):
    return postgres.wiped()


@pytest.fixture
def stage(runtime):
    return Stage(runtime)


@pytest.fixture
def overlap(stage, postgres):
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
            one = threads.submit(stage.write, paused)
            eventually(lambda: ran.is_set() or one.done())
            two = threads.submit(stage.write, second)
            eventually(
                lambda: two.done() or postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted")
            )
            go.set()
        return one, two

    return overlap


def run(stage, key=None, **params):
    order = TriggerRequest.of("report", params, key and key_digest(key))
    return lambda tx: triggers.trigger(tx, stage.local_caller, stage.policy, order)


def finish(stage, execution):
    news = [attempts.AttemptUpdate(execution, NewOutput.of(b""), Outcome(Status.SUCCESS))]
    return lambda tx: attempts.check_in(tx, Claimant("worker-1"), stage.policy, news, 0)


def apply(stage, *definitions, source="jobs.toml", prune=False):
    calendar = stage.runtime.calendar
    return lambda tx: usecases.definitions.apply(
        tx, stage.local_caller, calendar, source, definitions, prune
    )


def fire(stage):
    return lambda tx: schedules.fire_due(tx, stage.runtime.calendar)


def states(stage):
    return ["queued" if each.queued else each.status for each in stage.executions()]


@pytest.mark.parametrize("policy", Overlap)
def test_one_key_twice_is_one_execution(stage, overlap, policy):
    stage.job(overlap=policy)
    one, two = overlap(run(stage, "order-0001"), run(stage, "order-0001"))
    assert two.result().replayed
    assert two.result().execution.id == one.result().execution.id
    assert states(stage) == [Status.ACCEPTED]


def test_the_loser_of_a_key_is_compared_with_the_winner(stage, overlap):
    stage.job()
    other = TriggerRequest("report", {}, b"other parameters", key_digest("order-0001"))
    _, two = overlap(
        run(stage, "order-0001"),
        lambda tx: triggers.trigger(tx, stage.local_caller, stage.policy, other),
    )
    assert isinstance(two.exception(), KeyReused)


def test_an_expired_key_is_taken_again_once(stage, overlap, clock):
    stage.job()
    stage.finish(stage.running(key="order-0001"))
    clock.advance("25h")
    one, two = overlap(run(stage, "order-0001"), run(stage, "order-0001"))
    assert two.result().execution.id == one.result().execution.id
    assert states(stage) == [Status.SUCCESS, Status.ACCEPTED]


@pytest.mark.parametrize(
    ("policy", "fate"), [(Overlap.SKIP, Status.SKIPPED), (Overlap.QUEUE, "queued")]
)
def test_two_triggers_do_not_both_find_the_job_idle(stage, overlap, policy, fate):
    stage.job(overlap=policy)
    overlap(run(stage), run(stage))
    assert states(stage) == [Status.ACCEPTED, fate]


@pytest.mark.parametrize("order", [1, -1], ids=["trigger first", "end first"])
def test_no_one_queues_behind_an_execution_that_has_just_ended(stage, overlap, order):
    stage.job(overlap=Overlap.QUEUE)
    overlap(*[run(stage), finish(stage, stage.running())][::order])
    assert states(stage) == [Status.SUCCESS, Status.ACCEPTED]


def test_cancelling_the_next_in_line_does_not_deadlock_with_its_release(stage, overlap):
    job = stage.job(overlap=Overlap.QUEUE)
    running, following, _ = stage.running(), stage.run(), stage.run()
    runs = []

    def cancel(tx):
        runs.append(tx)
        return executions.cancel(tx, stage.local_caller, following.id)

    one, two = overlap(lambda tx: tx.jobs.lock_only(job.id), cancel, then=finish(stage, running))
    assert (one.exception(), two.exception(), len(runs)) == (None, None, 1)
    assert states(stage) == [Status.SUCCESS, Status.CANCELLED, Status.ACCEPTED]


def test_workers_pass_over_what_another_is_claiming(stage, overlap):
    stage.job()
    ids = [stage.run().id for _ in range(3)]

    def claim(holder):
        return lambda tx: attempts.check_in(tx, Claimant(holder), stage.policy, [], 2).claimed

    claimed = overlap(claim("a"), claim("b"))
    assert [[each.execution.id for each in one.result()] for one in claimed] == [ids[:2], ids[2:]]


def test_two_messages_for_one_execution_claim_it_once(stage, overlap):
    stage.job()
    named = stage.run().id

    def claim(tx):
        return len(attempts.claim(tx, Claimant("worker-1"), stage.policy, named).claimed)

    assert [each.result() for each in overlap(claim, claim)] == [1, 0]


def test_a_lease_that_runs_out_during_the_wait_for_its_row_is_lost(stage, overlap, clock):
    stage.job()
    running = stage.running()
    _, two = overlap(
        lambda tx: tx.executions.lock(running.id),
        finish(stage, running),
        then=lambda tx: clock.advance("31s"),
    )
    assert two.result().stored == {}


def test_two_schedulers_fire_a_slot_once(stage, overlap, clock):
    stage.job(schedule="* * * * *")
    clock.advance("1m")
    assert [each.result() for each in overlap(fire(stage), fire(stage))] == [1, 0]
    assert len(stage.executions()) == 1


@pytest.mark.parametrize("order", [1, -1], ids=["scheduler first", "apply first"])
def test_apply_does_not_set_the_schedule_back(stage, overlap, clock, order):
    stage.job(schedule="* * * * *")
    clock.advance("1m")
    edited = definition(schedule="* * * * *", description="edited")
    overlap(*[fire(stage), apply(stage, edited)][::order])
    stage.write(fire(stage))
    job = stage.stored_job()
    assert (job.rules.description, job.next_fire_at) == ("edited", clock.now + timedelta(minutes=1))
    assert len(stage.executions()) == 1


@contextmanager
def between_plan_and_write(monkeypatch, interlude):
    real, pending = usecases.definitions.plan, [interlude]

    def plan(*arguments):
        changes = real(*arguments)
        if pending:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(pending.pop()).result()
        return changes

    with monkeypatch.context() as patch:
        patch.setattr(usecases.definitions, "plan", plan)
        yield


def test_a_job_that_another_source_makes_meanwhile_is_not_overwritten(stage, monkeypatch):
    with (
        between_plan_and_write(monkeypatch, lambda: stage.apply(definition(), source="b.toml")),
        pytest.raises(Conflict, match=r"defined by b\.toml"),
    ):
        stage.apply(definition(), source="a.toml")
    assert stage.stored_job().source == "b.toml"


def test_nodes_that_start_together_store_a_job_once(stage, overlap):
    _, two = overlap(apply(stage, definition()), apply(stage, definition()))
    assert [change.action for change in two.result()] == ["unchanged"]
    assert [event.action for event in stage.events()] == ["job.create"]


def test_pruning_spares_a_job_that_has_just_moved_to_another_source(stage, overlap):
    stage.job()

    def move(tx):
        apply(stage, prune=True)(tx)
        apply(stage, definition(), source="new.toml")(tx)

    overlap(move, apply(stage, prune=True))
    job = stage.stored_job()
    assert (job.source, job.pruned) == ("new.toml", False)


def rotate(stage, key_id):
    keyring, hour = stage.runtime.keyring, timedelta(hours=1)
    return lambda tx: tokens.rotate(tx, stage.local_caller, keyring, key_id, hour, None)


def test_of_two_rotations_one_is_refused(stage, overlap):
    key_id = stage.token().token.key_id
    one, two = overlap(rotate(stage, key_id), rotate(stage, key_id))
    assert stage.admit(one.result().secret)
    assert isinstance(two.exception(), Conflict)


def test_a_token_that_is_being_revoked_does_not_rotate(stage, overlap):
    key_id = stage.token().token.key_id
    _, two = overlap(
        lambda tx: tokens.revoke(tx, stage.local_caller, key_id), rotate(stage, key_id)
    )
    assert isinstance(two.exception(), Conflict)


def test_revoking_an_account_catches_a_successor_in_the_making(stage, overlap):
    old = stage.token("ci")
    one, _ = overlap(
        rotate(stage, old.token.key_id),
        lambda tx: tokens.revoke_account(tx, stage.local_caller, "ci"),
    )
    for issued in (old, one.result()):
        with pytest.raises(InvalidToken):
            stage.admit(issued.secret)


def test_a_trigger_that_waits_for_its_job_heeds_a_revocation(stage, overlap):
    job, caller = stage.job(overlap=Overlap.QUEUE), stage.service()
    order = TriggerRequest.of("report", {}, key_digest("order-0001"))
    _, two = overlap(
        lambda tx: tx.jobs.lock_only(job.id),
        lambda tx: triggers.trigger(tx, caller, stage.policy, order),
        then=lambda tx: tokens.revoke(tx, stage.local_caller, caller.key_id),
    )
    assert isinstance(two.exception(), InvalidToken)
    assert states(stage) == []


@pytest.mark.parametrize(
    ("order", "fate"), [(1, Status.LOST), (-1, Status.ACCEPTED)], ids=["claim", "revocation"]
)
def test_a_revoked_device_is_left_holding_nothing(stage, overlap, order, fate):
    stage.job(target=OnDevice())
    stage.run()
    device, secret = stage.device()
    caller, _ = stage.read(authentication.admit_device, secret, device.id, HERE)
    steps = [
        lambda tx: device_claims.claim(tx, caller, stage.policy, key_digest("claim-0001")),
        lambda tx: devices.revoke(tx, stage.local_caller, device.id),
    ]
    overlap(*steps[::order])
    assert states(stage) == [fate]
