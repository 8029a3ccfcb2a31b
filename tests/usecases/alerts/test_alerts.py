"""Which alerts go into the outbox, and how few."""

import json
from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.receivers import AlertReceiver, EventType, Webhook
from oncegate.domain.jobs.targets import Command, OnDevice
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.jobs import schedules
from oncegate.usecases.upkeep import monitoring
from oncegate.usecases.workers import workers
from tests.support.driver import Notifier
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)
CHAT = AlertReceiver(Secret("json://chat.invalid/hush"))
OWN = [AlertReceiver(Secret("json://operators.invalid/hush"))]
HOOK = Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")


def hook(*events):
    return Webhook(HOOK.url, "HOOK_SECRET", frozenset(map(EventType, events)))


@pytest.fixture
def sent(driver, runtime, clock):
    """Empties the outbox. An alert is given as its text, and a webhook as its type."""

    def sent():
        notifier = Notifier()
        while (pause := driver.read(deliveries.seconds_until_due)) is not None:
            clock.now += timedelta(seconds=pause)
            for each in driver.write(deliveries.take_due, 100, (), OWN):
                deliveries.deliver(runtime.store, notifier, *each)
        return [shown(receiver, payload) for receiver, _, payload in notifier.sent]

    def shown(receiver, payload):
        if isinstance(receiver, Webhook):
            return json.loads(payload)["type"]
        alert = Alert.from_json(payload)
        return f"{alert.title}\n{alert.body('https://gate.invalid')}"

    return sent


def titles(texts):
    return [text.splitlines()[0] for text in texts]


def on_three_nodes(check, *arguments):
    at_once(*[partial(check, *arguments)] * 3)


def test_an_alert_says_what_happened_and_where_to_look(driver, clock, sent):
    driver.job(notify=[CHAT, AlertReceiver(Secret("json://mail.invalid"), output=True)], lease=HOUR)
    running = driver.running()
    clock.advance("1m5s")
    printed = b"x" * 200_000 + b"".join(b"\n\x1b[31mline %d" % n for n in range(30)) + b"\n"
    reason = message("exit_code", "The command exited with code 3.")
    driver.tell(running, Outcome(Status.FAILED, reason, 3), printed)
    plain, with_output = sorted(sent(), key=len)
    assert plain.splitlines() == [
        "report failed",
        "Job: report",
        "Time: 2027-01-04 08:01 UTC",
        "Status: FAILED",
        "Reason: The command exited with code 3.",
        "Exit code: 3",
        "Duration: 1m5s",
        f"https://gate.invalid/tasks/executions/{running.id}",
    ]
    tail = [f"line {n}" for n in range(10, 30)]
    assert with_output.splitlines() == [*plain.splitlines(), "", "The output ends with:", *tail]


def test_three_hours_of_failing_send_four_alerts_at_most_and_then_recovered(driver, clock, sent):
    driver.job(notify=[CHAT])
    alerts = []
    for _ in range(181):
        driver.finish(driver.running(), Status.FAILED)
        alerts += sent()
        clock.advance("1m")
    driver.finish(driver.running())
    driver.finish(driver.running())
    alerts += sent()
    assert titles(alerts) == ["report failed"] * 4 + ["report has recovered"]
    assert "Failures: 61 since 2027-01-04 08:00 UTC" in alerts[1]
    assert "Failures: 181 since" in alerts[4]
    driver.finish(driver.running(), Status.FAILED)
    assert titles(sent()) == ["report failed"]


def test_a_clock_that_is_set_back_does_not_silence_a_job(driver, clock, sent):
    driver.job(notify=[CHAT])
    driver.finish(driver.running(), Status.FAILED)
    assert len(sent()) == 1
    clock.now -= timedelta(days=3)
    driver.finish(driver.running(), Status.FAILED)
    assert len(sent()) == 1


def test_webhooks_are_never_thinned_out_and_get_only_what_they_asked_for(driver, sent):
    driver.job(notify=[HOOK, hook("recovered")])
    for status in Status.FAILED, Status.FAILED, Status.FAILED, Status.SUCCESS, Status.SUCCESS:
        driver.finish(driver.running(), status)
    assert sorted(sent()) == [
        *["execution.failure"] * 3,
        "execution.recovered",
        *["execution.success"] * 2,
    ]


def test_a_person_hears_once_of_a_success_that_is_also_a_recovery(driver, sent):
    both = frozenset({EventType.SUCCESS, EventType.RECOVERED})
    driver.job(notify=[AlertReceiver(CHAT.to, both)])
    driver.finish(driver.running(), Status.FAILED)
    driver.finish(driver.running())
    assert titles(sent()) == ["report has recovered"]


def test_an_outage_over_slots_sends_one_missed_however_many_nodes_return(
    driver, runtime, clock, sent
):
    driver.job(notify=[CHAT, HOOK], schedule="0 2 * * *")
    clock.advance("3d")
    on_three_nodes(driver.write, schedules.fire_due, runtime.calendar)
    [alert] = sent()
    assert alert.startswith("report missed a run\n")
    assert "Scheduled for: 2027-01-05 02:00 UTC" in alert
    driver.finish(driver.running())
    assert sorted(titles(sent())) == ["execution.success", "report has recovered"]


