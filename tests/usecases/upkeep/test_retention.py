import uuid
from dataclasses import replace
from datetime import timedelta

import pytest

from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.access.roles import Role
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.secret import Secret
from oncegate.usecases.upkeep import retention

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate_settings():
    return {"retention": "1d", "record_retention": "10d"}


@pytest.fixture
def purge(runtime):
    return lambda: retention.purge(runtime.store, runtime.blobs, runtime.policy)


def attach_evidence(stage, execution):
    whose = "default", execution.id, stage.device()[0].id
    evidence = Evidence(str(uuid.uuid4()), *whose, "0" * 64, 1, "a.png", stage.runtime.now())
    stage.write(lambda tx: tx.evidence.add(evidence))
    return evidence


def test_an_execution_goes_with_its_output_once_it_is_old(stage, clock, purge):
    stage.job()
    ended = stage.finish(stage.running(), printed=b"hello")
    clock.advance("1d")
    assert purge() == 0
    clock.advance("1s")
    assert (purge(), stage.executions()) == (1, [])
    assert stage.read(lambda tx: tx.output.since(ended.id, 0)) == []


def test_what_is_unfinished_or_still_answers_for_something_is_spared(stage, clock, purge):
    stage.job(idempotency_ttl=timedelta(days=3))
    stage.job("told", notify=[Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")])
    keyed, _, _ = (
        stage.cancel(stage.run(key="order-0001")),
        stage.cancel(stage.run("told")),
        stage.run(),
    )
    clock.advance("2d")
    assert purge() == 0
    clock.advance("1d")
    assert purge() == 1
    assert keyed not in stage.executions()


def test_evidence_and_the_audit_log_are_kept_as_records(stage, clock, purge):
    stage.job()
    ended = stage.cancel(stage.run())
    evidence, events = attach_evidence(stage, ended), stage.events()
    clock.advance("10d")
    assert (purge(), stage.detail(ended).evidence) == (0, [evidence])
    clock.advance("1s")
    assert (purge(), stage.executions(), stage.events()) == (1 + len(events), [], [])


@pytest.mark.parametrize("gate_settings", [{"retention": "10d", "record_retention": "1d"}])
def test_evidence_never_shortens_the_life_of_an_execution(stage, clock, purge):
    stage.job()
    ended = stage.cancel(stage.run())
    attach_evidence(stage, ended)
    clock.advance("2d")
    purge()
    assert stage.executions() == [ended]


def test_evidence_that_arrives_after_the_search_saves_its_execution(
    stage, runtime, clock, purge, monkeypatch
):
    stage.job()
    ended = stage.cancel(stage.run())
    clock.advance("2d")

    def read_and_then_attach(*args):
        monkeypatch.undo()
        found = stage.read(*args)
        attach_evidence(stage, ended)
        return found

    monkeypatch.setattr(runtime.store, "read", read_and_then_attach)
    assert (purge(), len(stage.detail(ended).evidence)) == (0, 1)


def test_expired_logins_go_but_credentials_never_do(stage, gate, clock, purge):
    stage.token()
    stage.session(stage.user())
    stage.access_token(stage.device(DeviceKind.PAIRED)[0], stage.user("bo", Role.BUYER))
    assert purge() == 0
    clock.advance("9h")
    assert purge() == 2
    clock.advance("1000d")
    purge()
    assert [len(part.list()) for part in (gate.tokens, gate.users, gate.devices)] == [1, 2, 1]


def test_a_backlog_goes_in_batches(stage, clock, purge, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    stage.job()
    for _ in range(3):
        stage.cancel(stage.run())
    clock.advance("2d")
    assert [purge(), purge(), purge()] == [2, 1, 0]


def test_a_job_may_keep_its_executions_for_longer_or_shorter(stage, clock, purge):
    for name, kept in ("brief", timedelta(hours=1)), ("usual", None), ("long", timedelta(days=20)):
        stage.job(name, retention=kept)
        stage.cancel(stage.run(name))
    attach_evidence(stage, stage.executions()[-1])
    left = []
    for step in ("1h", "1s", "1d", "15d", "4d"):
        clock.advance(step)
        purge()
        left.append([each.job_name for each in stage.executions()])
    assert left == [["brief", "usual", "long"], ["usual", "long"], ["long"], ["long"], []]


def test_a_key_replays_for_its_whole_life_however_short_the_retention(stage, clock, purge):
    stage.job(retention=timedelta(minutes=1))
    first = stage.cancel(stage.run(key="order-0001"))
    clock.advance("23h59m59s")
    assert (purge(), stage.run(key="order-0001").id) == (0, first.id)
    clock.advance("1s")
    assert (purge(), stage.executions()) == (1, [])


def test_a_change_of_the_job_or_the_setting_holds_for_what_has_ended(stage, runtime, clock, purge):
    stage.job()
    _, with_evidence = (stage.cancel(stage.run()) for _ in range(2))
    attach_evidence(stage, with_evidence)
    clock.advance("2d")
    stage.job(retention=timedelta(days=5))
    assert purge() == 0
    stage.job(retention=timedelta(hours=1))
    assert (purge(), stage.executions()) == (1, [with_evidence])
    shorter = replace(runtime.policy, record_retention=timedelta(days=1))
    retention.purge(runtime.store, runtime.blobs, shorter)
    assert stage.executions() == []


def test_an_execution_goes_once_its_delivery_has_settled(stage, runtime, clock, purge):
    stage.job(notify=[Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")])
    stage.cancel(stage.run())
    clock.advance("2d")
    assert purge() == 0
    with runtime.store.exclusive() as connection:
        connection.exec_driver_sql("UPDATE deliveries SET due_at = NULL")
    clock.advance("1h")
    purge()
    assert stage.executions() == []


def test_kept_executions_hide_no_expired_one(stage, clock, purge, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    stage.job(idempotency_ttl=timedelta(days=9))
    for key in ("order-0001", "order-0002", "order-0003", "order-0004", None):
        stage.cancel(stage.run(key=key))
        clock.advance("1s")
    clock.advance("2d")
    assert (purge(), len(stage.executions())) == (1, 4)
