"""What each concern says, and that nobody hears of one that is not theirs."""

from datetime import timedelta

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.errors import Forbidden, Unauthenticated
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.receivers import AlertReceiver, Webhook
from oncegate.domain.jobs.rules import Misfire
from oncegate.domain.jobs.subscriptions import Subscription
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from oncegate.domain.upkeep.overview import AttentionItem, AttentionKind, Subject
from oncegate.domain.values import replace
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.hooks import hooks
from oncegate.usecases.jobs import jobs, schedules
from oncegate.usecases.people import users
from oncegate.usecases.upkeep import attention, monitoring, overview, retention
from oncegate.usecases.workers import workers
from tests.support.backlogs import multiply, work_of
from tests.support.driver import Notifier, definition
from tests.support.flows import flow, inline_flow, step, work
from tests.support.people import change, person
from tests.support.refusals import english
from tests.support.senders import Sender

pytestmark = pytest.mark.both_databases

MINUTE = timedelta(minutes=1)
HOOK = Webhook(Secret("https://hooks.invalid/path?key=private"), "HOOK_SECRET")


def shown(driver, by=None):
    return driver.read(driver.runtime.overview, by or driver.local_caller)


def told(driver):
    """What those hear whose grant holds `report`, by its name or its group. Others hear nothing."""
    driver.job("other", group="other")
    by_name, by_group, stranger = (
        person(driver, name, teams=["sre"], **grant)
        for name, grant in (
            ("nat", {"jobs": ["report"]}),
            ("gus", {"groups": ["default"]}),
            ("sid", {"jobs": ["other"]}),
        )
    )
    for each in stranger, driver.abroad.local_caller:
        assert (shown(driver, each).concerns, shown(driver, each).tracks) == ([], [])
    found = shown(driver, by_name).concerns
    assert found == shown(driver, by_group).concerns
    return [replace(each, text=english(each.text)) for each in found]


def overtaken(driver, read, meanwhile):
    """The concerns, if *meanwhile* commits just before a *read* like "jobs.get"."""
    return driver.write_overtaken(
        read, lambda tx, *_: meanwhile(tx), driver.runtime.overview, driver.local_caller
    ).concerns


def about(kind, *facts):
    return AttentionItem(AttentionKind(kind), "report", *facts)


def fail_deliveries(driver, own=()):
    while taken := driver.write(deliveries.take_due, 1, (), own):
        deliveries.deliver(driver.runtime.store, Notifier("It answered 500."), *taken[0])


def test_the_overview_goes_by_a_persons_present_access(driver):
    driver.job()
    driver.finish(driver.running(), Status.FAILED)
    sam = person(driver, "sam")
    change(driver, "sam", groups=["other"])
    assert shown(driver, sam).concerns == shown(driver, sam).tracks == []
    assert shown(driver).now == driver.runtime.now()
    with pytest.raises(Unauthenticated):
        shown(driver, driver.former_admin())
    with pytest.raises(Forbidden):
        shown(driver, driver.service())


@pytest.mark.parametrize(
    ("labels", "more"), [((), ""), (("big", "gpu"), " It needs one labelled 'big', 'gpu'.")]
)
def test_work_without_a_worker(driver, labels, more):
    driver.job(runs_on=labels)
    driver.run()
    assert told(driver) == [about("no_worker", f"It has work that no live worker can run.{more}")]
    brokered = replace(driver.policy, brokered=True)
    assert driver.read(attention.find, driver.local_caller, brokered, "default") == ([], [])


def test_a_slot_that_nobody_fires(driver, clock):
    clock.now = due = driver.job(schedule="0 * * * *").next_fire_at
    clock.now += monitoring.STALLED
    assert shown(driver).concerns == []
    clock.advance("1s")
    assert told(driver) == [
        about("no_worker", "It is due, but no worker is firing schedules.", due)
    ]


@pytest.mark.parametrize(
    ("runs", "text"), [(1, "Its last run failed."), (2, "2 runs in a row have not succeeded.")]
)
def test_failed_runs(driver, clock, runs, text):
    driver.job()
    ended = [driver.finish(driver.running(), Status.FAILED) for _ in range(runs)]
    assert told(driver) == [about("failing", text, clock.now, ended[-1].id)]


