from datetime import UTC, datetime, timedelta

import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import Definition, Firing, firing, reference
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.rules import Misfire, Rules
from oncegate.domain.jobs.targets import Command, Function, OnDevice
from oncegate.domain.secret import Secret
from tests.support.refusals import refused

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
TRUE = Command("true", "/")
NEEDS_DAY = (Param("note"), Param("day", required=True))


def seconds(count):
    return None if count is None else timedelta(seconds=count)


@pytest.mark.parametrize(
    ("rules", "sentence"),
    [
        ({"group": ""}, "The group must be 1 to 100 printable characters."),
        ({"group": "ops "}, "The group must not begin or end with a space."),
        ({"schedule": "@daily", "at": NOON}, "A job has a 'schedule' or an 'at', not both."),
        ({"retries": -1}, "'retries' must be from 0 to 100."),
        ({"retries": 101}, "'retries' must be from 0 to 100."),
        (
            {"params": (Param("day"), Param("Day"))},
            "Two parameters differ only in letter case, so would share a variable.",
        ),
        (
            {"schedule": "@daily", "params": NEEDS_DAY},
            "The schedule '@daily' must set the required parameter 'day'; write it as "
            "{ cron = ..., params = { ... } }, or give the parameter a default.",
        ),
        (
            {"at": NOON, "params": NEEDS_DAY},
            "A job's 'at' cannot supply the required parameter 'day'; give it a default.",
        ),
    ],
)
def test_rules_that_cannot_work_are_refused(rules, sentence):
    with refused(Invalid, sentence):
        Rules(**rules)


def test_a_job_without_a_schedule_may_require_parameters():
    assert Rules(params=NEEDS_DAY).params == NEEDS_DAY


@pytest.mark.parametrize(
    ("backoff", "attempt", "pause"),
    [(3, 1, 3), (3, 2, 6), (3, 4, 24), (3, 100, 3600), (7200, 3, 7200)],
)
def test_backoff_doubles_up_to_an_hour_unless_it_starts_longer(backoff, attempt, pause):
    assert Rules(retries=100, backoff=seconds(backoff)).pause_after(attempt) == seconds(pause)


@pytest.mark.parametrize("name", ["", "7up", "_a", "a b", "a/b", "a\n", "a" * 101])
def test_a_name_can_never_be_taken_for_an_id_or_a_path(name):
    assert reference(name) is None
    with refused(
        Invalid, "A job's name is a letter, then up to 99 letters, digits, '.', '_' or '-'."
    ):
        Definition(name, TRUE)


@pytest.mark.parametrize(
    ("given", "meant"), [(7, 7), ("7", 7), ("日报.v2", "日报.v2"), (-1, None), (2**63, None)]
)
def test_a_job_is_meant_by_id_or_by_name(given, meant):
    assert reference(given) == meant


@pytest.mark.parametrize(
    ("target", "placement"),
    [
        (TRUE, Placement()),
        (OnDevice(), Placement(RunnerKind.DEVICE)),
        (Function("f"), Placement(RunnerKind.FUNCTION, "report")),
    ],
)
def test_the_target_says_who_can_run_it(target, placement):
    assert Definition("report", target).placement == placement


@pytest.mark.parametrize(
    ("target", "lease", "timeout", "end"),
    [
        (TRUE, None, 110, 130),
        (TRUE, None, None, 130),
        (TRUE, 5, 110, 105),
        (OnDevice(), None, 600, 600),
        (OnDevice(), 5, 600, 105),
        (OnDevice(), 60, 110, 110),
        (OnDevice(), 60, None, 160),
    ],
)
def test_only_a_devices_lease_is_bounded_by_the_timeout(target, lease, timeout, end):
    job = Definition("report", target, Rules(lease=seconds(lease), timeout=seconds(timeout)))
    assert job.lease_end(NOON, NOON + seconds(100), seconds(30)) == NOON + seconds(end)


def test_a_device_cannot_hold_a_job_for_ever():
    with refused(Invalid, "A device job with no 'timeout' needs a 'lease'."):
        Definition("report", OnDevice(), Rules(timeout=None))


def test_changes_are_named_without_their_values():
    old, hook = Definition("report", TRUE), Webhook(Secret("https://a.invalid"), "KEY")
    new = Definition("report", Command("false", "/"), Rules(retries=1), (hook,))
    assert new.changes_from(old) == ("target", "notify", "retries")
    assert old.changes_from(old) == ()


@pytest.mark.parametrize(
    ("every", "late", "misfire", "runs", "following"),
    [
        (3600, 0, Misfire.SKIP, True, 3600),
        (3600, 60, Misfire.SKIP, True, 3600),
        (3600, 61, Misfire.SKIP, False, 3600),
        (3600, 61, Misfire.RUN_ONCE, True, 3600),
        (1, 5, Misfire.SKIP, True, 1),
        (1, 6, Misfire.SKIP, False, 7),
        (1, 6, Misfire.RUN_ONCE, True, 7),
        (10, 10, Misfire.SKIP, False, 20),
    ],
)
def test_a_little_late_just_runs_but_an_outage_is_one_record(every, late, misfire, runs, following):
    def after(time):
        return NOON + ((time - NOON) // seconds(every) + 1) * seconds(every)

    fate = firing(NOON, NOON + seconds(late), misfire, after)
    assert fate == Firing(runs, NOON + seconds(following))
