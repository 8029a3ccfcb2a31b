from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain import errors
from oncegate.domain.access.principals import key_owner
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.causes import TriggerType
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.idempotency import TriggerRequest
from oncegate.domain.runs.later import Later
from oncegate.usecases.access import tokens
from oncegate.usecases.runs import triggers
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

PARAMS = (Param("n", ParamType.INTEGER, default=1),)


@pytest.fixture(autouse=True)
def job(driver):
    return driver.job(params=PARAMS)


@pytest.fixture
def ci(driver):
    return driver.service()


def test_a_trigger_makes_one_execution_and_one_audit_event(driver, clock, job, ci):
    first, again = driver.trigger(ci, n=2), driver.trigger(ci, job.id, n=2.0)
    assert (first.replayed, again.replayed) == (False, True)
    [execution] = driver.executions()
    assert first.execution == execution
    assert again.execution.id == execution.id
    assert (execution.status, execution.trigger_type) == (Status.ACCEPTED, TriggerType.OPEN_API)
    assert (execution.params, execution.triggered_at) == ({"n": 2}, clock.now)
    facts = {"job": "report", "keyId": ci.key_id}
    assert driver.last_event() == ("execution.start", "service:ci", execution.id, None, facts)
    assert [event.job_id for event in driver.events() if event.target == execution.id] == [job.id]


def test_twenty_triggers_at_once_with_one_key_make_one_execution(driver, ci):
    results = at_once(*[partial(driver.trigger, ci)] * 20)
    [execution] = driver.executions()
    assert {result.execution.id for result in results} == {execution.id}
    assert sum(not result.replayed for result in results) == 1


@pytest.mark.parametrize("then", [{"n": 2}, {}, {"n": True}])
def test_a_key_is_for_the_parameters_as_they_were_sent(driver, ci, then):
    driver.trigger(ci, n=1)
    with refused(errors.KeyReused):
        driver.trigger(ci, **then)


def test_keys_are_kept_apart_by_caller_and_by_job(driver, ci):
    driver.job("backup")
    ada, bob, service = driver.admin("ada"), driver.admin("bob"), driver.service("ada")
    for _ in range(2):
        driver.trigger(ci)
        driver.trigger(ci, "backup")
        driver.trigger(service)
        for caller in (ada, bob, driver.local_caller):
            driver.run(key="order-0001", by=caller)
    assert len(driver.executions()) == 6


def test_commands_and_the_library_share_their_keys_whoever_runs_them(driver, gate):
    assert gate.trigger("report", key="order-0001").id == driver.run(key="order-0001").id
    assert key_owner(driver.local_caller) == "operator"  # stored receipts name it


def test_a_replay_gives_the_present_state_whatever_has_happened_since(driver, ci):
    first = driver.trigger(ci, n=1).execution
    driver.finish(*driver.claim(), Status.FAILED)
    successor = driver.admit(driver.rotate(ci.key_id).secret)
    for change in (partial(driver.switch, False), driver.job, partial(driver.apply, prune=True)):
        change()
        replay = driver.trigger(successor, n=1).execution
        assert (replay.id, replay.status) == (first.id, Status.FAILED)


def test_a_token_that_was_ended_or_narrowed_while_it_waited_gets_no_replay(driver, ci):
    driver.trigger(ci)
    driver.amend(ci.key_id, groups=["ops"])
    with refused(errors.JobAccessDenied):
        driver.trigger(ci)
    driver.amend(ci.key_id, scopes=["jobs:read"])
    with refused(errors.InsufficientScope, "The token lacks the scope 'jobs:trigger'."):
        driver.trigger(ci)
    driver.revoke(ci.key_id)
    with refused(errors.InvalidToken):
        driver.trigger(ci)


def test_refusals_come_in_order_and_use_up_no_key(driver, ci):
    driver.job("payroll", group="hr")
    foreign = driver.abroad.job()
    driver.switch(False)
    for job, key, refusal in [
        ("reprot", None, errors.JobNotFound),
        (foreign.id, None, errors.JobNotFound),
        ("payroll", None, errors.JobAccessDenied),
        ("report", None, errors.InvalidKey),
        ("report", "order-0001", errors.JobNotTriggerable),
    ]:
        with refused(refusal):
            driver.trigger(ci, job, key, n="wrong")
    driver.switch(True)
    with refused(errors.InvalidParams, "The parameter 'n' must be of type integer."):
        driver.trigger(ci, n="wrong")
    assert driver.executions() == []
    assert not driver.trigger(ci).replayed


def test_a_pruned_job_only_replays(driver, ci):
    first = driver.run(key="order-0001")
    driver.apply(prune=True)
    assert driver.run(key="order-0001").id == first.id
    for start in (driver.run, partial(driver.trigger, ci)):
        with refused(errors.JobNotFound):
            start()


