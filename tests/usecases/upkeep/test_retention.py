import uuid
from datetime import timedelta

import pytest

from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.access.grants import Role
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.upkeep import retention

pytestmark = pytest.mark.both_databases


@pytest.fixture
def gate_settings():
    return {"retention": "1d", "record_retention": "10d"}


@pytest.fixture
def purge(runtime):
    return lambda: retention.purge(runtime.store, runtime.blobs, runtime.policy)


def attach_evidence(driver, execution):
    whose = "default", execution.id, driver.device()[0].id
    evidence = Evidence(str(uuid.uuid4()), *whose, "0" * 64, 1, "a.png", driver.runtime.now())
    driver.write(lambda tx: tx.evidence.add(evidence))
    return evidence


def test_an_execution_goes_with_its_output_once_it_is_old(driver, clock, purge):
    driver.job()
    ended = driver.finish(driver.running(), printed=b"hello")
    clock.advance("1d")
    assert purge() == 0
    clock.advance("1s")
    assert (purge(), driver.executions()) == (1, [])
    assert driver.read(lambda tx: tx.output.since(ended.id, 0)) == []


def test_what_is_unfinished_or_still_answers_for_something_is_spared(driver, clock, purge):
    driver.job(idempotency_ttl=timedelta(days=3))
    driver.job("told", notify=[Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")])
    keyed, _, _ = (
        driver.cancel(driver.run(key="order-0001")),
        driver.cancel(driver.run("told")),
        driver.run(),
    )
    clock.advance("2d")
    assert purge() == 0
    clock.advance("1d")
    assert purge() == 1
    assert keyed not in driver.executions()


def test_evidence_and_the_audit_log_are_kept_as_records(driver, clock, purge):
    driver.job()
    ended = driver.cancel(driver.run())
    evidence, events = attach_evidence(driver, ended), driver.events()
    clock.advance("10d")
    assert (purge(), driver.detail(ended).evidence) == (0, [evidence])
    clock.advance("1s")
    assert (purge(), driver.executions(), driver.events()) == (1 + len(events), [], [])


@pytest.mark.parametrize("gate_settings", [{"retention": "10d", "record_retention": "1d"}])
def test_evidence_never_shortens_the_life_of_an_execution(driver, clock, purge):
    driver.job()
    ended = driver.cancel(driver.run())
    attach_evidence(driver, ended)
    clock.advance("2d")
    purge()
    assert driver.executions() == [ended]


def test_evidence_that_arrives_after_the_search_saves_its_execution(
    driver, runtime, clock, purge, monkeypatch
):
    driver.job()
    ended = driver.cancel(driver.run())
    clock.advance("2d")

    def read_and_then_attach(*args):
        monkeypatch.undo()
        found = driver.read(*args)
        attach_evidence(driver, ended)
        return found

    monkeypatch.setattr(runtime.store, "read", read_and_then_attach)
    assert (purge(), len(driver.detail(ended).evidence)) == (0, 1)


def test_expired_logins_go_but_credentials_never_do(driver, gate, clock, purge):
    driver.token()
    driver.session(driver.user())
    driver.access_token(driver.device(DeviceKind.PAIRED)[0], driver.user("bo", Role.BUYER))
    assert purge() == 0
    clock.advance("9h")
    assert purge() == 2
    clock.advance("1000d")
    purge()
    assert [len(part.list()) for part in (gate.tokens, gate.users, gate.devices)] == [1, 2, 1]


def test_a_backlog_goes_in_batches(driver, clock, purge, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    driver.job()
    for _ in range(3):
        driver.cancel(driver.run())
    clock.advance("2d")
    assert [purge(), purge(), purge()] == [2, 1, 0]


def test_a_job_may_keep_its_executions_for_longer_or_shorter(driver, clock, purge):
    for name, kept in ("brief", timedelta(hours=1)), ("usual", None), ("long", timedelta(days=20)):
        driver.job(name, retention=kept)
        driver.cancel(driver.run(name))
    attach_evidence(driver, driver.executions()[-1])
    left = []
    for step in ("1h", "1s", "1d", "15d", "4d"):
        clock.advance(step)
        purge()
        left.append([each.job_name for each in driver.executions()])
    assert left == [["brief", "usual", "long"], ["usual", "long"], ["long"], ["long"], []]


def test_a_key_replays_for_its_whole_life_however_short_the_retention(driver, clock, purge):
    driver.job(retention=timedelta(minutes=1))
    first = driver.cancel(driver.run(key="order-0001"))
    clock.advance("23h59m59s")
    assert (purge(), driver.run(key="order-0001").id) == (0, first.id)
    clock.advance("1s")
    assert (purge(), driver.executions()) == (1, [])


def test_a_change_of_the_job_or_the_setting_holds_for_what_has_ended(driver, runtime, clock, purge):
    driver.job()
    _, with_evidence = (driver.cancel(driver.run()) for _ in range(2))
    attach_evidence(driver, with_evidence)
    clock.advance("2d")
    driver.job(retention=timedelta(days=5))
    assert purge() == 0
    driver.job(retention=timedelta(hours=1))
    assert (purge(), driver.executions()) == (1, [with_evidence])
    shorter = replace(runtime.policy, record_retention=timedelta(days=1))
    retention.purge(runtime.store, runtime.blobs, shorter)
    assert driver.executions() == []


def test_an_execution_goes_once_its_delivery_has_settled(driver, runtime, clock, purge):
    driver.job(notify=[Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")])
    driver.cancel(driver.run())
    clock.advance("2d")
    assert purge() == 0
    with runtime.store.exclusive() as connection:
        connection.exec_driver_sql("UPDATE deliveries SET due_at = NULL")
    clock.advance("1h")
    purge()
    assert driver.executions() == []


def test_kept_executions_hide_no_expired_one(driver, clock, purge, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    driver.job(idempotency_ttl=timedelta(days=9))
    for key in ("order-0001", "order-0002", "order-0003", "order-0004", None):
        driver.cancel(driver.run(key=key))
        clock.advance("1s")
    clock.advance("2d")
    assert (purge(), len(driver.executions())) == (1, 4)
