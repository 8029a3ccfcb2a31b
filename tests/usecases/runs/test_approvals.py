from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.access.roles import Role
from oncegate.domain.errors import Conflict, ExecutionNotFound, Forbidden, Invalid, Unauthenticated
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import Command, OnDevice
from oncegate.domain.paging import EVERYTHING, Page, Paging
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Status, Wait
from oncegate.domain.runs.idempotency import key_digest
from oncegate.usecases.access import authentication
from oncegate.usecases.jobs import schedules
from oncegate.usecases.people import users
from oncegate.usecases.runs import approvals, lifecycle, reviews, timers, triggers
from oncegate.usecases.upkeep import recovery
from oncegate.usecases.workers import attempts, device_claims, relaying
from tests.support.people import change, person
from tests.support.races import at_once
from tests.support.refusals import english, refused
from tests.support.stage import HERE, WORKER, Broker

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)
SRE = Approval(("Ada", "team:SRE"), 4 * HOUR)
NOT_NAMED = "You are not one of this job's approvers."
OWN = (
    "Someone else must approve this, because it was asked for by you or with a token that you "
    "issued or rotated."
)
OVER = "The execution is not waiting for approval. It may have been decided, or expired."


@pytest.fixture
def sam(stage):
    """An approver of the job `report`."""
    stage.job(approval=SRE)
    return person(stage, "sam", jobs=["report"], teams=["sre"])


def approve(stage, by, execution, comment=None):
    return stage.write(approvals.decide, by, execution.id, Verdict.APPROVE, comment)


def deny(stage, by, execution, comment=None):
    return stage.write(approvals.decide, by, execution.id, Verdict.DENY, comment)


def refusal(stage, by, execution):
    with pytest.raises(Forbidden) as caught:
        approve(stage, by, execution)
    assert stage.stored(execution).waiting_for is Wait.APPROVAL
    return english(caught.value.detail)


def pending(stage, by):
    return [each.execution.id for each in stage.read(approvals.pending, by, EVERYTHING).records]


def start_at(stage, time):
    wanted = Start(Cause.LIBRARY, "olive", run_at=time)
    return stage.write(lifecycle.start, stage.stored_job(), wanted)


def test_it_runs_only_once_approved_and_the_decision_is_recorded(stage, sam):
    asked = stage.run()
    assert stage.stored(asked).waiting_since == asked.triggered_at
    assert (stage.claim(), pending(stage, sam)) == ([], [asked.id])
    event = approve(stage, sam, asked, " Looks\r\nfine. ").events[-1]
    assert (event.event, event.actor, event.reason) == ("approved", "admin:sam", "Looks fine.")
    facts = {"job": "report", "comment": "Looks fine.", "override": False}
    assert stage.last_event() == ("execution.approve", "admin:sam", asked.id, None, facts)
    assert stage.events()[-1].job_id == asked.job_id
    assert ([each.id for each in stage.claim()], pending(stage, sam)) == ([asked.id], [])


def test_a_denial_is_final_and_a_rerun_asks_again(stage, sam, clock):
    stage.job(approval=SRE, retries=3)
    denied = deny(stage, sam, stage.run(), "Not on a Friday.")
    assert denied.status is Status.CANCELLED
    assert stage.stored(denied).reason == "Denied by admin:sam: Not on a Friday."
    assert (stage.last_event()[0], denied.events[-1].actor) == ("execution.deny", "admin:sam")
    with refused(Conflict, OVER):
        approve(stage, stage.local_caller, denied)
    clock.advance("1h")
    again = stage.start(triggers.rerun, stage.local_caller, denied.id, None).execution
    assert (again.waiting_for, stage.claim()) == (Wait.APPROVAL, [])