def test_a_failed_step_names_its_workflow_only_within_the_grant(driver):
    driver.apply(definition(), flow("flow", {"a": step("report")}, group="flows"))
    driver.run("flow")
    work(driver, failing=["a"])
    assert [each.related_job for each in told(driver)] == [None]
    related = {each.subject: each.related_job for each in shown(driver).concerns}
    assert related["report"] == "flow"


def test_a_missed_slot(driver, clock, runtime):
    driver.job(schedule="0 * * * *", misfire=Misfire.SKIP)
    clock.advance("1h30m")
    driver.write(schedules.fire_due, runtime.calendar)
    [missed] = driver.executions()
    assert told(driver) == [about("missed", "Its last slot was missed.", clock.now, missed.id)]


def test_an_overdue_success(driver, clock, runtime):
    driver.job(expect_success_within=MINUTE)
    since = clock.now
    monitoring.check_successes(runtime.store, runtime.calendar)
    clock.advance("5m")
    monitoring.check_successes(runtime.store, runtime.calendar)
    text = "It has not succeeded within the time that is expected."
    assert told(driver) == [about("missed", text, since)]


def test_a_stuck_function_of_a_live_worker(driver, clock):
    driver.write(workers.report, Claimant("worker-1", stuck_jobs=(driver.job().id,)), "1.0", 8)
    text = "Its function does not stop; restart the worker worker-1, or isolate the job."
    assert told(driver) == [about("stuck", text)]
    clock.advance("1h")
    assert shown(driver).concerns == []


@pytest.mark.parametrize(
    ("tenant", "enrolled", "count"), [("default", True, 1), ("other", True, 0), ("other", False, 1)]
)
def test_an_enrolled_worker_is_believed_only_about_its_own_tenant(driver, tenant, enrolled, count):
    worker = Claimant("worker-1", tenant, stuck_jobs=(driver.job().id,), enrolled=enrolled)
    driver.write(workers.report, worker, "1.0", 8)
    assert len(shown(driver).concerns) == count


def test_a_slow_run(driver, clock, runtime):
    driver.job(warn_after=MINUTE, lease=60 * MINUTE)
    slow = driver.running()
    clock.advance("5m")
    monitoring.check_slow(runtime.store)
    text = "It is running for longer than it should."
    assert told(driver) == [about("slow", text, slow.started_at, slow.id)]


def test_a_request_for_approval(driver, clock):
    driver.job(approval=Approval(("team:sre",)))
    asking = driver.run()
    assert told(driver) == [about("approval", "olive asks to run it.", clock.now, asking.id)]
    assert shown(driver, person(driver, "vic", Role.VIEWER, teams=["sre"])).concerns == []


def test_a_failed_delivery_of_the_last_day(driver, clock):
    driver.job(notify=[HOOK])
    ended = driver.finish(driver.running())
    fail_deliveries(driver)
    text = "Sending to https://hooks.invalid failed: It answered 500."
    assert told(driver) == [about("delivery", text, clock.now, ended.id)]
    clock.advance("25h")
    assert shown(driver).concerns == []


def test_a_refusing_hook_and_its_old_secret_are_for_its_tenants_admins(driver, gate, http, clock):
    driver.job()
    hook = gate.hooks.create("shop", provider="github")
    gate.hooks.rotate("shop", overlap="1d")
    for _ in range(2):
        Sender(http, hook, clock).post(b"{")
    refusal, secret = shown(driver, driver.admin()).concerns
    [latest] = driver.read(lambda tx: tx.hook_deliveries.latest(hook.id, 1))
    reason = latest.verdicts[0].reason
    assert refusal == AttentionItem(
        AttentionKind.HOOK, "shop", reason, clock.now, id=hook.id, about=Subject.HOOK
    )
    text = "The hook's old secret expires soon, and its sender has not used the new one yet."
    ends = clock.now + timedelta(days=1)
    assert secret == replace(refusal, kind=AttentionKind.EXPIRING, text=text, time=ends)
    english(secret.text)
    assert told(driver) == []


