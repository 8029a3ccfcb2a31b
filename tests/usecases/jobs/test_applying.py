from dataclasses import replace

import pytest

from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.jobs.targets import Command
from oncegate.domain.secret import Secret
from oncegate.usecases.jobs import applying, jobs
from tests.support.stage import definition

pytestmark = pytest.mark.both_databases

NAMES = [f"job-{n}" for n in range(7)]
FILE = [definition(name, Command(("true",), "/", {"K": Secret("hunter2")})) for name in NAMES]


class Killed(BaseException):
    pass


class Watched:
    """A store that notes how many jobs each write adds, and whose process can die."""

    def __init__(self, stage, writes_left=-1, between=lambda: None):
        self.stage, self.read, self.sizes = stage, stage.read, []
        self.writes_left, self.between = writes_left, between

    def write(self, body, *args):
        if self.writes_left == len(self.sizes):
            raise Killed
        before = len(names(self.stage))
        result = self.stage.write(body, *args)
        self.sizes.append(len(names(self.stage)) - before)
        self.between()
        return result


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(applying, "BATCH", 3)


def names(stage):
    return stage.read(jobs.names, stage.local_caller)


def apply(stage, wanted=FILE, store=None, policy=None, **options):
    ports = store or stage.runtime.store, stage.local_caller, stage.runtime.calendar
    return applying.apply(*ports, policy or stage.policy, "jobs.toml", wanted, **options)


def test_a_large_file_is_stored_and_pruned_a_batch_at_a_time(stage):
    store = Watched(stage)
    assert {change.action for change in apply(stage, store=store)} == {"created"}
    assert (store.sizes, names(stage)) == ([0, 3, 3, 1, 0], NAMES)
    apply(stage, store=store)
    apply(stage, FILE[:2], store=store, prune=True)
    assert (store.sizes[5:], names(stage)) == ([0, -3, -2, 0], NAMES[:2])


def test_one_mistake_in_a_large_file_stores_none_of_it(stage):
    stage.apply(definition(NAMES[-1]), source="other.toml")
    with pytest.raises(Conflict, match=r"defined by other\.toml"):
        apply(stage)
    assert names(stage) == NAMES[-1:]


@pytest.mark.parametrize("writes", range(5))
def test_a_worker_finishes_what_a_killed_apply_had_begun(stage, clock, writes):
    with pytest.raises(Killed):
        apply(stage, store=Watched(stage, writes))
    assert stage.read(applying.abandoned) == []
    clock.advance("1m")
    for rollout in stage.read(applying.abandoned):
        assert applying.resume(stage.runtime.store, stage.runtime.calendar, rollout) == []
    assert (names(stage), stage.read(applying.abandoned)) == (NAMES if writes else [], [])
    assert [event.actor for event in stage.events()] == ["olive"] * len(names(stage))


def test_a_later_file_is_not_overwritten_by_an_earlier_one_that_lags(stage):
    later = [definition(NAMES[-1], description="later")]
    store = Watched(stage, between=lambda: apply(stage, later))
    apply(stage, store=store)
    assert (names(stage), stage.stored_job(NAMES[-1]).rules.description) == (NAMES, "later")


def test_a_name_that_is_taken_meanwhile_is_reported(stage):
    store = Watched(stage, between=lambda: stage.apply(definition(NAMES[-1]), source="other.toml"))
    with pytest.raises(Conflict, match=r"The rest of the file was applied.*other\.toml"):
        apply(stage, store=store)
    assert [stage.stored_job(name).source for name in NAMES[-2:]] == ["jobs.toml", "other.toml"]


@pytest.mark.parametrize(
    ("job", "key"),
    [
        (definition(schedule="@reboot"), "@reboot"),
        (definition(target=Command(("true",), "/", user="postgres")), "user"),
    ],
)
def test_celery_refuses_what_it_cannot_honour(stage, job, key):
    with pytest.raises(Invalid, match=f"uses '{key}', which the Celery engine"):
        apply(stage, [job], policy=replace(stage.policy, brokered=True))
    assert apply(stage, [job])[0].action == "created"