def test_a_retry_needs_no_new_approval_but_a_rerun_does(stage, sam, clock):
    stage.job(approval=SRE, retries=1)
    approve(stage, sam, stage.run())
    stage.finish(*stage.claim(), Status.FAILED)
    clock.advance("1h")
    ended = stage.finish(*stage.claim())
    assert (ended.status, ended.attempt) == (Status.SUCCESS, 2)
    assert stage.start(triggers.rerun, sam, ended.id, None).execution.waiting_for is Wait.APPROVAL


def test_a_command_overrides_and_the_log_says_so(stage, sam):
    assert approve(stage, stage.local_caller, stage.run(by=sam)).ready
    assert stage.last_event()[4]["override"] is True


def test_only_a_named_granted_and_enabled_operator_or_admin_approves(stage, sam):
    stage.job("other")
    asked = stage.run()
    for outsider in (
        stage.admin("root"),
        person(stage, "olga", teams=["dev", "ada"]),
        person(stage, "sre"),
    ):
        assert (refusal(stage, outsider, asked), pending(stage, outsider)) == (NOT_NAMED, [])
        with pytest.raises(Forbidden):
            deny(stage, outsider, asked)
    viewer = person(stage, "vic", Role.VIEWER, teams=["sre"])
    assert refusal(stage, viewer, asked) == "You are not allowed to do that."
    assert stage.read(approvals.request_of, viewer, asked.id).obstacle(viewer)
    for stranger in (
        person(stage, "gil", jobs=["other"], teams=["sre"]),
        person(stage.abroad, "finn", teams=["sre"]),
    ):
        assert pending(stage, stranger) == []
        with pytest.raises(ExecutionNotFound):
            approve(stage, stranger, asked)
    change(stage, "sam", teams=[])
    assert refusal(stage, sam, asked) == NOT_NAMED
    assert approve(stage, stage.admin("ada"), asked).ready


@pytest.mark.parametrize(
    ("use_case", "value", "error"),
    [
        (users.set_enabled, False, Unauthenticated),
        (users.update, users.UserSpec(Role.VIEWER), Forbidden),
        (users.update, users.UserSpec(teams=[]), Forbidden),
        (users.update, users.UserSpec(groups=["other"]), ExecutionNotFound),
    ],
)
def test_access_that_is_lost_while_waiting_for_a_lock_counts(stage, sam, use_case, value, error):
    def meanwhile(tx, *_):
        use_case(tx, stage.local_caller, "sam", value)

    decision = sam, stage.run().id, Verdict.APPROVE
    with pytest.raises(error):
        stage.write_overtaken("jobs.lock", meanwhile, approvals.decide, *decision)


def test_no_one_approves_their_own_request_or_a_rerun_of_it(stage, sam):
    ada, asked = stage.admin("ada"), stage.run(by=sam)
    assert (refusal(stage, sam, asked), pending(stage, sam)) == (OWN, [])
    deny(stage, sam, asked)
    again = stage.start(triggers.rerun, ada, asked.id, None).execution
    assert refusal(stage, sam, again) == refusal(stage, ada, again) == OWN


def test_no_one_approves_what_a_token_asks_for_that_they_issued_or_rotated(stage, sam):
    issuer, rotator = (person(stage, n, Role.ADMIN, ["tokens:*"], teams=["sre"]) for n in "ir")
    first = stage.token(by=issuer)
    second = stage.rotate(first.token.key_id, HOUR, by=rotator)
    third = stage.rotate(second.token.key_id, HOUR)
    for number, issued in enumerate([first, second, third]):
        asked = stage.trigger(stage.admit(issued.secret), key=f"order-000{number}").execution
        assert refusal(stage, issuer, asked) == refusal(stage, rotator, asked) == OWN
        assert approve(stage, sam, asked).ready


def test_an_expired_request_cannot_be_approved_even_before_a_worker_notices(stage, sam, clock):
    asked = stage.run()
    clock.advance("4h")
    with refused(Conflict, OVER):
        approve(stage, sam, asked)
    assert (pending(stage, sam), stage.read(approvals.request_of, sam, asked.id)) == ([], None)
    assert (stage.claim(), stage.stored(asked).status) == ([], Status.CANCELLED)