@pytest.mark.parametrize(
    "left",
    [[], [definition()], [replace(definition("renamed"), renamed_from="report")]],
    ids=["pruned", "unsubscribed", "renamed"],
)
def test_a_jobs_refusal_stands_until_the_job_leaves_the_hook(driver, gate, http, clock, left):
    driver.job(on=(Subscription("shop"),))
    driver.switch(False)
    Sender(http, gate.hooks.create("shop", provider="bearer"), clock).post({})
    assert [(each.subject, each.related_job) for each in shown(driver).concerns] == [
        ("shop", "report")
    ]
    driver.apply(*left, prune=True)
    assert shown(driver).concerns == []


def test_a_token_whose_issuer_is_disabled(driver):
    token = driver.token(by=driver.admin("eve", can=["tokens:*"])).token
    driver.write(users.set_enabled, driver.local_caller, "eve", False)
    [found] = shown(driver).concerns
    text = f"The token {token.prefix} was issued by eve, who is disabled; rotate it."
    assert found == AttentionItem(
        AttentionKind.ISSUER_DISABLED, "ci", text, id=token.key_id, about=Subject.TOKEN
    )
    english(found.text)


def test_an_expiring_token_is_for_those_who_may_read_its_tenants_tokens(driver):
    driver.job()
    token = driver.token(lifetime=timedelta(days=1)).token
    [found] = shown(driver, driver.admin(can=["tokens:read"])).concerns
    text = f"The token {token.prefix} expires soon."
    assert found == AttentionItem(
        AttentionKind.EXPIRING, "ci", text, token.expires_at, id=token.key_id, about=Subject.TOKEN
    )
    english(found.text)
    assert told(driver) == shown(driver, driver.admin("bob")).concerns == []


def test_the_gates_own_alerts_are_for_the_admins_of_its_own_tenant(driver, clock, runtime):
    driver.job()
    own = [AlertReceiver(Secret("json://operators.invalid/hush"))]
    monitoring.check_disk(runtime.store, own, "machine", 0)
    fail_deliveries(driver, own)
    [found] = shown(driver, driver.admin()).concerns
    assert (found.subject, found.about) == (own[0].origin, Subject.RECEIVER)
    assert told(driver) == []


def test_a_receiver_is_called_by_its_name(driver):
    driver.job(notify=[replace(HOOK, name="billing")])
    driver.finish(driver.running())
    fail_deliveries(driver)
    assert [each.text for each in shown(driver).concerns] == [
        "Sending to billing failed: It answered 500."
    ]


def test_each_search_reads_only_one_more_than_is_listed(driver, gate, http, clock, monkeypatch):
    monkeypatch.setattr(attention, "LISTED", 1)
    monkeypatch.setattr(attention, "DELIVERIES_READ", 1)
    store, start = driver.runtime.store, clock.now
    own = [AlertReceiver(Secret(f"json://operators-{n}.invalid")) for n in range(3)]
    monitoring.check_disk(store, own, "machine", 0)
    eve = driver.admin("eve", can=["tokens:*"])
    for n in range(3):
        driver.job(f"failing-{n}", notify=[HOOK], expect_success_within=MINUTE)
        driver.finish(driver.running(f"failing-{n}"), Status.FAILED)
        driver.job(f"asking-{n}", approval=Approval(("ada",), 600 * MINUTE))
        driver.run(f"asking-{n}")
        driver.job(f"late-{n}", schedule="0 * * * *", misfire=Misfire.SKIP)
        driver.token(f"ci-{n}", eve, lifetime=timedelta(days=1))
        Sender(http, gate.hooks.create(f"shop-{n}", provider="github"), clock).post(b"{")
        gate.hooks.rotate(f"shop-{n}", overlap="1d")
    fail_deliveries(driver, own)
    monitoring.check_successes(store, driver.runtime.calendar)
    clock.advance("1h30m")
    monitoring.check_successes(store, driver.runtime.calendar)
    driver.write(schedules.fire_due, driver.runtime.calendar)
    clock.advance("1h")
    ada = driver.admin(can=["tokens:read"])
    driver.write(users.set_enabled, driver.local_caller, "eve", False)

    def count(search, *more):
        return driver.read(lambda tx: len(list(search(tx, ada, *more))))

    assert count(attention._without_worker, driver.policy) == 2
    assert count(attention._failing_jobs) == 2 + 2  # failing and missed
    assert count(attention._failed_deliveries, "default") == 2 + 2  # of jobs and of the gate
    failed = driver.read(lambda tx: tx.overview.failed_deliveries("default", None, start, 9))
    assert driver.read(lambda tx: len(list(attention._undelivered(tx, failed)))) == 2
    for search in (
        attention._overdue,
        attention._awaiting_approval,
        attention._failing_hooks,
        attention._expiring_tokens,
        attention._expiring_secrets,
        attention._tokens_of_disabled_issuers,
    ):
        assert count(search) == 2


