import hashlib
import os
import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest

from oncegate.domain.errors import (
    ExecutionAccessDenied,
    ExecutionNotFound,
    InvalidToken,
    NotFound,
    TooLarge,
    Unauthenticated,
    Unavailable,
)
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.evidence import MAX_SIZE, media_type
from oncegate.domain.runs.executions import Status
from oncegate.usecases.access import authentication
from oncegate.usecases.runs import evidence
from oncegate.usecases.upkeep import retention
from oncegate.usecases.workers import device_claims
from tests.support.driver import HERE
from tests.support.people import person
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

PHOTO = b"a photo"
DIGEST = hashlib.sha256(PHOTO).hexdigest()


def admit(driver, **grant):
    device, secret = driver.device(**grant)
    return driver.read(authentication.admit_device, secret, device.id, HERE)[0]


def files(runtime):
    return sorted(path.name for path in runtime.settings.evidence_dir.rglob("*") if path.is_file())


def purge(runtime):
    return retention.purge(runtime.store, runtime.blobs, runtime.policy)


def store_with(runtime, write):
    return SimpleNamespace(read=runtime.store.read, write=write)


@pytest.fixture
def till(driver):
    driver.job()
    return admit(driver)


@pytest.fixture
def attach(runtime, till):
    def attach(execution, data=PHOTO, name="photo.jpg", by=till, store=runtime.store):
        draft = runtime.blobs.draft()
        try:
            evidence.append(draft, data)
            return evidence.attach(store, runtime.blobs, by, execution.id, draft, name)
        finally:
            draft.discard()

    return attach


def test_a_file_is_kept_under_its_digest_and_owned_by_its_device(
    runtime, driver, till, attach, clock
):
    execution = driver.run()
    attached = attach(execution, name="C:\\shots/..\\re\nceipt.png")
    kept = attached.evidence
    assert (attached.replayed, kept.sha256, kept.size) == (False, DIGEST, len(PHOTO))
    assert (kept.file_name, kept.created_at) == ("receipt.png", clock.now)
    assert (kept.device_id, kept.execution_id) == (till.device_id, execution.id)
    assert driver.read(evidence.get, driver.admin(), kept.id.upper()) == kept
    assert files(runtime) == [DIGEST]
    with runtime.blobs.open(DIGEST) as file:
        assert file.read() == PHOTO


def test_the_same_bytes_are_one_record_for_each_device_and_execution(runtime, driver, attach):
    execution = driver.run()
    first = attach(execution).evidence
    assert attach(execution, name="renamed.jpg") == evidence.Attached(first, replayed=True)
    others = attach(execution, by=admit(driver)), attach(driver.run()), attach(execution, b"")
    assert len({first.id, *(each.evidence.id for each in others)}) == 4
    assert len(files(runtime)) == 2


def test_racing_uploads_of_one_file_make_one_record(runtime, driver, attach):
    results = at_once(*[partial(attach, driver.run())] * 6)
    assert len({each.evidence.id for each in results}) == 1
    assert sorted(each.replayed for each in results) == [False] + [True] * 5
    assert files(runtime) == [DIGEST]


def test_the_limit_is_exactly_25_mib(runtime):
    draft = runtime.blobs.draft()
    for _ in range(25):
        evidence.append(draft, bytes(2**20))
    assert draft.size == MAX_SIZE
    with refused(TooLarge, "The file is larger than 25 MiB."):
        evidence.append(draft, b"!")
    draft.discard()
    assert files(runtime) == []


def test_access_is_judged_before_the_body_and_again_after_it(runtime, driver, till, attach):
    driver.job("secret", group="vault"), driver.job("scan", target=OnDevice()), driver.abroad.job()
    for execution, refusal in [
        (driver.run("secret"), ExecutionAccessDenied),
        (driver.run("scan"), ExecutionAccessDenied),
        (driver.abroad.run(), ExecutionNotFound),
    ]:
        with refused(refusal):
            driver.read(evidence.permit, till, execution.id)
        with refused(refusal):
            attach(execution)
        assert files(runtime) == []


def test_a_device_job_takes_evidence_from_its_claimant_even_after_the_end(driver, till, attach):
    driver.job("scan", target=OnDevice())
    driver.run("scan")
    held = driver.write(device_claims.claim, till, driver.policy, b"k" * 32)
    driver.write(device_claims.report, till, driver.policy, held.id, 1, Status.SUCCESS, "")
    assert driver.read(evidence.permit, till, held.id).id == held.id
    assert not attach(held).replayed
    with refused(ExecutionAccessDenied):
        attach(held, by=admit(driver))


def test_a_revocation_during_an_upload_takes_no_one_elses_file(runtime, gate, driver, till, attach):
    execution = driver.run()
    attach(execution, by=admit(driver))
    gate.devices.revoke(till.device_id)
    for data in (PHOTO, b"another"):
        with refused(InvalidToken):
            attach(execution, data)
    assert files(runtime) == [DIGEST]


