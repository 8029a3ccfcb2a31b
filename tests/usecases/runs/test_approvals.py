from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.errors import Conflict, ExecutionNotFound, Forbidden, Invalid, Unauthenticated
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import Command, OnDevice
from oncegate.domain.paging import EVERYTHING, Page, Paging
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Status, Wait
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.secret import MASK
from oncegate.usecases.access import authentication
from oncegate.usecases.jobs import schedules
from oncegate.usecases.people import users
from oncegate.usecases.queue import completion, waiting
from oncegate.usecases.runs import approvals, executions, lifecycle, reviews, timers, triggers
from oncegate.usecases.upkeep import recovery
from oncegate.usecases.workers import attempts, device_claims, relaying
from tests.support.driver import HERE, WORKER, Broker, definition
from tests.support.flows import flow, step, steps_of
from tests.support.people import change, person
from tests.support.races import at_once
from tests.support.refusals import english, refused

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
def sam(driver):
    """An approver of the job `report`."""
    driver.job(approval=SRE)
    return person(driver, "sam", jobs=["report"], teams=["sre"])


def approve(driver, by, execution, comment=None):
    return driver.write(approvals.decide, by, execution.id, Verdict.APPROVE, comment)


def deny(driver, by, execution, comment=None):
    return driver.write(approvals.decide, by, execution.id, Verdict.DENY, comment)


def refusal(driver, by, execution):
    with pytest.raises(Forbidden) as caught:
        approve(driver, by, execution)
    assert driver.stored(execution).waiting_for is Wait.APPROVAL
    return english(caught.value.detail)


def pending(driver, by):
    return [each.execution.id for each in driver.read(approvals.pending, by, EVERYTHING).records]


def start_at(driver, time):
    wanted = Start(Cause.LIBRARY, "olive", run_at=time)
    return driver.write(lifecycle.start, driver.stored_job(), wanted)


def test_it_runs_only_once_approved_and_the_decision_is_recorded(driver, sam):
    asked = driver.run()
    assert driver.stored(asked).waiting_since == asked.triggered_at
    assert (driver.claim(), pending(driver, sam)) == ([], [asked.id])
    event = approve(driver, sam, asked, " Looks\r\nfine. ").events[-1]
    assert (event.event, event.actor, event.reason) == ("approved", "admin:sam", "Looks fine.")
    facts = {"job": "report", "comment": "Looks fine.", "override": False}
    assert driver.last_event() == ("execution.approve", "admin:sam", asked.id, None, facts)
    assert driver.events()[-1].job_id == asked.job_id
    assert ([each.id for each in driver.claim()], pending(driver, sam)) == ([asked.id], [])


def test_a_denial_is_final_and_a_rerun_asks_again(driver, sam, clock):
    driver.job(approval=SRE, retries=3)
    denied = deny(driver, sam, driver.run(), "Not on a Friday.")
    assert denied.status is Status.CANCELLED
    assert driver.stored(denied).reason == "Denied by admin:sam: Not on a Friday."
    assert (driver.last_event()[0], denied.events[-1].actor) == ("execution.deny", "admin:sam")
    with refused(Conflict, OVER):
        approve(driver, driver.local_caller, denied)
    clock.advance("1h")
    again = driver.start(triggers.rerun, driver.local_caller, denied.id, None).execution
    assert (again.waiting_for, driver.claim()) == (Wait.APPROVAL, [])


def test_a_retry_needs_no_new_approval_but_a_rerun_does(driver, sam, clock):
    driver.job(approval=SRE, retries=1)
    approve(driver, sam, driver.run())
    driver.finish(*driver.claim(), Status.FAILED)
    clock.advance("1h")
    ended = driver.finish(*driver.claim())
    assert (ended.status, ended.attempt) == (Status.SUCCESS, 2)
    assert driver.start(triggers.rerun, sam, ended.id, None).execution.waiting_for is Wait.APPROVAL


def test_a_command_overrides_and_the_log_says_so(driver, sam):
    assert approve(driver, driver.local_caller, driver.run(by=sam)).ready
    assert driver.last_event()[4]["override"] is True


