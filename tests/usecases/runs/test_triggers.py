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
def job(stage):
    return stage.job(params=PARAMS)


@pytest.fixture
def ci(stage):
    return stage.service()


def test_a_trigger_makes_one_execution_and_one_audit_event(stage, clock, job, ci):
    first, again = stage.trigger(ci, n=2), stage.trigger(ci, job.id, n=2.0)
    assert (first.replayed, again.replayed) == (False, True)
    [execution] = stage.executions()
    assert first.execution == execution
    assert again.execution.id == execution.id
    assert (execution.status, execution.trigger_type) == (Status.ACCEPTED, TriggerType.OPEN_API)
    assert (execution.params, execution.triggered_at) == ({"n": 2}, clock.now)
    facts = {"job": "report", "keyId": ci.key_id}
    assert stage.last_event() == ("execution.start", "service:ci", execution.id, None, facts)
    assert [event.job_id for event in stage.events() if event.target == execution.id] == [job.id]


def test_twenty_triggers_at_once_with_one_key_make_one_execution(stage, ci):
    results = at_once(*[partial(stage.trigger, ci)] * 20)
    [execution] = stage.executions()
    assert {result.execution.id for result in results} == {execution.id}
    assert sum(not result.replayed for result in results) == 1


@pytest.mark.parametrize("then", [{"n": 2}, {}, {"n": True}])
def test_a_key_is_for_the_parameters_as_they_were_sent(stage, ci, then):
    stage.trigger(ci, n=1)
    with refused(errors.KeyReused):
        stage.trigger(ci, **then)


def test_keys_are_kept_apart_by_caller_and_by_job(stage, ci):
    stage.job("backup")
    ada, bob, service = stage.admin("ada"), stage.admin("bob"), stage.service("ada")
    for _ in range(2):
        stage.trigger(ci)
        stage.trigger(ci, "backup")
        stage.trigger(service)
        for caller in (ada, bob, stage.local_caller):
            stage.run(key="order-0001", by=caller)
    assert len(stage.executions()) == 6


def test_commands_and_the_library_share_their_keys_whoever_runs_them(stage, gate):
    assert gate.trigger("report", key="order-0001").id == stage.run(key="order-0001").id
    assert key_owner(stage.local_caller) == "operator"  # stored receipts name it


def test_a_replay_gives_the_present_state_whatever_has_happened_since(stage, ci):
    first = stage.trigger(ci, n=1).execution
    stage.finish(*stage.claim(), Status.FAILED)
    successor = stage.admit(stage.rotate(ci.key_id).secret)
    for change in (partial(stage.switch, False), stage.job, partial(stage.apply, prune=True)):
        change()
        replay = stage.trigger(successor, n=1).execution
        assert (replay.id, replay.status) == (first.id, Status.FAILED)


def test_a_token_that_was_ended_or_narrowed_while_it_waited_gets_no_replay(stage, ci):
    stage.trigger(ci)
    stage.amend(ci.key_id, groups=["ops"])
    with refused(errors.JobAccessDenied):
        stage.trigger(ci)
    stage.amend(ci.key_id, scopes=["jobs:read"])
    with refused(errors.InsufficientScope, "The token lacks the scope 'jobs:trigger'."):
        stage.trigger(ci)
    stage.revoke(ci.key_id)
    with refused(errors.InvalidToken):
        stage.trigger(ci)


def test_refusals_come_in_order_and_use_up_no_key(stage, ci):
    stage.job("payroll", group="hr")
    foreign = stage.abroad.job()
    stage.switch(False)
    for job, key, refusal in [
        ("reprot", None, errors.JobNotFound),
        (foreign.id, None, errors.JobNotFound),
        ("payroll", None, errors.JobAccessDenied),
        ("report", None, errors.InvalidKey),
        ("report", "order-0001", errors.JobNotTriggerable),
    ]:
        with refused(refusal):
            stage.trigger(ci, job, key, n="wrong")
    stage.switch(True)
    with refused(errors.InvalidParams, "The parameter 'n' must be of type integer."):
        stage.trigger(ci, n="wrong")
    assert stage.executions() == []
    assert not stage.trigger(ci).replayed


def test_a_pruned_job_only_replays(stage, ci):
    first = stage.run(key="order-0001")
    stage.apply(prune=True)
    assert stage.run(key="order-0001").id == first.id
    for start in (stage.run, partial(stage.trigger, ci)):
        with refused(errors.JobNotFound):
            start()


