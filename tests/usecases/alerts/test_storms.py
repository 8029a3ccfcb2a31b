"""Many alerts at once, and receivers that are down."""

from datetime import timedelta

import pytest

from oncegate.domain.access.roles import Role
from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.alerts.deliveries import PER_KIND, DeliveryStatus
from oncegate.domain.errors import Forbidden, JobNotFound
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.receivers import AlertReceiver, ReceiverKind, Webhook
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.jobs import receivers
from tests.support.people import person
from tests.support.races import at_once
from tests.support.stage import Notifier, definition

pytestmark = pytest.mark.both_databases

CHAT = AlertReceiver(Secret("json://chat.invalid/hush"))
HOOK = Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")
DOWN = "It answered 502."


def define(stage, count, notify=(CHAT,), prefix="job"):
    names = [f"{prefix}-{n}" for n in range(count)]
    stage.apply(*(definition(name, notify=notify) for name in names))
    return names


def fail(stage, *names):
    return [stage.finish(stage.running(name), Status.FAILED) for name in names]


def send(stage, error=None):
    """Send what is due at this moment, and return the messages that are alerts."""
    notifier = Notifier(error)
    while taken := stage.write(deliveries.take_due, 200):
        for each in taken:
            deliveries.deliver(stage.runtime.store, notifier, *each)
    return [Alert.from_json(text) for to, _, text in notifier.sent if to.kind == "alert"]


def statuses(stage, executions):
    return {each.status for run in executions for each in stage.detail(run).deliveries}


def test_a_storm_is_a_few_messages_that_name_every_job(stage, clock):
    names, messages, failed = define(stage, 32), [], []
    for name in names:
        failed += fail(stage, name)
        messages += send(stage)
        clock.now += timedelta(seconds=0.25)
    assert stage.read(deliveries.seconds_until_due) == 1
    clock.advance("1s")
    messages += send(stage)
    assert [each.title for each in messages] == [
        "job-0 failed",
        *(f"{count} alerts: {count} failed" for count in (8, 12, 11)),
    ]
    listed = [item.split()[0] for each in messages for item in each.items]
    assert listed == names[1:]
    assert statuses(stage, failed) == {DeliveryStatus.DELIVERED}


def test_a_few_alerts_at_once_keep_their_details(stage, clock):
    fail(stage, *define(stage, 3))
    told = []
    for pause in "2s", "3s", "1s":
        told += [each.title for each in send(stage)]
        clock.advance(pause)
    assert sorted(told) == ["job-0 failed", "job-1 failed", "job-2 failed"]


def test_a_digest_holds_one_tenants_alerts_for_one_receiver_and_webhooks_stay_single(stage):
    other = AlertReceiver(Secret("json://other.invalid"))
    for tenant, prefix, notify in [
        (stage, "ours", [CHAT, HOOK]),
        (stage, "apart", [other]),
        (stage.abroad, "theirs", [CHAT]),
    ]:
        for name in define(tenant, 4, notify, prefix):
            tenant.tell(tenant.running(name), Outcome(Status.FAILED, "Error: hush"), b"hush")
    taken = [each for each, _ in stage.write(deliveries.take_due, 200)]
    hooks = [each for each in taken if each.destination.kind is ReceiverKind.WEBHOOK]
    assert [len(each.deliveries) for each in hooks] == [1] * 4
    digests = [Alert.from_json(each.payload) for each in taken if each not in hooks]
    named = sorted([item.split("-")[0] for item in each.items] for each in digests)
    assert named == [["apart"] * 4, ["ours"] * 4, ["theirs"] * 4]
    assert not any("hush" in each.payload for each in taken)


def test_an_approval_waits_neither_for_a_gap_nor_for_senders_that_hang(stage):
    hung = [AlertReceiver(Secret(f"s{n}://a")) for n in range(PER_KIND[ReceiverKind.ALERT] - 1)]
    stage.job(notify=[CHAT, *hung])
    fail(stage, "report")
    sending = [each.destination for each, _ in stage.write(deliveries.take_due, 200)]
    stage.job("deploy", notify=[CHAT], approval=Approval(("sam",)))
    stage.run("deploy")
    assert stage.read(deliveries.seconds_until_due, sending) == 0
    [(dispatch, _)] = stage.write(deliveries.take_due, 200, sending)
    assert Alert.from_json(dispatch.payload).title == "deploy is waiting for approval"


def test_of_nodes_at_once_one_takes_the_digest_and_its_death_loses_nothing(stage, clock):
    failed = fail(stage, *define(stage, 5))
    taken = at_once(*[lambda: stage.write(deliveries.take_due, 200)] * 3)
    assert [len(each.deliveries) for node in taken for each, _ in node] == [5]
    clock.advance("30s")
    assert [each.title for each in send(stage)] == ["5 alerts: 5 failed"]
    assert statuses(stage, failed) == {DeliveryStatus.DELIVERED}


@pytest.fixture
def waiting(stage, clock):
    """An execution whose alert and webhook have been refused so often that they wait 30 minutes."""
    stage.job(notify=[CHAT, HOOK])
    [failed] = fail(stage, "report")
    for pause in "2s", "10s", "1m", "5m", "2s":
        send(stage, DOWN)
        clock.advance(pause)
    assert stage.read(deliveries.seconds_until_due) == 1798
    return failed


def test_a_receiver_that_is_back_hears_of_the_next_failure_and_of_what_waited(stage, waiting):
    [again] = fail(stage, "report")
    assert [each.title for each in send(stage)] == ["report failed"] * 2
    fail(stage, "report")
    assert stage.detail(again).deliveries[0].delivered_at
    assert send(stage) == []


def test_an_accepted_test_releases_what_waits(stage, waiting):
    for error, status in (DOWN, DeliveryStatus.PENDING), (None, DeliveryStatus.DELIVERED):
        receivers.try_job(stage.runtime.store, Notifier(error), stage.local_caller, "report")
        send(stage)
        assert statuses(stage, [waiting]) == {status}


def test_send_now_is_recorded_spends_no_retry_and_leaves_a_send_under_way_alone(stage, waiting):
    for _ in range(12):
        assert stage.write(receivers.send_now, stage.local_caller, "report") == 2
        send(stage, DOWN)
    assert stage.last_event() == ("delivery.send_now", "olive", "report", None, {"deliveries": 2})
    assert stage.write(receivers.send_now, stage.local_caller) == 2
    assert len(stage.write(deliveries.take_due, 200)) == 2
    assert stage.write(receivers.send_now, stage.local_caller) == 0


def test_send_now_takes_an_operator_and_keeps_to_their_grant_and_tenant(stage, waiting):
    stage.job("tidy")
    sam = person(stage, "sam", jobs=["tidy"])
    for stranger in sam, stage.abroad.local_caller:
        assert stage.write(receivers.send_now, stranger) == 0
        with pytest.raises(JobNotFound):
            stage.write(receivers.send_now, stranger, "report")
    with pytest.raises(Forbidden):
        stage.write(receivers.send_now, person(stage, "vic", Role.VIEWER))
    assert stage.write(receivers.send_now, person(stage, "ida", jobs=["report"])) == 2
