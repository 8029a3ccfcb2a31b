from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.errors import Conflict, ExecutionNotFound, Invalid, InvalidToken, LeaseLost
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.idempotency import key_digest
from oncegate.usecases.access import authentication
from oncegate.usecases.runs import pauses
from oncegate.usecases.workers import device_claims
from tests.support.driver import HERE
from tests.support.races import at_once
from tests.support.refusals import english, refused

pytestmark = pytest.mark.both_databases

MINUTE = timedelta(minutes=1)


class Till:
    def __init__(self, driver, **grant):
        device, secret = driver.device(**grant)
        self.id, self.driver = device.id, driver
        self.caller = driver.read(authentication.admit_device, secret, device.id, HERE)[0]

    def looks(self, key=1, roughly=False):
        digest = key_digest(f"claim-{key:04}")
        return self.driver.read(device_claims.worth_claiming, self.caller, digest, roughly)

    def claim(self, key=1):
        digest = key_digest(f"claim-{key:04}")
        return self.driver.write(device_claims.claim, self.caller, self.driver.policy, digest)

    def heartbeat(self, held, attempt=None):
        which = held.id, attempt or held.attempt
        return self.driver.write(device_claims.heartbeat, self.caller, self.driver.policy, *which)

    def report(
        self, held, status=Status.SUCCESS, output="", attempt=None, result=None, masked=None
    ):
        told = held.id, attempt or held.attempt, status, output, result, masked
        return self.driver.write(device_claims.report, self.caller, self.driver.policy, *told)


@pytest.fixture
def till(driver):
    driver.job(target=OnDevice())
    return Till(driver)


def test_the_oldest_is_claimed_for_the_length_of_its_timeout(driver, till, clock):
    first, second = driver.run(), driver.run()
    assert till.looks()
    held = till.claim()
    assert (held.id, held.attempt, held.status) == (first.id, 1, Status.RUNNING)
    assert (held.holder, held.lease_ends_at) == (f"device:{till.id}", clock.now + 60 * MINUTE)
    assert driver.stored(first) == held
    assert till.claim(2).id == second.id


def test_only_granted_device_jobs_of_the_tenant_are_offered(driver, till):
    driver.job("command"), driver.job("secret", target=OnDevice(), group="vault")
    driver.abroad.job(target=OnDevice())
    driver.run("command"), driver.abroad.run()
    wanted = driver.run("secret")
    assert (till.looks(), till.claim()) == (False, None)
    assert till.looks(roughly=True)
    assert Till(driver, jobs=["secret"], groups=[]).claim().id == wanted.id


def test_finding_nothing_uses_up_no_key(driver, till):
    assert till.claim() is None
    waiting = driver.run()
    assert till.claim().id == waiting.id


def test_a_key_gives_the_same_attempt_and_belongs_to_its_device(driver, till, clock):
    driver.run(), driver.run()
    held = till.claim()
    clock.advance("1m")
    assert till.claim() == held
    assert Till(driver).claim().id != held.id
    assert (till.looks(1), till.looks(2)) == (True, False)


def test_a_key_never_takes_a_second_execution(driver, till):
    driver.run(), driver.run()
    till.report(till.claim())
    with refused(LeaseLost):
        till.claim()


def test_a_heartbeat_extends_the_lease_as_far_as_the_timeout(driver, till, clock):
    driver.job(target=OnDevice(), lease=2 * MINUTE, timeout=4 * MINUTE)
    driver.run()
    held, start = till.claim(), clock.now
    clock.advance("90s")
    assert till.heartbeat(held).lease_ends_at == start + 3.5 * MINUTE
    clock.advance("90s")
    assert till.heartbeat(held).lease_ends_at == start + 4 * MINUTE
    clock.advance("1m")
    for late in (till.claim, partial(till.heartbeat, held), partial(till.report, held)):
        with refused(LeaseLost):
            late()
    assert [each.status for each in driver.expire()] == [Status.TIMED_OUT]


def test_a_heartbeat_brings_word_of_a_cancellation(driver, till):
    driver.run()
    held = till.claim()
    assert not till.heartbeat(held).cancelling
    driver.cancel(held)
    assert till.heartbeat(held).cancelling
    assert till.report(held, Status.FAILED).status is Status.CANCELLED
    assert till.report(held, Status.FAILED).status is Status.CANCELLED


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (Status.SUCCESS, None),
        (Status.FAILED, "The device reported FAILED."),
        (Status.CANCELLED, "The device reported CANCELLED."),
    ],
)
def test_a_result_ends_the_execution_and_can_be_repeated(driver, till, clock, status, reason):
    driver.run()
    held = till.claim()
    ended = till.report(held, status, "päid\0\ud800", result={})
    assert (ended.status, english(ended.reason), ended.result) == (status, reason, "{}")
    clock.advance("2h")
    assert till.report(held, status, "again") == ended
    assert driver.detail(held).output == "päid\0?"


def test_another_result_for_the_same_attempt_is_a_conflict(driver, till):
    driver.run()
    held = till.claim()
    with refused(Invalid, "A result's status is one of SUCCESS, FAILED, CANCELLED."):
        till.report(held, Status.LOST)
    till.report(held)
    with refused(Conflict, "This attempt was already reported as SUCCESS."):
        till.report(held, Status.FAILED)
    assert driver.stored(held).status is Status.SUCCESS


