"""The commit of a delivery, which checks again what the proof and the matching relied on."""

from functools import partial

import pytest

from oncegate.domain import filters
from oncegate.domain.access.principals import HookPrincipal
from oncegate.domain.errors import InvalidCredentials
from oncegate.domain.hooks import hook_plans
from oncegate.domain.hooks.hook_deliveries import POSTPONED, DeliveryOutcome, Verdict
from oncegate.domain.hooks.providers.base import HookEvent, Memory
from oncegate.domain.jobs.params import ChoicesFrom, Param
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.subscriptions import Subscription
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.hooks import hook_deliveries, hooks
from oncegate.usecases.workers import attempts
from tests.support.driver import HERE, WORKER, definition, report_on
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

ON = (Subscription("shop"),)


@pytest.fixture
def sender(driver):
    hook = driver.write(hooks.create, driver.local_caller, "shop", "bearer", None)[0].hook
    return HookPrincipal(hook.tenant, hook.id, hook.name, hook.provider, hook.generation, HERE)


def plan(*jobs, key=b"1", memory=Memory.RETENTION):
    return hook_plans.plan("shop", HookEvent(key, None, {}, memory), jobs)


def record(driver, sender, *plans, write=None):
    return (write or driver.write)(hook_deliveries._record, sender, driver.policy, plans)


def test_a_start_is_audited_with_its_hook_and_job(driver, sender):
    job = driver.job(on=ON)
    [verdict] = record(driver, sender, plan(job)).verdicts
    facts = {"job": "report", "hookId": sender.hook_id}
    assert driver.last_event() == (
        "execution.start",
        "hook:shop",
        verdict.execution_id,
        None,
        facts,
    )
    assert driver.events()[-1].job_id == job.id


def test_a_hook_that_has_ended_starts_nothing_logs_nothing_and_takes_no_lock(driver, sender):
    def revoke(tx, *_):
        waits.append(hooks.revoke(tx, driver.local_caller, "shop"))

    planned, waits = plan(driver.job(on=ON)), []
    overtaken = partial(driver.write_overtaken, "hook_deliveries.lock_receipt", revoke)
    with refused(InvalidCredentials):
        record(driver, sender, planned, write=overtaken)
    driver.write(hooks.revoke, driver.local_caller, "shop")
    with refused(InvalidCredentials):
        record(driver, sender, planned, write=overtaken)
    with refused(InvalidCredentials):
        driver.write(hook_deliveries._record_unreadable, sender, "The body is empty.")
    assert (len(waits), list(driver.executions())) == (1, [])


def test_a_job_that_is_disabled_pruned_or_another_tenants_is_not_started(driver, sender):
    jobs = driver.job("off", on=ON), driver.job("gone", on=ON), driver.abroad.job(on=ON)
    driver.switch(False, "off")
    driver.apply(definition("off", on=ON), prune=True)
    for job in jobs:
        with pytest.raises(hook_deliveries._Outdated):
            record(driver, sender, plan(job))


def test_a_repeat_starts_nothing_while_its_event_is_remembered(driver, sender, clock):
    planned, outcomes = plan(driver.job(on=ON), memory=Memory.BRIEF), []
    for wait in "1s", "299s", "1s":
        clock.advance(wait)
        outcomes.append(record(driver, sender, planned).outcome)
    assert outcomes == ["started", "repeat", "started"]


def test_events_are_taken_by_key_and_those_past_the_limit_are_left_for_a_repeat(
    driver, sender, monkeypatch
):
    monkeypatch.setattr(hook_deliveries, "MAX_STARTS", 2)
    plans = [plan(driver.job(name, on=ON), key=name.encode()) for name in "cba"]
    delivery = record(driver, sender, *plans, plan(key=b"d"))
    assert [each.job for each in delivery.verdicts if each.execution_id] == ["b", "a"]
    assert POSTPONED in delivery.verdicts
    assert [each.job for each in record(driver, sender, *plans).verdicts] == ["c", None]


def test_the_pools_are_locked_first_and_then_the_jobs_by_their_ids(driver, sender, apply):
    apply("""
        pools.db = 1
        defaults = { command = "true", overlap = "queue", on = { hook = "shop" } }
        jobs = { a = {}, b = { pool = "db" } }
        """)
    first, second = map(driver.stored_job, "ab")
    locks = record(driver, sender, plan(second, first), write=driver.locks_of)
    assert locks[:3] == [("pools", "default"), ("jobs", first.id), ("jobs", second.id)]


def test_the_log_is_filtered_and_read_from_either_end(driver, sender):
    def events(**where):
        details = "shop", EVERYTHING, filters.HookDeliveries(**where)
        page = driver.read(hooks.deliveries, driver.local_caller, *details)
        return [delivery.event for delivery in page.records]

    for event in "push", "ping", "tag_push":
        record(driver, sender, hook_plans.plan("shop", HookEvent(b"1", event, {}), []))
    assert events(event="push") == ["tag_push", "push"]
    assert events(sort="oldest") == ["push", "ping", "tag_push"]


def test_a_body_may_recur_but_not_under_another_events_name(driver, sender):
    def deliver(key, name):
        event = HookEvent(key, name, {}, Memory.LASTING, body_key=b"body")
        return record(driver, sender, hook_plans.plan("shop", event, [job]))

    job = driver.job(on=ON)
    assert [deliver(key, "create").outcome for key in (b"1", b"2")] == ["started", "started"]
    [replayed] = deliver(b"3", "delete").verdicts
    assert replayed.reason == "This body first arrived as another event."
    assert len(driver.executions()) == 2


def test_a_start_that_the_overlap_rule_skips_is_logged_with_its_reason(driver, sender):
    job = driver.job(on=ON, overlap=Overlap.SKIP)
    driver.running()
    [verdict] = record(driver, sender, plan(job)).verdicts
    skipped = driver.executions()[-1]
    assert skipped.reason
    assert verdict == Verdict(DeliveryOutcome.SKIPPED, "report", skipped.reason, skipped.id)


def test_a_value_that_leaves_the_choices_meanwhile_is_not_started(driver, sender):
    def list_none(tx, *_):
        end = report_on(listing, NewOutput(), Outcome(Status.SUCCESS, result='{"names": []}'))
        attempts.report(tx, WORKER, driver.policy, [end])

    driver.job("hosts")
    driver.tell(driver.running("hosts"), Outcome(Status.SUCCESS, result='{"names": ["web"]}'))
    listing = driver.running("hosts")
    host = Param("host", default="web", choices_from=ChoicesFrom("jobs.hosts.names"))
    planned = plan(driver.job(on=ON, params=(host,)))
    overtaken = partial(driver.write_overtaken, "hook_deliveries.lock_receipt", list_none)
    with pytest.raises(hook_deliveries._Outdated):
        record(driver, sender, planned, write=overtaken)