def test_a_bad_comment_decides_nothing(stage, sam):
    asked = stage.run()
    with pytest.raises(Invalid):
        deny(stage, sam, asked, "a\0b")
    assert pending(stage, sam) == [asked.id]


def test_a_schedule_a_broker_and_a_device_get_nothing_unapproved(stage, clock):
    stage.job(approval=SRE, schedule="* * * * *")
    stage.job("photo", approval=SRE, target=OnDevice())
    device, secret = stage.device()
    till = stage.read(authentication.admit_device, secret, device.id, HERE)[0]
    stage.run("photo")
    clock.advance("1m")
    stage.write(schedules.fire_due, stage.runtime.calendar)
    broker = Broker()
    relaying.top_up(stage.runtime.store, broker, stage.policy, "worker")
    assert (broker.queues["worker"], stage.claim()) == ([], [])
    assert stage.write(device_claims.claim, till, stage.policy, key_digest("claim-0001")) is None
    for each in stage.executions():
        assert not stage.write(attempts.claim, WORKER, stage.policy, each.id).claimed
    assert [each.waiting_for for each in stage.executions()] == [Wait.APPROVAL] * 2


def test_a_restore_does_not_revive_a_request(stage, sam, clock):
    asked = stage.run()
    stage.write(recovery.resume, stage.local_caller, stage.runtime.calendar, [asked.id], clock.now)
    with refused(Conflict, OVER):
        approve(stage, sam, asked)
    assert stage.claim() == []


def test_an_edit_changes_who_approves_and_not_what_runs(stage, sam):
    asked, shown = stage.run(), partial(stage.read, approvals.request_of, sam)
    assert not shown(asked.id).job_edited
    stage.job(target=Command(("rm",), "/"), approval=Approval(("ada",)))
    assert refusal(stage, sam, asked) == NOT_NAMED
    stage.job(target=Command(("rm",), "/"))
    request = shown(asked.id)
    assert (stage.claim(), request.approval, request.job_edited) == ([], SRE, True)
    approve(stage, sam, asked)
    [claimed] = stage.check_in(free=1).claimed
    assert claimed.definition == request.definition
    assert claimed.definition.target.command == ("true",)


def test_an_edit_that_adds_approval_holds_back_all_that_have_not_started(stage, clock):
    stage.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    rules = {"overlap": Overlap.QUEUE, "pool": "db"}
    stage.job(**rules)
    sam = person(stage, "sam", teams=["sre"])
    held = [stage.run(by=sam), stage.run(), stage.run(), start_at(stage, clock.now + HOUR)]
    stage.job(**rules, approval=SRE)
    clock.advance("1h")
    assert stage.claim() == []
    assert [stage.stored(each).waiting_for for each in held] == [Wait.APPROVAL] * 4
    assert refusal(stage, sam, held[0]) == OWN
    approve(stage, sam, held[2])
    assert [each.id for each in stage.claim()] == [held[2].id]


def test_an_added_approval_also_stops_a_message_and_a_device(stage):
    stage.job(), stage.job("photo", target=OnDevice())
    device, secret = stage.device()
    till = stage.read(authentication.admit_device, secret, device.id, HERE)[0]
    sent, _ = stage.run(), stage.run("photo")
    stage.job(approval=SRE), stage.job("photo", target=OnDevice(), approval=SRE)
    assert not stage.write(attempts.claim, WORKER, stage.policy, sent.id).claimed
    assert stage.write(device_claims.claim, till, stage.policy, key_digest("claim-0001")) is None
    assert [each.waiting_for for each in stage.executions()] == [Wait.APPROVAL] * 2