@pytest.mark.parametrize(("own", "lasts"), [(None, 86400), (timedelta(minutes=1), 60)])
def test_a_key_lasts_for_its_time_to_live_from_acceptance(driver, clock, ci, own, lasts):
    driver.job(params=PARAMS, idempotency_ttl=own)
    first = driver.trigger(ci).execution
    driver.cancel(first)
    clock.advance(f"{lasts - 1}s")
    assert driver.trigger(ci).replayed
    clock.advance("1s")
    second = driver.trigger(ci, n=2)
    assert not second.replayed
    assert driver.trigger(ci, n=2).execution.id == second.execution.id != first.id


def test_a_key_lasts_at_least_until_its_execution_ends(driver, clock, ci):
    driver.trigger(ci)
    clock.advance("30d")
    assert driver.trigger(ci).replayed


def test_staff_need_no_key(driver):
    first, second = driver.run(), driver.run(by=driver.admin())
    assert (first.trigger_type, first.actor) == (TriggerType.MANUAL, "olive")
    assert driver.last_event() == (
        "execution.start",
        "admin:ada",
        second.id,
        None,
        {"job": "report"},
    )
    with refused(errors.Unauthenticated):
        driver.run(by=driver.former_admin())
    assert driver.executions() == [first, second]


def test_a_rerun_is_the_job_as_it_is_now_with_the_earlier_parameters(driver):
    earlier, job = driver.run(n=5), driver.job(params=PARAMS, retries=1)
    rerun = partial(driver.write, triggers.rerun, driver.local_caller, driver.policy, earlier.id)
    new = rerun("rerun-0001").execution
    assert (new.params, new.revision) == ({"n": 5}, job.revision)
    assert (rerun("rerun-0001").replayed, rerun(None).replayed) == (True, False)
    with refused(errors.ExecutionNotFound):
        driver.write(triggers.rerun, driver.abroad.local_caller, driver.policy, earlier.id, None)


def test_text_is_read_as_the_declared_type_only_where_that_is_asked_for(driver):
    run = partial(driver.write, triggers.trigger, driver.local_caller, driver.policy)
    for given in ("7", 7.0):
        assert run(
            TriggerRequest.of("report", {"n": given}, None, as_text=True)
        ).execution.params == {"n": 7}
    with refused(errors.InvalidParams, "The parameter 'n' must be of type integer."):
        run(TriggerRequest.of("report", {"n": "7"}, None))


@pytest.mark.parametrize("overlap", [Overlap.SKIP, Overlap.QUEUE])
def test_a_token_that_ends_during_the_wait_for_the_jobs_lock_starts_nothing(driver, ci, overlap):
    driver.job(overlap=overlap)

    def revoke(tx, _):
        tokens.revoke(tx, driver.local_caller, ci.key_id)

    order = TriggerRequest.of("report", {}, bytes(32))
    with refused(errors.InvalidToken):
        driver.write_overtaken("jobs.lock_only", revoke, triggers.trigger, ci, driver.policy, order)
    assert driver.executions() == []


def test_only_one_who_could_start_a_job_is_told_of_it(driver, job, ci):
    assert driver.read(triggers.startable_job, ci, "report") == job
    driver.amend(ci.key_id, groups=["ops"])
    with refused(errors.JobAccessDenied):
        driver.read(triggers.startable_job, ci, "report")
    driver.amend(ci.key_id, scopes=["jobs:read"])
    with refused(errors.InsufficientScope, "The token lacks the scope 'jobs:trigger'."):
        driver.read(triggers.startable_job, ci, "report")


def test_the_key_of_a_later_start_lasts_from_the_time_to_run(driver, clock, ci):
    request = TriggerRequest.of("report", {}, bytes(32), later=Later(timedelta(days=2)))
    first = driver.start(triggers.trigger, ci, request).execution
    assert driver.cancel(first).run_at == clock.now + timedelta(days=2)
    clock.advance("71h")
    assert driver.start(triggers.trigger, ci, request).replayed


def test_a_start_in_a_hosts_transaction_takes_no_lock(driver):
    driver.job(overlap=Overlap.QUEUE)
    request = TriggerRequest.of("report", {}, None)
    assert (
        driver.locks_of(triggers.trigger_deferred, driver.local_caller, driver.policy, request)
        == []
    )


def test_a_parameter_that_does_not_match_its_pattern_starts_nothing(driver, ci):
    driver.job(params=(Param("tag", ParamType.STRING, pattern="v[0-9]+"),))
    with pytest.raises(errors.InvalidParams, match="'tag'"):
        driver.trigger(ci, tag="latest")
    assert not driver.trigger(ci, tag="v2").replayed
