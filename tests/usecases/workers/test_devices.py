import re
from datetime import timedelta

import pytest

from oncegate.domain.access.devices import DeviceKind, holder, id_in
from oncegate.domain.access.grants import Grant, Role
from oncegate.domain.errors import (
    Conflict,
    Forbidden,
    Invalid,
    InvalidCredentials,
    NotFound,
    Unauthenticated,
)
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.executions import Event, Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.access import authentication
from oncegate.usecases.runs import evidence
from oncegate.usecases.workers import attempts, devices
from oncegate.usecases.workers.devices import Binding
from tests.support.driver import HERE, begin, report_on
from tests.support.refusals import english, refused

pytestmark = pytest.mark.both_databases

NO_LABEL = "is up to 64 letters, digits and _ . : / -, with no space."
FACTS = {
    "name": "till",
    "kind": "paired",
    "status": "ACTIVE",
    "enabled": True,
    "username": "bo",
    "jobs": [],
    "groups": ["default"],
}


@pytest.fixture
def bound(driver):
    device, _ = driver.device(DeviceKind.PAIRED)
    driver.access_token(device, driver.user("bo", Role.BUYER))
    return device


def listed(driver):
    return driver.read(devices.page, driver.local_caller, EVERYTHING).records


@pytest.mark.parametrize(
    ("kind", "form"), [(DeviceKind.DIRECT, "[0-9a-f]{64}"), (DeviceKind.PAIRED, r"[\w-]{43}")]
)
def test_a_new_device_is_stored_as_a_digest_and_audited(driver, clock, kind, form):
    driver.job()
    device, secret = driver.device(kind, jobs=["report"])
    assert re.fullmatch(form, secret.value)
    assert (device.digest, device.created_at) == (secret.sha256, clock.now)
    assert (listed(driver), listed(driver.abroad)) == ([Binding(device, None)], [])
    facts = FACTS | {"kind": kind, "username": None, "jobs": ["report"]}
    assert driver.last_event() == ("device.issue", "olive", device.id, None, facts)


def test_a_device_needs_a_name(driver):
    with refused(Invalid, "A device's name must be 1 to 100 printable characters."):
        driver.write(devices.issue, driver.local_caller, "", DeviceKind.DIRECT, (), ())


@pytest.mark.parametrize(
    ("change", "action", "after"),
    [
        (devices.disable, "device.disable", {"enabled": False}),
        (devices.unbind, "device.unbind", {"username": None}),
        (devices.revoke, "device.revoke", {"status": "REVOKED"}),
    ],
)
def test_a_change_can_be_repeated_and_is_audited_once(driver, clock, bound, change, action, after):
    changed, events = driver.write(change, driver.local_caller, bound.id.upper()), driver.events()
    assert driver.last_event() == (action, "olive", bound.id, FACTS, FACTS | after)
    clock.advance("1h")
    assert [driver.write(change, driver.local_caller, bound.id)] == [changed] == listed(driver)
    assert driver.events() == events


def test_disabling_can_be_undone_but_revoking_is_final(driver, bound):
    driver.write(devices.disable, driver.local_caller, bound.id)
    assert driver.write(devices.enable, driver.local_caller, bound.id).device.usable
    assert driver.last_event()[0] == "device.enable"
    driver.write(devices.revoke, driver.local_caller, bound.id)
    with refused(Conflict, "The device is revoked, which is final; issue a new one."):
        driver.write(devices.enable, driver.local_caller, bound.id)


def test_a_bound_device_takes_no_other_buyer_until_it_is_unbound(driver, bound):
    other = driver.user("cy", Role.BUYER)
    with refused(InvalidCredentials):
        driver.access_token(bound, other)
    driver.write(devices.unbind, driver.local_caller, bound.id)
    driver.access_token(bound, other)
    assert listed(driver)[0].username == "cy"


def test_what_a_revoked_device_holds_is_lost_without_a_retry(driver, clock):
    driver.job(target=OnDevice(), retries=3, timeout=timedelta(hours=1))

    def claimed_by(device):
        waiting = driver.stored(driver.run())
        return driver.write(begin, holder(device.id), driver.policy, waiting).execution

    (device, _), (other, _) = driver.device(), driver.device()
    held, not_held = claimed_by(device), claimed_by(other)
    driver.write(devices.revoke, driver.admin(), device.id)
    lost = driver.stored(held)
    assert lost.status is Status.LOST
    assert lost.events[-1] == Event(clock.now, "lost", 1, "admin:ada", "Its device was revoked.")
    assert english(lost.events[-1].reason) == lost.reason
    assert driver.stored(not_held) == not_held


def test_an_admin_who_is_out_cannot_revoke(driver, bound):
    with refused(Unauthenticated):
        driver.write(devices.revoke, driver.former_admin(), bound.id)


def test_another_tenants_device_does_not_exist(driver):
    foreign, _ = driver.abroad.device()
    for device_id in (foreign.id, "0" * 8 + foreign.id[8:], "\udce9"):
        with refused(NotFound, "There is no device with that id."):
            driver.write(devices.revoke, driver.local_caller, device_id)