def test_only_the_holder_of_the_attempt_is_heard(driver, till):
    driver.run()
    held, other, foreign = till.claim(), Till(driver), Till(driver.abroad)
    for say in (Till.heartbeat, Till.report):
        with refused(LeaseLost):
            say(other, held)
        with refused(LeaseLost):
            say(till, held, attempt=2)
        with refused(ExecutionNotFound):
            say(foreign, held)
    till.report(held)
    with refused(LeaseLost):
        other.report(held)


def test_a_late_repeat_does_not_end_the_retry(driver, till, clock):
    driver.job(target=OnDevice(), retries=1)
    driver.run()
    first = till.claim()
    assert till.report(first, Status.FAILED, "one,").status is Status.ACCEPTED
    assert (till.looks(2), till.claim(2)) == (False, None)
    clock.advance("1s")
    assert till.looks(2)
    second = till.claim(2)
    assert (second.id, second.attempt) == (first.id, 2)
    assert till.report(first, Status.FAILED).status is Status.RUNNING
    for stale in (till.claim, partial(till.heartbeat, first)):
        with refused(LeaseLost):
            stale()
    assert till.report(second, output="two").status is Status.SUCCESS
    assert driver.detail(second).output == "one,two"


def test_a_device_that_was_disabled_while_its_request_waited_is_refused(driver, gate, till):
    driver.run(), driver.run()
    held = till.claim()
    gate.devices.disable(till.id)
    for late in (till.looks, till.claim, partial(till.heartbeat, held), partial(till.report, held)):
        with refused(InvalidToken):
            late()
    gate.devices.enable(till.id)
    assert till.report(held).status is Status.SUCCESS


def test_a_revocation_misses_no_claim_that_races_it(driver, gate):
    driver.job(target=OnDevice(), retries=3)
    for _ in range(5):
        driver.run(), driver.run()
        till = Till(driver)
        *got, _ = at_once(till.claim, partial(till.claim, 2), partial(gate.devices.revoke, till.id))
        held = [each for each in got if not isinstance(each, InvalidToken)]
        assert [driver.stored(each).status for each in held] == [Status.LOST] * len(held)
    assert Status.RUNNING not in {each.status for each in driver.executions()}


def test_one_key_sent_many_times_at_once_takes_one_execution(driver, till):
    driver.run(), driver.run()
    assert len({each.id for each in at_once(*[till.claim] * 6)}) == 1
    assert [each.status for each in driver.executions()] == [Status.RUNNING, Status.ACCEPTED]


def test_ten_devices_claim_each_of_a_hundred_executions_once(driver, till):
    waiting = [driver.run().id for _ in range(100)]

    def drain(till):
        taken = []
        while held := till.claim(len(taken)):
            taken.append((held.id, held.attempt))
        return taken

    results = at_once(*(partial(drain, Till(driver)) for _ in range(10)))
    assert sorted(each for taken in results for each in taken) == [(x, 1) for x in sorted(waiting)]


def test_a_key_whose_execution_is_purged_meanwhile_has_lost_its_lease(driver, till):
    def purge(tx, execution_id):
        tx.executions.remove([execution_id])

    driver.run()
    till.report(till.claim())
    repeat = till.caller, driver.policy, key_digest("claim-0001")
    with refused(LeaseLost):
        driver.write_overtaken("executions.lock", purge, device_claims.claim, *repeat)


def test_another_tenants_work_and_pauses_cost_an_idle_device_nothing(driver, till):
    abroad = driver.abroad
    abroad.job(target=OnDevice())
    abroad.run()
    abroad.write(pauses.pause, abroad.local_caller, pauses.Selection(), "moving")
    assert not till.looks(roughly=True)
    claim = till.caller, driver.policy, key_digest("claim-0001")
    assert driver.locks_of(device_claims.claim, *claim) == []


def test_a_device_gets_no_more_than_its_jobs_pool_allows(driver, apply):
    apply("pools.camera = 1\n[jobs]", "pools.toml")
    driver.job(target=OnDevice(), pool="camera")
    till, first, second = Till(driver), driver.run(), driver.run()
    assert (till.claim().id, till.claim(2)) == (first.id, None)
    till.report(first, attempt=1)
    assert till.claim(2).id == second.id


def test_a_claim_and_its_repeat_hand_over_the_secret_values(driver, till):
    driver.job(target=OnDevice(), params=(Param("pin", secret=True), Param("shop")))
    driver.run(pin="open-sesame", shop="north")
    assert till.claim().params == till.claim().params == {"pin": "open-sesame", "shop": "north"}


@pytest.mark.parametrize(
    ("result", "stored"), [(None, None), ({"a": "open-sesame"}, '{"a":"***"}')]
)
@pytest.mark.parametrize(
    ("param", "value"),
    [(Param("pin", secret=True), "open-sesame"), (Param("url"), "ftp://bo:open-sesame@files")],
)
def test_a_report_is_stored_only_once_it_is_masked(driver, till, param, value, result, stored):
    driver.job(target=OnDevice(), params=(param,))
    driver.run(**{param.name: value})
    report = partial(till.report, till.claim(), output="said open-sesame", result=result)
    with pytest.raises(device_claims.Unmasked) as unmasked:
        report()
    assert "open-sesame" not in repr(unmasked.value)
    ended = report(masked=unmasked.value.mask())
    assert (driver.detail(ended).output, ended.result) == ("said ***", stored)
