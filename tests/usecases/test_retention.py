import uuid
from datetime import timedelta

import pytest

from oncegate.domain.devices import DeviceKind
from oncegate.domain.evidence import Evidence
from oncegate.domain.receivers import Webhook
from oncegate.domain.secret import Secret
from oncegate.domain.users import Role
from oncegate.usecases import retention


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