def test_only_a_named_granted_and_enabled_operator_or_admin_approves(driver, sam):
    driver.job("other")
    asked = driver.run()
    for outsider in (
        driver.admin("root"),
        person(driver, "olga", teams=["dev", "ada"]),
        person(driver, "sre"),
    ):
        assert (refusal(driver, outsider, asked), pending(driver, outsider)) == (NOT_NAMED, [])
        with pytest.raises(Forbidden):
            deny(driver, outsider, asked)
    viewer = person(driver, "vic", Role.VIEWER, teams=["sre"])
    assert refusal(driver, viewer, asked) == "You are not allowed to do that."
    assert driver.read(approvals.request_of, viewer, asked.id).obstacle(viewer)
    for stranger in (
        person(driver, "gil", jobs=["other"], teams=["sre"]),
        person(driver.abroad, "finn", teams=["sre"]),
    ):
        assert pending(driver, stranger) == []
        with pytest.raises(ExecutionNotFound):
            approve(driver, stranger, asked)
    change(driver, "sam", teams=[])
    assert refusal(driver, sam, asked) == NOT_NAMED
    assert approve(driver, driver.admin("ada"), asked).ready


@pytest.mark.parametrize(
    ("use_case", "value", "error"),
    [
        (users.set_enabled, False, Unauthenticated),
        (users.update, users.UserSpec(Role.VIEWER), Forbidden),
        (users.update, users.UserSpec(teams=[]), Forbidden),
        (users.update, users.UserSpec(groups=["other"]), ExecutionNotFound),
        (users.update, users.UserSpec(groups=["other"], teams=[]), ExecutionNotFound),
    ],
)
def test_access_that_is_lost_while_waiting_for_a_lock_counts(driver, sam, use_case, value, error):
    def meanwhile(tx, *_):
        use_case(tx, driver.local_caller, "sam", value)

    decision = sam, driver.run().id, Verdict.APPROVE
    with pytest.raises(error):
        driver.write_overtaken("jobs.lock", meanwhile, approvals.decide, *decision)


def test_no_one_approves_their_own_request_or_a_rerun_of_it(driver, sam):
    ada, asked = driver.admin("ada"), driver.run(by=sam)
    assert (refusal(driver, sam, asked), pending(driver, sam)) == (OWN, [])
    deny(driver, sam, asked)
    again = driver.start(triggers.rerun, ada, asked.id, None).execution
    assert refusal(driver, sam, again) == refusal(driver, ada, again) == OWN


def test_no_one_approves_what_a_token_asks_for_that_they_issued_or_rotated(driver, sam):
    issuer, rotator = (person(driver, n, Role.ADMIN, ["tokens:*"], teams=["sre"]) for n in "ir")
    first = driver.token(by=issuer)
    second = driver.rotate(first.token.key_id, HOUR, by=rotator)
    third = driver.rotate(second.token.key_id, HOUR)
    for number, issued in enumerate([first, second, third]):
        asked = driver.trigger(driver.admit(issued.secret), key=f"order-000{number}").execution
        assert refusal(driver, issuer, asked) == refusal(driver, rotator, asked) == OWN
        assert approve(driver, sam, asked).ready


def test_an_expired_request_cannot_be_approved_even_before_a_worker_notices(driver, sam, clock):
    asked = driver.run()
    clock.advance("4h")
    with refused(Conflict, OVER):
        approve(driver, sam, asked)
    assert (pending(driver, sam), driver.read(approvals.request_of, sam, asked.id)) == ([], None)
    assert (driver.claim(), driver.stored(asked).status) == ([], Status.CANCELLED)


def test_a_bad_comment_decides_nothing(driver, sam):
    asked = driver.run()
    with pytest.raises(Invalid):
        deny(driver, sam, asked, "a\0b")
    assert pending(driver, sam) == [asked.id]