def test_each_end_of_access_starts_the_next_generation(driver, bound):
    changes = devices.disable, devices.enable, devices.unbind
    made = [driver.write(change, driver.local_caller, bound.id).device for change in changes]
    assert [device.generation for device in made] == [1, 1, 2]


@pytest.mark.parametrize("taken_over", [False, True])
def test_a_revocation_spares_what_has_left_the_device_meanwhile(driver, bound, taken_over):
    driver.job(target=OnDevice(), retries=1)
    held = driver.write(begin, holder(bound.id), driver.policy, driver.run()).execution

    def move_on(tx, _):
        end = report_on(held, NewOutput(), Outcome(Status.FAILED))
        [waiting] = attempts.report(tx, Claimant(held.holder), driver.policy, [end]).stored.values()
        if taken_over:
            begin(tx, "device:another", driver.policy, waiting)

    driver.write_overtaken(
        "executions.lock", move_on, devices.revoke, driver.local_caller, bound.id
    )
    assert driver.stored(held).status is (Status.RUNNING if taken_over else Status.ACCEPTED)


def test_a_device_cannot_attach_files_without_end(driver, runtime, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_FILES", 1)
    driver.job()
    (device, secret), execution = driver.device(), driver.run()
    caller, _ = driver.read(authentication.admit_device, secret, device.id, HERE)

    def attach(data):
        evidence.append(draft := runtime.blobs.draft(), data)
        return evidence.attach(runtime.store, runtime.blobs, caller, execution.id, draft, "a.txt")

    assert (attach(b"first").replayed, attach(b"first").replayed) == (False, True)
    with refused(Conflict, "A device may attach at most 1 files to one execution."):
        attach(b"second")


@pytest.mark.parametrize("change", [devices.disable, devices.enable, devices.unbind])
def test_an_admin_can_only_revoke(driver, bound, change):
    with refused(Forbidden, "You are not allowed to do that."):
        driver.write(change, driver.admin(), bound.id)


def test_only_a_devices_name_as_a_holder_gives_an_id():
    actors = holder("a:b"), "admin:ada", "worker-1", None
    assert list(map(id_in, actors)) == ["a:b", None, None, None]


def test_not_even_an_admin_issues_a_device(driver):
    with refused(Forbidden, "You are not allowed to do that."):
        driver.write(devices.issue, driver.admin(), "till", DeviceKind.DIRECT, [], ["default"])


def issue(driver, name="web-1", kind=DeviceKind.WORKER, labels=()):
    terms = name, kind, (), ["default"], labels
    return driver.write(devices.issue, driver.local_caller, *terms)[0].device


def update(driver, device, jobs=None, groups=None, labels=None, by=None):
    terms = device.id, jobs, groups, labels
    return driver.write(devices.update, by or driver.local_caller, *terms).device


def test_a_worker_has_its_name_and_up_to_64_more_labels(driver):
    labels = {f"rack-{number}" for number in range(64)}
    assert issue(driver, labels=labels).labels == {"web-1", *labels}
    with refused(Invalid, "A worker has at most 64 labels."):
        issue(driver, "web-2", labels={"db", *labels})


@pytest.mark.parametrize(
    ("terms", "sentence"),
    [
        ({"labels": ["a b"]}, f"A label {NO_LABEL}"),
        ({"name": "web 1"}, f"A worker's name {NO_LABEL}"),
        (
            {"kind": DeviceKind.DIRECT, "labels": ["web"]},
            "Only a device of the kind 'worker' has labels.",
        ),
    ],
)
def test_labels_are_single_words_and_only_for_workers(driver, terms, sentence):
    with refused(Invalid, sentence):
        issue(driver, **terms)


def test_no_two_active_workers_of_a_tenant_share_a_name(driver):
    first = issue(driver)
    with refused(Conflict, "There is already a worker named 'web-1'; revoke it first."):
        issue(driver)
    assert issue(driver.abroad).usable
    assert issue(driver, kind=DeviceKind.DIRECT).usable
    driver.write(devices.revoke, driver.local_caller, first.id)
    assert issue(driver).usable


@pytest.mark.parametrize(
    ("change", "grant", "labels"),
    [
        ({"jobs": ["report"]}, Grant.of(["report"], []), {"web-1", "web"}),
        ({"groups": ["ops"]}, Grant.of([], ["ops"]), {"web-1", "web"}),
        ({"labels": ["db"]}, Grant.of([], ["default"]), {"web-1", "db"}),
    ],
)
def test_an_update_replaces_the_whole_grant_or_the_labels(driver, change, grant, labels):
    driver.job()
    worker = update(driver, issue(driver, labels=["web"]), **change)
    assert (worker.grant, worker.labels) == (grant, labels)
    assert listed(driver) == [Binding(worker, None)]
    assert driver.last_event()[:3] == ("device.update", "olive", worker.id)


def test_no_update_comes_from_the_console_or_after_a_revocation(driver):
    worker = issue(driver)
    with pytest.raises(Forbidden):
        update(driver, worker, groups=["ops"], by=driver.admin())
    driver.write(devices.revoke, driver.local_caller, worker.id)
    with refused(Conflict, "The device is revoked, which is final; issue a new one."):
        update(driver, worker, groups=["ops"])
