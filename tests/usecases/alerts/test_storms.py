"""Many alerts at once, and receivers that are down."""

from datetime import timedelta

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.alerts.deliveries import PER_KIND, DeliveryStatus
from oncegate.domain.errors import Forbidden, JobNotFound
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.receivers import AlertReceiver, ReceiverKind, Webhook
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.jobs import receivers
from oncegate.usecases.upkeep import monitoring
from tests.support.driver import Notifier, definition
from tests.support.people import person
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

CHAT = AlertReceiver(Secret("json://chat.invalid/hush"))
HOOK = Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")
DOWN = "It answered 502."


def define(driver, count, notify=(CHAT,), prefix="job"):
    names = [f"{prefix}-{n}" for n in range(count)]
    driver.apply(*(definition(name, notify=notify) for name in names))
    return names


def fail(driver, *names):
    return [driver.finish(driver.running(name), Status.FAILED) for name in names]


def send(driver, error=None, own=()):
    """Send what is due at this moment, and return the messages that are alerts."""
    notifier = Notifier(error)
    while taken := driver.write(deliveries.take_due, 200, (), own):
        for each in taken:
            deliveries.deliver(driver.runtime.store, notifier, *each)
    return [Alert.from_json(text) for to, _, text in notifier.sent if to.kind == "alert"]


def statuses(driver, executions):
    return {each.status for run in executions for each in driver.detail(run).deliveries}


def test_a_storm_is_a_few_messages_that_name_every_job(driver, clock):
    names, messages, failed = define(driver, 32), [], []
    for name in names:
        failed += fail(driver, name)
        messages += send(driver)
        clock.now += timedelta(seconds=0.25)
    assert driver.read(deliveries.seconds_until_due) == 1
    clock.advance("1s")
    messages += send(driver)
    assert [each.title for each in messages] == [
        "job-0 failed",
        *(f"{count} alerts: {count} failed" for count in (8, 12, 11)),
    ]
    listed = [item.split()[0] for each in messages for item in each.items]
    assert listed == names[1:]
    assert statuses(driver, failed) == {DeliveryStatus.DELIVERED}


def test_a_few_alerts_at_once_keep_their_details(driver, clock):
    fail(driver, *define(driver, 3))
    told = []
    for pause in "2s", "3s", "1s":
        told += [each.title for each in send(driver)]
        clock.advance(pause)
    assert sorted(told) == ["job-0 failed", "job-1 failed", "job-2 failed"]


def test_a_digest_holds_one_tenants_alerts_for_one_receiver_and_webhooks_stay_single(driver):
    other = AlertReceiver(Secret("json://other.invalid"))
    for tenant, prefix, notify in [
        (driver, "ours", [CHAT, HOOK]),
        (driver, "apart", [other]),
        (driver.abroad, "theirs", [CHAT]),
    ]:
        for name in define(tenant, 4, notify, prefix):
            tenant.tell(tenant.running(name), Outcome(Status.FAILED, "Error: hush"), b"hush")
    taken = [each for each, _ in driver.write(deliveries.take_due, 200)]
    hooks = [each for each in taken if each.destination.kind is ReceiverKind.WEBHOOK]
    assert [len(each.deliveries) for each in hooks] == [1] * 4
    digests = [Alert.from_json(each.payload) for each in taken if each not in hooks]
    named = sorted([item.split("-")[0] for item in each.items] for each in digests)
    assert named == [["apart"] * 4, ["ours"] * 4, ["theirs"] * 4]
    assert not any("hush" in each.payload for each in taken)


def test_an_approval_waits_neither_for_a_gap_nor_for_senders_that_hang(driver):
    hung = [AlertReceiver(Secret(f"s{n}://a")) for n in range(PER_KIND[ReceiverKind.ALERT] - 1)]
    driver.job(notify=[CHAT, *hung])
    fail(driver, "report")
    sending = [each.destination for each, _ in driver.write(deliveries.take_due, 200)]
    driver.job("deploy", notify=[CHAT], approval=Approval(("sam",)))
    driver.run("deploy")
    assert driver.read(deliveries.seconds_until_due, sending) == 0
    [(dispatch, _)] = driver.write(deliveries.take_due, 200, sending)
    assert Alert.from_json(dispatch.payload).title == "deploy is waiting for approval"