def test_a_schedule_a_broker_and_a_device_get_nothing_unapproved(driver, clock):
    driver.job(approval=SRE, schedule="* * * * *")
    driver.job("photo", approval=SRE, target=OnDevice())
    device, secret = driver.device()
    till = driver.read(authentication.admit_device, secret, device.id, HERE)[0]
    driver.run("photo")
    clock.advance("1m")
    driver.write(schedules.fire_due, driver.runtime.calendar)
    broker = Broker()
    relaying.top_up(driver.runtime.store, broker, driver.policy, "worker")
    assert (broker.queues["worker"], driver.claim()) == ([], [])
    assert driver.write(device_claims.claim, till, driver.policy, key_digest("claim-0001")) is None
    for each in driver.executions():
        assert not driver.write(attempts.claim, WORKER, driver.policy, each.id).claimed
    assert [each.waiting_for for each in driver.executions()] == [Wait.APPROVAL] * 2


def test_a_restore_does_not_revive_a_request(driver, sam, clock):
    asked = driver.run()
    driver.write(
        recovery.resume, driver.local_caller, driver.runtime.calendar, [asked.id], clock.now
    )
    with refused(Conflict, OVER):
        approve(driver, sam, asked)
    assert driver.claim() == []


def test_an_edit_changes_who_approves_and_not_what_runs(driver, sam):
    asked, shown = driver.run(), partial(driver.read, approvals.request_of, sam)
    assert not shown(asked.id).job_edited
    driver.job(target=Command(("rm",), "/"), approval=Approval(("ada",)))
    assert refusal(driver, sam, asked) == NOT_NAMED
    driver.job(target=Command(("rm",), "/"))
    request = shown(asked.id)
    assert (driver.claim(), request.approval, request.job_edited) == ([], SRE, True)
    approve(driver, sam, asked)
    [claimed] = driver.check_in(free=1).claimed
    assert claimed.definition == request.definition
    assert claimed.definition.target.command == ("true",)


def test_an_edit_that_adds_approval_holds_back_all_that_have_not_started(driver, clock):
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    rules = {"overlap": Overlap.QUEUE, "pool": "db"}
    driver.job(**rules)
    sam = person(driver, "sam", teams=["sre"])
    held = [driver.run(by=sam), driver.run(), driver.run(), start_at(driver, clock.now + HOUR)]
    driver.job(**rules, approval=SRE)
    clock.advance("1h")
    assert driver.claim() == []
    assert [driver.stored(each).waiting_for for each in held] == [Wait.APPROVAL] * 4
    assert refusal(driver, sam, held[0]) == OWN
    approve(driver, sam, held[2])
    assert [each.id for each in driver.claim()] == [held[2].id]


def test_an_added_approval_also_stops_a_message_and_a_device(driver):
    driver.job(), driver.job("photo", target=OnDevice())
    device, secret = driver.device()
    till = driver.read(authentication.admit_device, secret, device.id, HERE)[0]
    sent, _ = driver.run(), driver.run("photo")
    driver.job(approval=SRE), driver.job("photo", target=OnDevice(), approval=SRE)
    assert not driver.write(attempts.claim, WORKER, driver.policy, sent.id).claimed
    assert driver.write(device_claims.claim, till, driver.policy, key_digest("claim-0001")) is None
    assert [each.waiting_for for each in driver.executions()] == [Wait.APPROVAL] * 2


def test_an_approved_execution_still_waits_for_its_time_and_its_pool(driver, sam, clock):
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    driver.job(approval=SRE, pool="db")
    later, now = start_at(driver, clock.now + HOUR), driver.run()
    assert approve(driver, sam, later).waiting_for is Wait.TIME
    approve(driver, sam, now)
    clock.advance("1h")
    driver.write(timers.release_due)
    assert [driver.stored(each).waiting_for for each in (later, now)] == [Wait.WORKER, Wait.POOL]
    assert len(driver.claim()) == 1
    assert {driver.stored(each).waiting_for for each in (later, now)} == {None, Wait.POOL}