@pytest.mark.parametrize(("own", "lasts"), [(None, 86400), (timedelta(minutes=1), 60)])
def test_a_key_lasts_for_its_time_to_live_from_acceptance(stage, clock, ci, own, lasts):
    stage.job(params=PARAMS, idempotency_ttl=own)
    first = stage.trigger(ci).execution
    stage.cancel(first)
    clock.advance(f"{lasts - 1}s")
    assert stage.trigger(ci).replayed
    clock.advance("1s")
    second = stage.trigger(ci, n=2)
    assert not second.replayed
    assert stage.trigger(ci, n=2).execution.id == second.execution.id != first.id


def test_a_key_lasts_at_least_until_its_execution_ends(stage, clock, ci):
    stage.trigger(ci)
    clock.advance("30d")
    assert stage.trigger(ci).replayed


def test_staff_need_no_key(stage):
    first, second = stage.run(), stage.run(by=stage.admin())
    assert (first.trigger_type, first.actor) == (TriggerType.MANUAL, "olive")
    assert stage.last_event() == (
        "execution.start",
        "admin:ada",
        second.id,
        None,
        {"job": "report"},
    )
    with refused(errors.Unauthenticated):
        stage.run(by=stage.former_admin())
    assert stage.executions() == [first, second]


def test_a_rerun_is_the_job_as_it_is_now_with_the_earlier_parameters(stage):
    earlier, job = stage.run(n=5), stage.job(params=PARAMS, retries=1)
    rerun = partial(stage.write, triggers.rerun, stage.local_caller, stage.policy, earlier.id)
    new = rerun("rerun-0001").execution
    assert (new.params, new.revision) == ({"n": 5}, job.revision)
    assert (rerun("rerun-0001").replayed, rerun(None).replayed) == (True, False)
    with refused(errors.ExecutionNotFound):
        stage.write(triggers.rerun, stage.abroad.local_caller, stage.policy, earlier.id, None)


def test_text_is_read_as_the_declared_type_only_where_that_is_asked_for(stage):
    run = partial(stage.write, triggers.trigger, stage.local_caller, stage.policy)
    for given in ("7", 7.0):
        assert run(
            TriggerRequest.of("report", {"n": given}, None, as_text=True)
        ).execution.params == {"n": 7}
    with refused(errors.InvalidParams, "The parameter 'n' must be of type integer."):
        run(TriggerRequest.of("report", {"n": "7"}, None))


@pytest.mark.parametrize("overlap", [Overlap.SKIP, Overlap.QUEUE])
def test_a_token_that_ends_during_the_wait_for_the_jobs_lock_starts_nothing(stage, ci, overlap):
    stage.job(overlap=overlap)

    def revoke(tx, _):
        tokens.revoke(tx, stage.local_caller, ci.key_id)

    order = TriggerRequest.of("report", {}, bytes(32))
    with refused(errors.InvalidToken):
        stage.write_overtaken("jobs.lock_only", revoke, triggers.trigger, ci, stage.policy, order)
    assert stage.executions() == []


def test_only_one_who_could_start_a_job_is_told_of_it(stage, job, ci):
    assert stage.read(triggers.startable_job, ci, "report") == job
    stage.amend(ci.key_id, groups=["ops"])
    with refused(errors.JobAccessDenied):
        stage.read(triggers.startable_job, ci, "report")
    stage.amend(ci.key_id, scopes=["jobs:read"])
    with refused(errors.InsufficientScope, "The token lacks the scope 'jobs:trigger'."):
        stage.read(triggers.startable_job, ci, "report")


def test_the_key_of_a_later_start_lasts_from_the_time_to_run(stage, clock, ci):
    request = TriggerRequest.of("report", {}, bytes(32), later=Later(timedelta(days=2)))
    first = stage.start(triggers.trigger, ci, request).execution
    assert stage.cancel(first).run_at == clock.now + timedelta(days=2)
    clock.advance("71h")
    assert stage.start(triggers.trigger, ci, request).replayed


def test_a_start_in_a_hosts_transaction_takes_no_lock(stage):
    stage.job(overlap=Overlap.QUEUE)
    request = TriggerRequest.of("report", {}, None)
    assert (
        stage.locks_of(triggers.trigger_deferred, stage.local_caller, stage.policy, request) == []
    )


def test_a_parameter_that_does_not_match_its_pattern_starts_nothing(stage, ci):
    stage.job(params=(Param("tag", ParamType.STRING, pattern="v[0-9]+"),))
    with pytest.raises(errors.InvalidParams, match="'tag'"):
        stage.trigger(ci, tag="latest")
    assert not stage.trigger(ci, tag="v2").replayed
