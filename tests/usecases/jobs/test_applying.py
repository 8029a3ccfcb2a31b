import pytest

from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.jobs.targets import Command
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.jobs import applying, jobs
from tests.support.driver import definition

pytestmark = pytest.mark.both_databases

NAMES = [f"job-{n}" for n in range(7)]
FILE = [definition(name, Command(("true",), "/", {"K": Secret("hunter2")})) for name in NAMES]


class Killed(BaseException):
    pass


class Watched:
    """A store that notes how many jobs each write adds, and whose process can die."""

    def __init__(self, driver, writes_left=-1, between=lambda: None):
        self.driver, self.read, self.sizes = driver, driver.read, []
        self.writes_left, self.between = writes_left, between

    def write(self, body, *args):
        if self.writes_left == len(self.sizes):
            raise Killed
        before = len(names(self.driver))
        result = self.driver.write(body, *args)
        self.sizes.append(len(names(self.driver)) - before)
        self.between()
        return result


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(applying, "BATCH", 3)


def names(driver):
    return driver.read(jobs.names, driver.local_caller)


def apply(driver, wanted=FILE, store=None, policy=None, **options):
    ports = store or driver.runtime.store, driver.local_caller, driver.runtime.calendar
    return applying.apply(*ports, policy or driver.policy, "jobs.toml", JobFile(wanted), **options)


def test_a_large_file_is_stored_and_pruned_a_batch_at_a_time(driver):
    store = Watched(driver)
    assert {change.action for change in apply(driver, store=store)} == {"created"}
    assert (store.sizes, names(driver)) == ([0, 3, 3, 1, 0], NAMES)
    apply(driver, store=store)
    apply(driver, FILE[:2], store=store, prune=True)
    assert (store.sizes[5:], names(driver)) == ([0, -3, -2, 0], NAMES[:2])


def test_one_mistake_in_a_large_file_stores_none_of_it(driver):
    driver.apply(definition(NAMES[-1]), source="other.toml")
    with pytest.raises(Conflict, match=r"defined by other\.toml"):
        apply(driver)
    assert names(driver) == NAMES[-1:]


@pytest.mark.parametrize("writes", range(5))
def test_a_worker_finishes_what_a_killed_apply_had_begun(driver, clock, writes):
    with pytest.raises(Killed):
        apply(driver, store=Watched(driver, writes))
    assert driver.read(applying.abandoned) == []
    clock.advance("1m")
    for staged in driver.read(applying.abandoned):
        assert applying.resume(driver.runtime.store, driver.runtime.calendar, staged) == []
    assert (names(driver), driver.read(applying.abandoned)) == (NAMES if writes else [], [])
    assert [event.actor for event in driver.events()] == ["olive"] * len(names(driver))


def test_a_later_file_is_not_overwritten_by_an_earlier_one_that_lags(driver):
    later = [definition(NAMES[-1], description="later")]
    store = Watched(driver, between=lambda: apply(driver, later))
    apply(driver, store=store)
    assert (names(driver), driver.stored_job(NAMES[-1]).rules.description) == (NAMES, "later")


def test_a_name_that_is_taken_meanwhile_is_reported(driver):
    store = Watched(
        driver, between=lambda: driver.apply(definition(NAMES[-1]), source="other.toml")
    )
    with pytest.raises(Conflict, match=r"The file was applied, except.*other\.toml"):
        apply(driver, store=store)
    assert [driver.stored_job(name).source for name in NAMES[-2:]] == ["jobs.toml", "other.toml"]


@pytest.mark.parametrize(
    ("job", "key"),
    [
        (definition(schedule="@reboot"), "@reboot"),
        (definition(target=Command(("true",), "/", user="postgres")), "user"),
    ],
)
def test_celery_refuses_what_it_cannot_honour(driver, job, key):
    with pytest.raises(Invalid, match=f"uses '{key}', which the Celery engine"):
        apply(driver, [job], policy=replace(driver.policy, brokered=True))
    assert apply(driver, [job])[0].action == "created"