def test_evidence_is_shown_only_to_a_present_admin_of_its_tenant(driver, attach):
    kept = attach(driver.run()).evidence
    for caller, wanted in [
        (driver.abroad.local_caller, kept.id),
        (driver.local_caller, kept.execution_id),
        (driver.local_caller, "\0"),
    ]:
        with refused(NotFound, "There is no evidence with that id."):
            driver.read(evidence.get, caller, wanted)
    with refused(Unauthenticated):
        driver.read(evidence.get, driver.former_admin(), kept.id)


def test_evidence_outside_a_persons_grant_does_not_exist(driver, attach):
    kept = attach(driver.run()).evidence
    for insider in person(driver, "jo", jobs=["report"]), person(driver, "gus", groups=["default"]):
        assert driver.read(evidence.get, insider, kept.id) == kept
    with refused(NotFound, "There is no evidence with that id."):
        driver.read(evidence.get, person(driver, "olga", groups=["ops"]), kept.id)


def test_evidence_whose_execution_is_purged_meanwhile_does_not_exist(driver, attach):
    def remove(tx, execution_id):
        tx.executions.remove([execution_id])

    kept = attach(driver.run()).evidence
    with refused(NotFound, "There is no evidence with that id."):
        driver.write_overtaken("executions.summary", remove, evidence.get, driver.admin(), kept.id)


@pytest.mark.parametrize("landed", [True, False])
def test_a_write_of_unknown_outcome_is_settled_by_the_sweep(runtime, driver, attach, landed):
    def write(*args):
        if landed:
            runtime.store.write(*args)
        raise Unavailable

    with refused(Unavailable):
        attach(driver.run(), store=store_with(runtime, write))
    assert DIGEST in files(runtime)
    evidence.sweep(runtime.store, runtime.blobs)
    assert files(runtime) == ([DIGEST] if landed else [])


def test_the_sweep_takes_old_drafts_and_leaves_what_it_does_not_know(runtime):
    folder = runtime.settings.evidence_dir
    abandoned = runtime.blobs.draft()
    [path] = folder.rglob("*.draft")
    os.utime(path, (time.time() - 3700,) * 2)
    live = runtime.blobs.draft()
    (folder / ("0" * 64)).write_text("from another database")
    purge(runtime)
    assert not path.exists()
    live.write(PHOTO)
    live.keep()
    assert files(runtime) == ["0" * 64, DIGEST]
    abandoned.discard(), live.discard()


def test_the_sweep_takes_a_killed_writers_draft_at_once(runtime):
    live = runtime.blobs.draft()
    live.write(bytes(100_000))
    [path] = runtime.settings.evidence_dir.rglob("*.draft")
    (killed := path.with_stem("killed")).write_bytes(PHOTO)
    purge(runtime)
    assert (path.exists(), killed.exists()) == (True, False)
    live.discard()


def test_retention_removes_a_file_with_its_last_record(runtime, driver, attach, clock):
    attach(driver.finish(driver.running()))
    clock.advance("100d")
    attach(driver.finish(driver.running()))
    for left in (1, 0):
        assert files(runtime) == [DIGEST]
        clock.advance("266d")
        purge(runtime)
        assert len(driver.executions()) == left
    assert files(runtime) == []


def test_a_crash_between_the_records_and_their_files_leaks_none(runtime, driver, attach, clock):
    def write(*args):
        runtime.store.write(*args)
        raise Unavailable

    attach(driver.finish(driver.running()))
    clock.advance("366d")
    with refused(Unavailable):
        retention.purge(store_with(runtime, write), runtime.blobs, runtime.policy)
    purge(runtime)
    assert files(runtime) == []


def test_evidence_that_arrives_during_retention_leaks_no_file(runtime, driver, attach, clock):
    old = driver.finish(driver.running())
    clock.advance("366d")

    def write(*args):
        attach(old)
        return runtime.store.write(*args)

    retention.purge(store_with(runtime, write), runtime.blobs, runtime.policy)
    purge(runtime)
    assert (driver.executions(), files(runtime)) == ([], [])


def test_a_sweep_waits_for_an_upload_of_the_same_bytes(runtime, driver, attach):
    sweep = threading.Thread(target=evidence.sweep, args=(runtime.store, runtime.blobs))

    def write(*args):  # the file is in place, and no row uses it yet
        sweep.start()
        sweep.join(0.2)
        return runtime.store.write(*args)

    attach(driver.run(), store=store_with(runtime, write))
    sweep.join()
    assert files(runtime) == [DIGEST]


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"\x89PNG\r\n\x1a\n...", "image/png"),
        (b"\xff\xd8\xff\xe0", "image/jpeg"),
        (b"GIF87a", "image/gif"),
        (b"GIF89a", "image/gif"),
        (b"RIFF\n\0\0\0WEBPVP8", "image/webp"),
        (b"RIFF\0\0\0\0WAVE", "application/octet-stream"),
        (b"<svg>GIF89a", "application/octet-stream"),
        (b"", "application/octet-stream"),
    ],
)
def test_only_the_first_bytes_make_an_image(start, kind):
    assert media_type(start) == kind