@pytest.mark.parametrize("rules", [{}, {"overlap": Overlap.QUEUE, "pool": "db"}])
def test_of_racing_decisions_one_stands(driver, sam, rules):
    driver.job(approval=SRE, **rules)
    ada = driver.admin("ada")
    for _ in range(5):
        asked = driver.run()
        results = at_once(partial(approve, driver, sam, asked), partial(deny, driver, ada, asked))
        approved, denied = (not isinstance(each, Conflict) for each in results)
        assert approved != denied
        assert driver.stored(asked).status is (Status.ACCEPTED if approved else Status.CANCELLED)
        logged = [each.action for each in driver.events() if each.target == asked.id]
        assert logged == ["execution.start", "execution.approve" if approved else "execution.deny"]


def test_a_flood_of_requests_hides_no_other_jobs(driver, sam, monkeypatch, clock):
    monkeypatch.setattr(approvals, "LISTED_PER_JOB", 2)
    driver.job("other", approval=SRE)
    flood = [driver.run("other").id for _ in range(3)]
    clock.advance("1s")
    last = driver.run()
    assert pending(driver, driver.admin("ada")) == [*flood[:2], last.id]


def test_requests_are_paged_oldest_first_across_jobs(driver, sam, clock):
    driver.job("other", approval=SRE)
    asked = []
    for job in "other", "report", "other", "report":
        asked.append(driver.run(job).id)
        clock.advance("1s")
    page = driver.read(approvals.pending, driver.admin("ada"), Paging(2, 1))
    assert page.map(lambda each: each.execution.id) == Page(asked[1:2], 4, Paging(2, 1))


def test_an_approval_that_is_added_does_not_hold_back_a_retry(driver, clock):
    driver.job(retries=1)
    failed = driver.finish(driver.running(), Status.FAILED)
    driver.job(approval=SRE)
    clock.advance("1h")
    assert [each.id for each in driver.claim()] == [failed.id]


def test_a_decision_that_commits_during_the_wait_for_the_lock_stands(driver, sam):
    def deny_first(tx, execution_id):
        approvals.decide(tx, driver.local_caller, execution_id, Verdict.DENY)

    decision = sam, driver.run().id, Verdict.APPROVE
    with refused(Conflict, OVER):
        driver.write_overtaken("executions.lock", deny_first, approvals.decide, *decision)


def test_a_decision_locks_the_tenant_first_and_a_late_one_locks_no_execution(driver, sam):
    driver.job(approval=SRE, pool="db")
    asked = driver.run()
    decision = approvals.decide, sam, asked.id, Verdict.APPROVE
    locks = [("pools", "default"), ("executions", asked.id), ("jobs", asked.job_id)]
    assert driver.locks_of(*decision) == locks
    with refused(Conflict, OVER):
        driver.write_overtaken("executions.lock", lambda *_: pytest.fail("locked"), *decision)


def test_holding_one_back_locks_its_job_to_let_the_next_go(driver):
    driver.job()
    ready = driver.stored(driver.run())
    driver.job(approval=SRE)
    assert driver.locks_of(reviews.cleared, ready) == [("jobs", ready.job_id)]


def test_one_that_waits_for_its_time_cannot_be_approved_in_advance(driver, clock):
    driver.job()
    later = start_at(driver, clock.now + HOUR)
    with refused(Conflict, OVER):
        approve(driver, driver.local_caller, later)


def test_approving_a_run_of_a_pruned_job_withdraws_it(driver, sam, clock):
    asked = driver.run()
    driver.apply(prune=True)
    ended = approve(driver, sam, asked)
    assert (ended.status, ended.ended_at) == (Status.CANCELLED, clock.now)
    assert ended.reason == waiting.PRUNED


def test_a_decision_returns_the_execution_with_what_followed_from_it(driver, sam):
    driver.apply(definition("task"), flow("flow", {"a": step()}, approval=SRE))
    asked = driver.run("flow")
    driver.switch(False, "task")
    assert approve(driver, driver.local_caller, asked).status is Status.FAILED


