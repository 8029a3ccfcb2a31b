"""What an enrolled worker may claim, report and learn."""

from datetime import timedelta

import pytest

from oncegate.domain.errors import Forbidden, InvalidToken
from oncegate.domain.jobs.params import Param
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.ports.work import Ack, Reply
from oncegate.ports.worker_protocol import Announcement, CheckInAnswer, News
from oncegate.usecases.access import authentication
from oncegate.usecases.workers import attempts, devices, enrolled
from tests.support.driver import HERE, report_on
from tests.support.enrolled import PROFILE, Remote
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

WEB = ("web",)


@pytest.fixture
def web(driver):
    driver.job(runs_on=WEB)
    return Remote(driver)


def success(execution):
    return report_on(execution, NewOutput.of(b"done"), Outcome(Status.SUCCESS))


def names(executions):
    return [each.job_name for each in executions]


def test_it_takes_only_granted_jobs_of_its_tenant_that_name_its_labels(driver):
    for name, labels in ("withheld", WEB), ("db", ("db",)), ("plain", ()), ("report", WEB):
        driver.job(name, runs_on=labels)
        driver.run(name)
    driver.abroad.job(runs_on=WEB)
    driver.abroad.run()
    [held] = Remote(driver, jobs=["db", "plain", "report"], groups=()).claim()
    assert (held.tenant, held.job_name) == ("default", "report")


def test_its_jobs_take_turns_from_one_check_in_to_the_next(driver, web):
    driver.job("backup", runs_on=WEB)
    for name in "backup", "backup", "report", "report":
        driver.run(name)
    taken = [each for key in "abcd" for each in web.claim(key, free=1)]
    assert names(taken) == ["report", "backup", "report", "backup"]


def test_a_full_pool_is_no_work(driver, web, apply):
    apply("pools.db = 1\n[jobs]", "pools.toml")
    driver.job(runs_on=WEB, pool="db")
    driver.run(), driver.run()
    assert (len(web.claim()), web.news("b")) == (1, None)


def test_a_label_that_is_taken_away_while_a_request_waits_claims_nothing(driver, web):
    driver.run()
    web.relabel("db")
    stale = attempts.Enrolled(web.caller, PROFILE)
    assert driver.write(attempts.claim_next, stale, driver.policy).claimed == []


def test_a_key_is_used_only_by_a_claim(driver, web):
    assert web.check_in(free=1) == CheckInAnswer(Reply(), key_used=False)
    driver.run()
    assert web.check_in(free=1).key_used


def test_a_repeated_key_renews_and_returns_what_it_still_holds_and_claims_no_more(
    driver, web, clock
):
    for _ in range(4):
        driver.run()
    ended, *held = web.claim(free=3)
    web.check_in(success(ended), key="b")
    clock.advance("5s")
    again = web.claim(free=3)
    assert [(each.id, each.lease_ends_at) for each in again] == [
        (each.id, each.lease_ends_at + timedelta(seconds=5)) for each in held
    ]
    answer = web.check_in(*map(success, held), free=3)
    assert (answer.key_used, answer.reply.assignments) == (True, ())
    assert driver.executions()[-1].status is Status.ACCEPTED


def test_a_lost_answer_is_given_again_with_its_secrets(driver, web):
    driver.job(runs_on=WEB, params=(Param("pin", secret=True),))
    driver.run(pin="open-sesame")
    first = web.check_in(free=1)
    assert (len(first.reply.assignments), web.check_in(free=1)) == (1, first)


def test_an_outcome_is_stored_and_its_repeat_is_acknowledged_alike(driver, web):
    driver.run()
    [held] = web.claim()
    for _ in range(2):
        assert web.check_in(success(held), key="b").reply.acks == (Ack(held.id, 1, ended=True),)
    assert driver.stored(held).status is Status.SUCCESS


def test_a_report_on_anothers_attempt_neither_changes_nor_locks_it(driver, web):
    driver.run()
    [foreign], locked = Remote(driver, "web-2").claim(), []
    noting = "executions.lock_all", lambda _, ids: locked.extend(ids)
    done = driver.write_overtaken(*noting, enrolled.check_in, *web.request(success(foreign)))
    assert (done.answer.reply.acks, done.deferred, locked) == ((Ack(foreign.id, 1),), [], [])
    assert driver.stored(foreign) == foreign


def test_it_hears_of_its_cancelled_attempts_until_it_says_that_it_knows(driver, web):
    driver.run(), driver.run()
    cancelled, _ = web.claim()
    driver.cancel(cancelled)
    assert web.check_in(key="b").reply.cancelled == {cancelled.id}
    assert web.news("b") == News(False, frozenset({cancelled.id}))
    assert web.news("b", cancelled=[cancelled.id]) is None


def test_a_watch_with_a_key_tells_of_ready_work_and_of_a_lost_answer(driver, web):
    assert web.news() is None
    driver.run()
    assert (web.news(), web.news(key=None)) == (News(has_work=True), None)
    web.claim()
    assert (web.news(), web.news("b")) == (News(has_work=True), None)


def test_a_watch_ends_when_a_retry_falls_due(driver, web, clock):
    driver.job(runs_on=WEB, retries=1)
    driver.run()
    [held] = web.claim()
    web.check_in(report_on(held, NewOutput(), Outcome(Status.FAILED)), key="b")
    assert web.news("b") is None
    clock.now = driver.stored(held).due_at
    assert web.news("b") == News(has_work=True)


def test_a_watch_ends_when_the_labels_change(web):
    web.relabel("db")
    assert web.news() == News(has_work=True)


@pytest.mark.parametrize("ask", [Remote.check_in, Remote.news])
def test_a_disabled_worker_and_another_kind_of_device_are_refused(driver, web, ask):
    web.disable()
    with refused(InvalidToken):
        ask(web)
    till, secret = driver.device()
    web.caller, _ = driver.read(authentication.admit_device, secret, till.id, HERE)
    with pytest.raises(Forbidden):
        ask(web)


def test_a_revoked_worker_is_no_longer_listed(driver, web):
    driver.write(enrolled.announce, web.caller, PROFILE, Announcement("1.0", 8))
    assert driver.read(lambda tx: tx.workers.get(web.caller.actor))
    driver.write(devices.revoke, driver.local_caller, web.id)
    assert driver.read(lambda tx: tx.workers.get(web.caller.actor)) is None