def test_an_approved_execution_still_waits_for_its_time_and_its_pool(stage, sam, clock):
    stage.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    stage.job(approval=SRE, pool="db")
    later, now = start_at(stage, clock.now + HOUR), stage.run()
    assert approve(stage, sam, later).waiting_for is Wait.TIME
    approve(stage, sam, now)
    clock.advance("1h")
    stage.write(timers.release_due)
    assert [stage.stored(each).waiting_for for each in (later, now)] == [Wait.WORKER] * 2
    assert len(stage.claim()) == 1
    assert {stage.stored(each).waiting_for for each in (later, now)} == {None, Wait.POOL}


@pytest.mark.parametrize("rules", [{}, {"overlap": Overlap.QUEUE, "pool": "db"}])
def test_of_racing_decisions_one_stands(stage, sam, rules):
    stage.job(approval=SRE, **rules)
    ada = stage.admin("ada")
    for _ in range(5):
        asked = stage.run()
        results = at_once(partial(approve, stage, sam, asked), partial(deny, stage, ada, asked))
        approved, denied = (not isinstance(each, Conflict) for each in results)
        assert approved != denied
        assert stage.stored(asked).status is (Status.ACCEPTED if approved else Status.CANCELLED)
        logged = [each.action for each in stage.events() if each.target == asked.id]
        assert logged == ["execution.start", "execution.approve" if approved else "execution.deny"]


def test_a_flood_of_requests_hides_no_other_jobs(stage, sam, monkeypatch, clock):
    monkeypatch.setattr(approvals, "LISTED_PER_JOB", 2)
    stage.job("other", approval=SRE)
    flood = [stage.run("other").id for _ in range(3)]
    clock.advance("1s")
    last = stage.run()
    assert pending(stage, stage.admin("ada")) == [*flood[:2], last.id]


def test_requests_are_paged_oldest_first_across_jobs(stage, sam, clock):
    stage.job("other", approval=SRE)
    asked = []
    for job in "other", "report", "other", "report":
        asked.append(stage.run(job).id)
        clock.advance("1s")
    page = stage.read(approvals.pending, stage.admin("ada"), Paging(2, 1))
    assert page.map(lambda each: each.execution.id) == Page(asked[1:2], 4, Paging(2, 1))


def test_an_approval_that_is_added_does_not_hold_back_a_retry(stage, clock):
    stage.job(retries=1)
    failed = stage.finish(stage.running(), Status.FAILED)
    stage.job(approval=SRE)
    clock.advance("1h")
    assert [each.id for each in stage.claim()] == [failed.id]


def test_a_decision_that_commits_during_the_wait_for_the_lock_stands(stage, sam):
    def deny_first(tx, execution_id):
        approvals.decide(tx, stage.local_caller, execution_id, Verdict.DENY)

    decision = sam, stage.run().id, Verdict.APPROVE
    with refused(Conflict, OVER):
        stage.write_overtaken("executions.lock", deny_first, approvals.decide, *decision)


def test_a_decision_locks_the_tenant_first_and_a_late_one_locks_no_execution(stage, sam):
    stage.job(approval=SRE, pool="db")
    asked = stage.run()
    decision = approvals.decide, sam, asked.id, Verdict.APPROVE
    locks = [("pools", "default"), ("executions", asked.id), ("jobs", asked.job_id)]
    assert stage.locks_of(*decision) == locks
    with refused(Conflict, OVER):
        stage.write_overtaken("executions.lock", lambda *_: pytest.fail("locked"), *decision)


def test_holding_one_back_locks_its_job_to_let_the_next_go(stage):
    stage.job()
    ready = stage.stored(stage.run())
    stage.job(approval=SRE)
    assert stage.locks_of(reviews.cleared, ready) == [("jobs", ready.job_id)]


def test_one_that_waits_for_its_time_cannot_be_approved_in_advance(stage, clock):
    stage.job()
    later = start_at(stage, clock.now + HOUR)
    with refused(Conflict, OVER):
        approve(stage, stage.local_caller, later)
