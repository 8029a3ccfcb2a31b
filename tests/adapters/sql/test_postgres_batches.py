"""Requests that arrive together share their statements, and each still gets its own answer."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from oncegate.adapters.sql.postgres.session import Session
from oncegate.domain.access.principals import HookPrincipal
from oncegate.domain.errors import Invalid, InvalidToken, JobAccessDenied, KeyReused, Unavailable
from oncegate.domain.hooks.providers.base import Post
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.ports.store import batchable
from oncegate.usecases.access import authentication
from oncegate.usecases.hooks import hook_deliveries, hook_proofs
from oncegate.usecases.runs import triggers
from oncegate.usecases.workers import device_claims
from tests.support.driver import HERE, Driver, definition


@pytest.fixture
def database(postgres):
    return postgres.wiped()


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


@pytest.fixture
def sent(monkeypatch):
    """The statements that reach the server."""
    statements, execute = [], psycopg.Cursor.execute

    def record(cursor, sql, *args, **options):
        statements.append(sql)
        return execute(cursor, sql, *args, **options)

    monkeypatch.setattr(psycopg.Cursor, "execute", record)
    return statements


def together(ask, *calls):
    async def main():
        return await asyncio.gather(*(ask(*call) for call in calls), return_exceptions=True)

    return asyncio.run(main())


def trigger(driver, caller, key, job="report", **params):
    request = TriggerRequest.of(job, params, key_digest(f"order-{key:04}"))
    return triggers.trigger, caller, driver.policy, request


@batchable
def add(tx, *names):
    for name in names:
        tx.peppers.add(name)


def added(driver):
    return sorted(driver.read(lambda tx: tx.peppers.known())[1:])


def test_many_tokens_are_read_in_one_query_and_a_revoked_one_is_refused(driver, sent):
    issued, store = [driver.token(f"ci{n}") for n in range(20)], driver.runtime.store
    calls = [(authentication.admit_service, driver.runtime.keyring, t.secret, HERE) for t in issued]
    together(store.peek, *calls)
    driver.revoke(issued[7].token.key_id)
    sent.clear()
    found = together(store.peek, *calls)
    assert len([sql for sql in sent if "tokens" in sql]) == 1
    assert isinstance(found.pop(7), InvalidToken)
    assert [caller.account for caller, _ in found] == [f"ci{n}" for n in range(20) if n != 7]


def test_triggers_share_their_statements_and_are_stored_as_lone_ones_are(driver, sent):
    job, caller = driver.job(params=(Param("note"),)), driver.service()
    heard, note = threading.Event(), "é '\"\\ %s 🙂"
    alone = driver.write(*trigger(driver, caller, 99, note=note)).execution
    sent.clear()
    driver.runtime.store._changes.subscribers.notify = lambda codes: heard.set()
    calls = (trigger(driver, caller, n, note=note) for n in range(30))
    done = together(driver.runtime.store.write_async, *calls)
    assert len([sql for sql in sent if sql.startswith("INSERT")]) == 2
    assert len(sent) < 15
    assert heard.wait(30)
    for n, each in enumerate(done):
        assert (
            driver.read(lambda tx, key=each.execution.id: tx.executions.get(key)) == each.execution
        )
        assert (
            driver.write(*trigger(driver, caller, n, note=note)).execution.id == each.execution.id
        )
    assert {(each.job_id, each.params["note"]) for each in driver.executions()} == {
        (job.id, alone.params["note"])
    }


def test_deliveries_share_their_statements_and_a_repeat_among_them_starts_nothing(
    gate, apply, runtime, sent, monkeypatch
):
    monkeypatch.setattr(hook_deliveries, "LOG_LENGTH", 5)
    apply('[jobs.any]\ncommand = "true"\non = { hook = "shop" }')
    hook = gate.hooks.create("shop", provider="github")
    keys = runtime.store.read(hook_proofs.find_keys, hook.id)
    sender = HookPrincipal("default", hook.id, "shop", "github", keys.hook.generation, HERE)
    receive = partial(
        hook_deliveries.receive, runtime.store, runtime.patterns, None, sender, runtime.policy
    )
    sent.clear()
    done = together(receive, *([Post((), b'{"n": %d}' % n)] for n in [*range(20), 3]))
    assert [each.delivery.outcome for each in done] == ["started"] * 20 + ["repeat"]
    assert len([sql for sql in sent if sql.startswith("INSERT")]) == 4 + 1
    assert (len(gate.executions.list(limit=50)), len(gate.hooks.deliveries("shop"))) == (20, 5)


def test_one_key_many_times_in_a_batch_is_one_execution(driver, sent):
    driver.job(params=(Param("note"),))
    caller = driver.service()
    calls = [
        trigger(driver, caller, key, note=note)
        for key, note in zip((1, 1, 1, 2), "aaba", strict=True)
    ]
    sent.clear()
    first, repeat, changed, other = together(driver.runtime.store.write_async, *calls)
    assert len([sql for sql in sent if sql.startswith("BEGIN")]) == 1
    assert (first.replayed, repeat.replayed, other.replayed) == (False, True, False)
    assert repeat.execution.id == first.execution.id
    assert isinstance(changed, KeyReused)
    assert len(driver.executions()) == 2


def test_triggers_that_need_a_lock_still_take_turns_and_refusals_stand_alone(driver):
    driver.job(overlap=Overlap.SKIP)
    caller, stranger, revoked = (
        driver.service(),
        driver.service("x", groups=["x"]),
        driver.service("y"),
    )
    driver.revoke(revoked.key_id)
    callers = enumerate([stranger, revoked, caller, caller, caller])
    done = together(driver.runtime.store.write_async, *(trigger(driver, c, n) for n, c in callers))
    assert [type(each) for each in done[:2]] == [JobAccessDenied, InvalidToken]
    statuses = sorted(each.execution.status for each in done[2:])
    assert statuses == [Status.ACCEPTED, Status.SKIPPED, Status.SKIPPED]


def test_a_bad_body_fails_alone_and_leaves_nothing(driver):
    @batchable
    def raises(tx):
        add(tx, "undone")
        raise ValueError

    driver.write(add, "taken")
    calls = (add, "a"), (add, "half", "taken"), (add, "half", "\0"), (raises,), (add, "b")
    done = together(driver.runtime.store.write_async, *calls)
    assert [each and type(each) for each in done] == [None, Unavailable, Invalid, ValueError, None]
    assert added(driver) == ["a", "b", "taken"]


def test_a_body_reads_what_it_has_inserted(driver):
    @batchable
    def body(tx, token):
        assert tx.tokens.get(token.key_id) is None
        tx.tokens.add(token)
        return tx.tokens.get(token.key_id)

    token = driver.token().token
    driver.write(lambda tx: tx.db.cursor.execute("DELETE FROM tokens") and None)
    assert together(driver.runtime.store.write_async, (body, token)) == [token]


def test_a_key_that_another_node_is_storing_holds_up_no_other_trigger(driver):
    driver.job()
    caller, stored, go = driver.service(), threading.Event(), threading.Event()

    def slow(tx):
        body, *args = trigger(driver, caller, 1)
        triggered = body(tx, *args)
        stored.set()
        assert go.wait(30)
        return triggered

    async def main():
        write = driver.runtime.store.write_async
        same, other = write(*trigger(driver, caller, 1)), write(*trigger(driver, caller, 2))
        try:
            assert not (await other).replayed
        finally:
            go.set()
        return await same

    with ThreadPoolExecutor(1) as threads:
        winner = threads.submit(driver.write, slow)
        assert stored.wait(30)
        assert asyncio.run(main()).execution.id == winner.result().execution.id


def test_a_batch_whose_commit_has_no_answer_is_never_tried_again(driver, monkeypatch):
    commit = Session.commit

    def unanswered(session):
        commit(session)
        raise psycopg.OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(Session, "commit", unanswered)
        runs = []
        body = batchable(lambda tx, name: (runs.append(name), add(tx, name)))
        done = together(driver.runtime.store.write_async, (body, "a"), (body, "b"))
    assert [type(each) for each in done] == [Unavailable] * 2
    assert runs == added(driver) == ["a", "b"]


def test_an_idle_fleet_looks_for_work_in_a_few_queries(driver, sent):
    driver.job(target=OnDevice())
    issued = [each.device() for each in (driver, driver.abroad) for _ in range(10)]
    fleet = [
        driver.read(authentication.admit_device, key, each.id, HERE)[0] for each, key in issued
    ]
    driver.run()
    sent.clear()
    calls = ((device_claims.worth_claiming, device, b"key", True) for device in fleet)
    assert together(driver.runtime.store.peek, *calls) == [True] * 10 + [False] * 10
    assert len(sent) < 10


def test_a_trigger_that_guessed_wrong_sees_the_pause_and_the_used_key(driver, gate):
    driver.apply(definition("report"), definition("held"))
    caller, store = driver.service(), driver.runtime.store
    earlier = driver.write(*trigger(driver, caller, 1)).execution
    gate.pause(reason="Stocktaking", jobs="held")
    calls = [trigger(driver, caller, *each) for each in ((1,), (2,), (3, "held"))]
    repeat, fresh, held = together(store.write_async, *calls)
    assert (repeat.replayed, repeat.execution.id, fresh.replayed) == (True, earlier.id, False)
    stored = {each.id: each.waiting_for for each in driver.executions()}
    assert stored == {
        earlier.id: "worker",
        fresh.execution.id: "worker",
        held.execution.id: "pause",
    }
    assert held.execution.waiting_for == "pause"