def test_the_timeline_picks_among_granted_jobs_only(driver, clock, monkeypatch):
    monkeypatch.setattr(overview, "TRACKS", 3)
    for group in "default", "secret":
        driver.apply(
            *(definition(f"{group}-{n}", group=group) for n in ("bad", "worse", "old", "ran")),
            definition(f"{group}-soon", group=group, schedule="0 9 * * *"),
            definition(f"{group}-later", group=group, schedule="0 10 * * *"),
        )
        for name in "bad", "worse", "old", "ran":
            clock.advance("1s")
            status = Status.SUCCESS if name in ("old", "ran") else Status.FAILED
            driver.finish(driver.running(f"{group}-{name}"), status)
    tracks = shown(driver, person(driver, "sam", groups=["default"])).tracks
    assert [each.job_name for each in tracks] == ["default-ran", "default-soon", "default-worse"]


def test_the_timeline_looks_at_the_last_fifty_runs_and_leaves_out_pruned_jobs(driver):
    def drawn():
        return [each.job_name for each in shown(driver).tracks]

    driver.apply(definition("busy"), definition("rare"))
    driver.cancel(driver.run("rare"))
    multiply(driver, driver.cancel(driver.run("busy")), 48)
    assert drawn() == ["busy", "rare"]
    driver.cancel(driver.run("busy"))
    assert drawn() == ["busy"]
    driver.apply(definition("rare"), prune=True)
    assert drawn() == []


def test_the_timeline_draws_a_workflow_without_its_inline_steps(driver):
    driver.apply(inline_flow("flow", "a"))
    driver.run("flow")
    work(driver, failing=["a"])
    assert [each.job_name for each in shown(driver).tracks] == ["flow"]


@pytest.mark.counts_rows
def test_it_costs_no_more_as_the_history_grows(driver, clock):
    driver.job()
    costs = []
    for count in overview.RUNS_READ, 3000:
        ended = driver.cancel(driver.run())
        multiply(driver, ended, count)
        costs.append(work_of(driver, driver.runtime.overview, driver.local_caller)[1])
        clock.advance("1s")
    assert costs[1] < costs[0] * 2 + 20


def test_a_failure_is_listed_after_its_execution_has_been_removed(driver, clock, runtime):
    driver.job()
    failed = driver.finish(driver.running(), Status.FAILED)
    clock.advance("400d")
    retention.purge(runtime.store, runtime.blobs, runtime.policy)
    assert told(driver) == [about("failing", "Its last run failed.", failed.triggered_at)]


def test_a_job_that_is_disabled_meanwhile_is_not_due(driver, clock, runtime):
    driver.job(schedule="0 * * * *")
    clock.advance("2h")

    def disable(tx):
        jobs.set_enabled(tx, driver.local_caller, runtime.calendar, "report", False)

    assert overtaken(driver, "jobs.get", disable) == []


def test_what_expires_first_comes_first_even_if_a_hook_is_revoked_meanwhile(driver, gate):
    driver.token(lifetime=timedelta(days=2))
    gate.hooks.create("shop", provider="github")
    gate.hooks.rotate("shop", overlap="1d")
    assert [each.subject for each in shown(driver).concerns] == ["shop", "ci"]
    found = overtaken(driver, "hooks.get", lambda tx: hooks.revoke(tx, driver.local_caller, "shop"))
    assert found[-1].subject == "ci"