def test_under_latest_an_approval_supersedes_older_requests_and_a_denial_does_not(driver, sam):
    driver.apply(
        definition(approval=SRE, overlap=Overlap.LATEST), flow("flow", {"a": step("report")})
    )
    workflow = driver.run("flow")
    older = steps_of(driver, workflow)["a"]
    deny(driver, sam, driver.run())
    assert pending(driver, sam) == [older.id]
    approve(driver, sam, driver.run())
    assert driver.stored(older).reason == waiting.SUPERSEDED
    assert driver.stored(workflow).status.final


@pytest.mark.parametrize("busy", [False, True])
def test_one_approval_supersedes_only_one_batch(driver, sam, monkeypatch, busy):
    monkeypatch.setattr(completion, "MOST_SUPERSEDED", 1)
    driver.job(approval=SRE, overlap=Overlap.LATEST)
    if busy:
        approve(driver, sam, driver.run())
        driver.claim()
    *_, newest = (driver.run() for _ in range(3))
    assert approve(driver, sam, newest).queued is busy
    assert len(pending(driver, sam)) == 1


def test_a_request_points_to_a_newer_one_until_that_expires(driver, sam, clock):
    def newer_than(execution):
        return driver.read(approvals.request_of, sam, execution.id).newer_id

    older = driver.run()
    driver.job(approval=Approval(SRE.by, HOUR))
    newer = driver.run()
    assert (newer_than(older), newer_than(newer)) == (newer.id, None)
    clock.advance("1h")
    assert newer_than(older) is None


def test_a_request_that_is_decided_while_it_is_read_points_to_no_newer_one(driver, sam):
    def deny_it(tx, _):
        approvals.decide(tx, driver.local_caller, asked.id, Verdict.DENY)

    asked = driver.run()
    request = driver.write_overtaken(
        "approvals.newest", deny_it, approvals.request_of, sam, asked.id
    )
    assert request.newer_id is None


def test_a_waiting_step_names_its_workflow_only_within_the_grant(driver, sam):
    driver.apply(flow("flow", {"a": step("report")}))
    asked = steps_of(driver, driver.run("flow"))["a"]
    for asker, name in (sam, MASK), (driver.admin("ada"), "flow"):
        request = driver.read(approvals.request_of, asker, asked.id)
        [listed] = driver.read(approvals.pending, asker, EVERYTHING).records
        newest = driver.read(executions.page, asker, EVERYTHING).records[0]
        actors = {request.execution.actor, listed.execution.actor, newest.actor}
        assert actors == {f"workflow:{name}"}


def vacant(driver, by=None):
    defined = [definition(approval=Approval(("kim", "team:sre"))), definition("unguarded")]
    return driver.read(approvals.vacant_approvers, by or driver.local_caller, defined)


@pytest.mark.parametrize(
    ("name", "access", "left"),
    [
        ("kim", {}, ["team:sre"]),
        ("kim", {"jobs": ["report"]}, ["team:sre"]),
        ("lee", {"groups": ["default"], "teams": ["sre"]}, ["kim"]),
        ("kim", {"groups": ["other"], "teams": ["sre"]}, ["kim", "team:sre"]),
        ("kim", {"role": Role.VIEWER, "teams": ["sre"]}, ["kim", "team:sre"]),
    ],
)
def test_an_approver_is_vacant_unless_someone_could_decide(driver, name, access, left):
    driver.job()
    person(driver, name, **access)
    assert vacant(driver) == {"report": left}


def test_no_one_who_is_disabled_or_of_another_tenant_fills_a_vacancy(driver):
    person(driver, "kim"), person(driver.abroad, "finn", teams=["sre"])
    driver.write(users.set_enabled, driver.local_caller, "kim", False)
    assert vacant(driver) == {"report": ["kim", "team:sre"]}


def test_vacancies_are_told_only_to_those_who_manage_users(driver, sam):
    with pytest.raises(Forbidden):
        vacant(driver, sam)
    with pytest.raises(Unauthenticated):
        vacant(driver, driver.former_admin())