def test_no_success_in_time_is_missed_once(driver, runtime, clock, sent):
    check = partial(on_three_nodes, monitoring.check_successes, runtime.store, runtime.calendar)
    driver.job(notify=[CHAT, hook("missed")], expect_success_within=timedelta(hours=26))
    check()
    clock.advance("20h")
    driver.finish(driver.running())
    clock.advance("26h")
    check()
    assert sent() == []
    for _ in range(2):
        clock.advance("2h")
        check()
    assert sorted(titles(sent())) == ["job.missed", "report has not succeeded in time"]
    driver.finish(driver.running())
    assert titles(sent()) == ["report has recovered"]


def test_nothing_is_expected_of_a_job_while_it_is_disabled(driver, runtime, clock, sent):
    driver.job(notify=[CHAT], expect_success_within=HOUR)
    for enabled in True, False, True:
        driver.switch(enabled)
        monitoring.check_successes(runtime.store, runtime.calendar)
        clock.advance("50m")
    assert sent() == []
    clock.advance("11m")
    monitoring.check_successes(runtime.store, runtime.calendar)
    assert len(sent()) == 1


def test_jobs_are_checked_a_batch_at_a_time(driver, runtime, clock, sent, monkeypatch):
    monkeypatch.setattr(monitoring, "BATCH", 2)
    for name in "abcde":
        driver.job(name, notify=[hook("missed")], expect_success_within=HOUR)
        driver.job(f"other-{name}", description='"expect_success_within":"PT1S"')
    for _ in range(2):
        batches, after = 1, 0
        while after := monitoring.check_successes(runtime.store, runtime.calendar, after):
            batches += 1
        clock.advance("2h")
    assert (batches, sent()) == (3, ["job.missed"] * 5)


def test_a_slow_run_is_announced_once(driver, runtime, clock, sent):
    rules = {"warn_after": timedelta(minutes=20), "lease": timedelta(days=9), "timeout": None}
    driver.job(notify=[CHAT, HOOK, hook("slow")], **rules)
    running = driver.running()
    for pause, expected in [
        ("20m", []),
        ("1m", ["execution.slow", "report is slow"]),
        ("23h", []),
        ("23h", []),
    ]:
        clock.advance(pause)
        on_three_nodes(monitoring.check_slow, runtime.store)
        assert sorted(titles(sent())) == expected
    driver.finish(running)
    assert sent() == ["execution.success"]


def test_a_wait_for_approval_is_announced_with_its_link(driver, sent):
    driver.job(notify=[CHAT, HOOK])
    waiting = driver.run()
    driver.write(deliveries.announce_approval, waiting)
    [alert] = sent()
    assert alert.startswith("report is waiting for approval\n")
    assert alert.endswith(f"/tasks/executions/{waiting.id}")


def test_an_approval_says_who_asks_and_with_which_parameters_that_are_not_secret(driver, sent):
    params = Param("account"), Param("password", secret=True)
    driver.job(notify=[CHAT], params=params, approval=Approval(("sam",)))
    driver.run(account="ada\nParameter x: 1", password="hush-hush-hush")
    [alert] = sent()
    assert "Asked for by: olive" in alert.splitlines()
    listed = [line for line in alert.splitlines() if line.startswith("Parameter")]
    assert listed == ['Parameter account: "ada\\nParameter x: 1"']
    assert "hush" not in alert


@pytest.mark.parametrize(
    ("name", "value"), [("api_token", "hush-hush"), ("source", "ftp://ada:hush-hush@files")]
)
def test_an_approval_hides_a_parameter_that_looks_like_a_secret(driver, sent, name, value):
    driver.job(notify=[CHAT], params=(Param(name),), approval=Approval(("sam",)))
    driver.run(**{name: value})
    [alert] = sent()
    assert f"Parameter {name}: ***" in alert.splitlines()


def test_a_devices_own_words_reach_only_a_receiver_that_asked_for_output(driver, sent):
    driver.job(target=OnDevice(), notify=[CHAT, AlertReceiver(Secret("json://b"), output=True)])
    waiting = driver.run()
    failed = waiting.conclude(Outcome(Status.FAILED, "hush: wrong"), waiting.triggered_at)
    driver.write(deliveries.announce, failed)
    assert sorted("hush" in alert for alert in sent()) == [False, True]


def test_times_are_in_the_jobs_zone(driver, runtime, clock, sent):
    driver.job(notify=[CHAT], schedule="0 7 * * *", timezone="Europe/Amsterdam")
    clock.advance("1d")
    driver.write(schedules.fire_due, runtime.calendar)
    [alert] = sent()
    assert "Scheduled for: 2027-01-05 07:00 CET" in alert
    assert "UTC" not in alert