def test_of_nodes_at_once_one_takes_the_digest_and_its_death_loses_nothing(driver, clock):
    failed = fail(driver, *define(driver, 5))
    taken = at_once(*[lambda: driver.write(deliveries.take_due, 200)] * 3)
    assert [len(each.deliveries) for node in taken for each, _ in node] == [5]
    clock.advance("30s")
    assert [each.title for each in send(driver)] == ["5 alerts: 5 failed"]
    assert statuses(driver, failed) == {DeliveryStatus.DELIVERED}


@pytest.fixture
def waiting(driver, clock):
    """An execution whose alert and webhook have been refused so often that they wait 30 minutes."""
    driver.job(notify=[CHAT, HOOK])
    [failed] = fail(driver, "report")
    for pause in "2s", "10s", "1m", "5m", "2s":
        send(driver, DOWN)
        clock.advance(pause)
    assert driver.read(deliveries.seconds_until_due) == 1798
    return failed


def test_a_receiver_that_is_back_hears_of_the_next_failure_and_of_what_waited(driver, waiting):
    [again] = fail(driver, "report")
    assert [each.title for each in send(driver)] == ["report failed"] * 2
    fail(driver, "report")
    assert driver.detail(again).deliveries[0].delivered_at
    assert send(driver) == []


def test_an_accepted_test_releases_what_waits(driver, waiting):
    for error, status in (DOWN, DeliveryStatus.PENDING), (None, DeliveryStatus.DELIVERED):
        receivers.try_job(driver.runtime.store, Notifier(error), driver.local_caller, "report")
        send(driver)
        assert statuses(driver, [waiting]) == {status}


def test_send_now_is_recorded_spends_no_retry_and_leaves_a_send_under_way_alone(driver, waiting):
    for _ in range(12):
        assert driver.write(receivers.send_now, driver.local_caller, "report") == 2
        send(driver, DOWN)
    assert driver.last_event() == ("delivery.send_now", "olive", "report", None, {"deliveries": 2})
    assert driver.write(receivers.send_now, driver.local_caller) == 2
    assert len(driver.write(deliveries.take_due, 200)) == 2
    assert driver.write(receivers.send_now, driver.local_caller) == 0


def test_send_now_takes_an_operator_and_keeps_to_their_grant_and_tenant(driver, waiting):
    driver.job("tidy")
    sam = person(driver, "sam", jobs=["tidy"])
    for stranger in sam, driver.abroad.local_caller:
        assert driver.write(receivers.send_now, stranger) == 0
        with pytest.raises(JobNotFound):
            driver.write(receivers.send_now, stranger, "report")
    with pytest.raises(Forbidden):
        driver.write(receivers.send_now, person(driver, "vic", Role.VIEWER))
    assert driver.write(receivers.send_now, person(driver, "ida", jobs=["report"])) == 2


@pytest.fixture
def refused_once(driver):
    """Two webhooks of `job-0`, one of `job-1` and two of the gate's own alerts wait for a retry."""
    own = [AlertReceiver(Secret(f"json://operators-{n}.invalid")) for n in range(2)]
    first, second = define(driver, 2, [HOOK])
    fail(driver, first, first, second)
    monitoring.check_disk(driver.runtime.store, own, "machine", 0)
    send(driver, DOWN, own)


def test_send_now_for_one_job_leaves_the_rest_and_works_after_a_prune(driver, refused_once):
    driver.apply(prune=True)
    assert driver.write(receivers.send_now, driver.local_caller, "job-0") == 2
    assert driver.events()[-1].job_id == driver.stored_job("job-0").id


def test_only_a_command_hastens_the_gates_own_alerts(driver, refused_once):
    assert driver.write(receivers.send_now, driver.admin()) == 3
    assert driver.write(receivers.send_now, driver.local_caller) == 2
    assert driver.last_event() == ("delivery.send_now", "olive", "*", None, {"deliveries": 2})


@pytest.mark.parametrize("most", [2, 4])
def test_send_now_hastens_only_so_many_in_all(driver, refused_once, monkeypatch, most):
    monkeypatch.setattr(deliveries, "MOST_HASTENED", most)
    assert driver.write(receivers.send_now, driver.local_caller) == most
