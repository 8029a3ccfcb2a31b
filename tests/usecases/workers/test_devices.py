import re
from datetime import timedelta

import pytest

from oncegate.domain.access.devices import DeviceKind, holder, id_in
from oncegate.domain.access.roles import Role
from oncegate.domain.errors import (
    Conflict,
    Forbidden,
    Invalid,
    InvalidCredentials,
    NotFound,
    Unauthenticated,
)
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.executions import Event, Outcome, Status
from oncegate.usecases.access import authentication
from oncegate.usecases.runs import evidence
from oncegate.usecases.workers import attempts, devices
from oncegate.usecases.workers.devices import Binding
from tests.support.refusals import english, refused
from tests.support.stage import HERE

pytestmark = pytest.mark.both_databases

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
def bound(stage):
    device, _ = stage.device(DeviceKind.PAIRED)
    stage.access_token(device, stage.user("bo", Role.BUYER))
    return device


def listed(stage):
    return stage.read(devices.page, stage.local_caller, EVERYTHING).records


@pytest.mark.parametrize(
    ("kind", "form"), [(DeviceKind.DIRECT, "[0-9a-f]{64}"), (DeviceKind.PAIRED, r"[\w-]{43}")]
)
def test_a_new_device_is_stored_as_a_digest_and_audited(stage, clock, kind, form):
    stage.job()
    device, secret = stage.device(kind, jobs=["report"])
    assert re.fullmatch(form, secret.value)
    assert (device.digest, device.created_at) == (secret.sha256, clock.now)
    assert (listed(stage), listed(stage.abroad)) == ([Binding(device, None)], [])
    facts = FACTS | {"kind": kind, "username": None, "jobs": ["report"]}
    assert stage.last_event() == ("device.issue", "olive", device.id, None, facts)


def test_a_device_needs_a_name(stage):
    with refused(Invalid, "A device's name must be 1 to 100 printable characters."):
        stage.write(devices.issue, stage.local_caller, "", DeviceKind.DIRECT, (), ())


@pytest.mark.parametrize(
    ("change", "action", "after"),
    [
        (devices.disable, "device.disable", {"enabled": False}),
        (devices.unbind, "device.unbind", {"username": None}),
        (devices.revoke, "device.revoke", {"status": "REVOKED"}),
    ],
)
def test_a_change_can_be_repeated_and_is_audited_once(stage, clock, bound, change, action, after):
    changed, events = stage.write(change, stage.local_caller, bound.id.upper()), stage.events()
    assert stage.last_event() == (action, "olive", bound.id, FACTS, FACTS | after)
    clock.advance("1h")
    assert [stage.write(change, stage.local_caller, bound.id)] == [changed] == listed(stage)
    assert stage.events() == events


def test_disabling_can_be_undone_but_revoking_is_final(stage, bound):
    stage.write(devices.disable, stage.local_caller, bound.id)
    assert stage.write(devices.enable, stage.local_caller, bound.id).device.usable
    assert stage.last_event()[0] == "device.enable"
    stage.write(devices.revoke, stage.local_caller, bound.id)
    with refused(Conflict, "The device is revoked, which is final; issue a new one."):
        stage.write(devices.enable, stage.local_caller, bound.id)


def test_a_bound_device_takes_no_other_buyer_until_it_is_unbound(stage, bound):
    other = stage.user("cy", Role.BUYER)
    with refused(InvalidCredentials):
        stage.access_token(bound, other)
    stage.write(devices.unbind, stage.local_caller, bound.id)
    stage.access_token(bound, other)
    assert listed(stage)[0].username == "cy"


def test_what_a_revoked_device_holds_is_lost_without_a_retry(stage, clock):
    stage.job(target=OnDevice(), retries=3, timeout=timedelta(hours=1))

    def claimed_by(device):
        waiting = stage.stored(stage.run())
        return stage.write(attempts.begin, holder(device.id), stage.policy, waiting).execution

    (device, _), (other, _) = stage.device(), stage.device()
    held, not_held = claimed_by(device), claimed_by(other)
    stage.write(devices.revoke, stage.admin(), device.id)
    lost = stage.stored(held)
    assert lost.status is Status.LOST
    assert lost.events[-1] == Event(clock.now, "lost", 1, "admin:ada", "Its device was revoked.")
    assert english(lost.events[-1].reason) == lost.reason
    assert stage.stored(not_held) == not_held


def test_an_admin_who_is_out_cannot_revoke(stage, bound):
    with refused(Unauthenticated):
        stage.write(devices.revoke, stage.former_admin(), bound.id)


def test_another_tenants_device_does_not_exist(stage):
    foreign, _ = stage.abroad.device()
    for device_id in (foreign.id, "0" * 8 + foreign.id[8:], "\udce9"):
        with refused(NotFound, "There is no device with that id."):
            stage.write(devices.revoke, stage.local_caller, device_id)


def test_each_end_of_access_starts_the_next_generation(stage, bound):
    changes = devices.disable, devices.enable, devices.unbind
    made = [stage.write(change, stage.local_caller, bound.id).device for change in changes]
    assert [device.generation for device in made] == [1, 1, 2]


@pytest.mark.parametrize("taken_over", [False, True])
def test_a_revocation_spares_what_has_left_the_device_meanwhile(stage, bound, taken_over):
    stage.job(target=OnDevice(), retries=1)
    held = stage.write(attempts.begin, holder(bound.id), stage.policy, stage.run()).execution

    def move_on(tx, _):
        waiting = attempts.finish(tx, held, Outcome(Status.FAILED))
        if taken_over:
            attempts.begin(tx, "device:another", stage.policy, waiting)

    stage.write_overtaken("executions.lock", move_on, devices.revoke, stage.local_caller, bound.id)
    assert stage.stored(held).status is (Status.RUNNING if taken_over else Status.ACCEPTED)


def test_a_device_cannot_attach_files_without_end(stage, runtime, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_FILES", 1)
    stage.job()
    (device, secret), execution = stage.device(), stage.run()
    caller, _ = stage.read(authentication.admit_device, secret, device.id, HERE)

    def attach(data):
        evidence.append(draft := runtime.blobs.draft(), data)
        return evidence.attach(runtime.store, runtime.blobs, caller, execution.id, draft, "a.txt")

    assert (attach(b"first").replayed, attach(b"first").replayed) == (False, True)
    with refused(Conflict, "A device may attach at most 1 files to one execution."):
        attach(b"second")


@pytest.mark.parametrize("change", [devices.disable, devices.enable, devices.unbind])
def test_an_admin_can_only_revoke(stage, bound, change):
    with refused(Forbidden, "You are not allowed to do that."):
        stage.write(change, stage.admin(), bound.id)


def test_only_a_devices_name_as_a_holder_gives_an_id():
    actors = holder("a:b"), "admin:ada", "worker-1", None
    assert list(map(id_in, actors)) == ["a:b", None, None, None]


def test_not_even_an_admin_issues_a_device(stage):
    with refused(Forbidden, "You are not allowed to do that."):
        stage.write(devices.issue, stage.admin(), "till", DeviceKind.DIRECT, [], ["default"])