@pytest.mark.parametrize(("runs", "state"), [(20, "succeeding"), (21, "failing")])
def test_a_job_that_fails_every_other_run_is_said_to_flap_and_then_to_be_steady(
    driver, runtime, clock, sent, runs, state
):
    driver.job(notify=[CHAT, hook("failure", "recovered")])
    told = []
    for run in range(runs):
        driver.finish(driver.running(), Status.SUCCESS if run % 2 else Status.FAILED)
        monitoring.check_flapping(runtime.store)
        told += titles(sent())
        clock.advance("2m")
    alerts = [each for each in told if each.startswith("report")]
    assert alerts == [*["report failed", "report has recovered"] * 2, "report is flapping"]
    assert len(told) - len(alerts) == runs
    clock.advance("30m")
    driver.write(monitoring.purge, driver.policy)
    on_three_nodes(monitoring.check_flapping, runtime.store)
    assert titles(sent()) == [f"report has stopped flapping, and is {state}"]


def test_flapping_that_goes_on_is_told_hourly_and_rare_failures_never_flap(driver, clock, sent):
    for name, pause in ("often", "10m"), ("rarely", "31m"):
        driver.job(name, notify=[CHAT])
        told = []
        for run in range(18):
            driver.finish(driver.running(name), Status.SUCCESS if run % 2 else Status.FAILED)
            told += titles(sent())
            clock.advance(pause)
        flaps = told.count(f"{name} is flapping")
        assert (len(told), flaps) == ((7, 3) if name == "often" else (18, 0))


def test_a_receiver_whose_address_was_mended_hears_of_the_next_failure(driver, sent):
    for address in "json://mistyped.invalid", "json://mended.invalid":
        driver.job(notify=[AlertReceiver(Secret(address))])
        driver.finish(driver.running(), Status.FAILED)
        assert titles(sent()) == ["report failed"]


def test_tokens_about_to_expire_are_announced_once_and_together(driver, runtime, clock, sent):
    soon = [driver.token(name) for name in ("ci", "erp")]
    driver.revoke(driver.token("revoked").token.key_id)
    clock.advance("82d")
    driver.token("brief", lifetime=timedelta(days=2))
    monitoring.check_tokens(runtime.store, OWN)
    assert sent() == []
    for _ in range(2):
        clock.advance("1d1h")
        on_three_nodes(monitoring.check_tokens, runtime.store, OWN)
    [alert] = sent()
    assert alert.startswith("2 tokens are about to expire\n")
    assert all(each.token.key_id in alert for each in soon)


def test_a_low_disk_is_announced_once_while_it_lasts(runtime, clock, sent):
    for pause, free, count in [
        ("1s", 2**31, 0),
        ("1s", 2**20, 1),
        ("20h", 2**20, 0),
        ("20h", 2**20, 0),
        ("25h", 2**20, 1),
    ]:
        clock.advance(pause)
        on_three_nodes(monitoring.check_disk, runtime.store, OWN, "app-1", free)
        assert titles(sent()) == ["A disk is nearly full"] * count


def test_work_that_no_worker_can_run_is_announced_once_after_a_grace(driver, runtime, clock, sent):
    driver.job("dump", target=Command(("true",), "/", user="postgres"))
    driver.job()
    driver.run("dump")
    driver.run()
    since, alerts = {}, []
    for _ in range(4):
        driver.write(workers.report, Claimant("worker-1"), "1.0", 8)
        since, *_ = at_once(*[partial(monitoring.check_unserved, runtime.store, OWN, since)] * 3)
        alerts.append([alert.splitlines()[1:-1] for alert in sent()])
        clock.advance("3m")
    assert alerts == [[], [], [["Job: dump"]], []]


def test_a_receiver_that_is_given_up_on_is_announced_once(driver, runtime, sent):
    class Gone:
        def send(self, *_):
            return SendResult(False, "It answered 410.", gone=True)

    driver.job(notify=[HOOK])
    for _ in range(3):
        driver.cancel(driver.run())
    for taken in driver.write(deliveries.take_due, 10):
        deliveries.deliver(runtime.store, Gone(), *taken, OWN)
    [(alert, receiver)] = driver.write(deliveries.take_due, 10, (), OWN)
    assert "Receiver: https://hooks.invalid" in Alert.from_json(alert.payload).lines
    deliveries.deliver(runtime.store, Gone(), alert, receiver, OWN)
    assert sent() == []


def test_what_is_over_is_purged_and_what_is_pending_is_not(driver, runtime, clock, sent):
    monitoring.check_disk(runtime.store, OWN, "sent", 0)
    assert len(sent()) == 1
    monitoring.check_disk(runtime.store, OWN, "pending", 0)
    assert driver.write(monitoring.purge, driver.policy) == 0
    clock.advance("31d")
    assert driver.write(monitoring.purge, driver.policy) == 4  # three conditions, one delivery
    assert ["pending" in alert for alert in sent()] == [True]


def test_a_heartbeat_is_withheld_while_a_slot_is_overdue(driver, runtime, clock):
    assert driver.read(monitoring.schedules_fire)
    driver.job(schedule="* * * * *")
    clock.advance("2m")
    assert not driver.read(monitoring.schedules_fire)
    driver.write(schedules.fire_due, runtime.calendar)
    assert driver.read(monitoring.schedules_fire)
