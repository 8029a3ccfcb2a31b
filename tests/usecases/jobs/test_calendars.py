"""A slot on a closed day does not exist, and each schedule has its own parameters."""

import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import holidays
import pytest

from oncegate import Conflict, Invalid
from oncegate.adapters.calendar.public_holidays import holidays_in
from oncegate.entrypoints.housekeeping.scheduler import Scheduler
from oncegate.usecases.jobs import applying, boots
from oncegate.usecases.upkeep import monitoring
from tests.support.driver import WORKER

pytestmark = pytest.mark.both_databases

CALENDAR = """
[calendars.business]
holidays = "de-by"
closed = [2027-01-08, "2027-01-11 .. 2027-01-12"]
"""
POOL = "[pools]\ndb = 1\n[jobs]"
EXPORT = """
[jobs.export]
command = "true"
calendar = "business"
params.mode = { required = true, pattern = "[a-z]+" }
schedule = [
    { cron = "0 2 * * 1-5", params = { mode = "delta" } },
    { cron = "0 2 * * 5,6", params = { mode = "full" } },
]
"""


def january(day, hour=2):
    """The 4th is a Monday, and the 6th is a holiday in Bavaria."""
    return datetime(2027, 1, day, hour, tzinfo=UTC)


def job(schedule, more=""):
    return (
        f'[jobs.export]\ncommand = "true"\ncalendar = "business"\nschedule = "{schedule}"\n{more}'
    )


def run_until(driver, clock, end):
    """Fire each slot at its time, and let it succeed."""
    while (slot := driver.stored_job("export").next_fire_at) <= end:
        clock.now = slot
        Scheduler(driver.runtime).step()
        for each in driver.claim():
            driver.finish(each)
    clock.now = end


def slots(driver):
    return [(each.scheduled_for.day, each.params.get("mode")) for each in driver.executions()]


@pytest.mark.parametrize(
    ("region", "zone"),
    [
        ("DE-BY", "Europe/Berlin"),  # The clocks change on Easter Sunday.
        ("CL", "America/Santiago"),  # They change at midnight.
        ("US-CA", "America/Los_Angeles"),  # New Year's Day 2028 is observed in 2027.
        ("NZ", "Pacific/Auckland"),
    ],
)
def test_closed_days_agree_with_the_package_in_the_jobs_zone(gate, apply, region, zone):
    schedule, changes = "30 0,2,23 * * *", '["2027-03-28", "2027-04-03", "2027-09-05"]'
    calendar = f'[calendars.business]\nholidays = "{region}"\nclosed = {changes}\n'
    apply(calendar + job(schedule, f'timezone = "{zone}"'))
    public = holidays.country_holidays(*region.split("-"))
    every = gate.jobs.next(schedule, timezone=zone, count=1110)
    days = [(each, each.astimezone(ZoneInfo(zone)).date()) for each in every]
    expected = [each for each, day in days if day not in public and str(day) not in changes]
    assert len(expected) < len(every) - 30
    assert gate.jobs.upcoming("export", count=len(expected)) == expected


def test_firing_rerun_and_backfill_have_the_same_slots_and_values(driver, gate, apply, clock):
    apply(CALENDAR + EXPORT)
    run_until(driver, clock, january(15, 12))
    fired = [(5, "delta"), (7, "delta"), (9, "full"), (13, "delta"), (14, "delta"), (15, "delta")]
    assert slots(driver) == fired
    gate.executions.rerun(driver.executions()[2].id)
    gate.jobs.backfill("export", since=january(1, 0))
    assert slots(driver)[6:] == [(9, "full"), (2, "full"), (4, "delta")]
    assert gate.status().concerns[0].kind == "no_worker"
    shown = gate.jobs.show("export")
    assert shown.calendar.closed == ["2027-01-08", "2027-01-11..2027-01-12"]
    assert (shown.calendar.holidays, shown.schedule_params["0 2 * * 5,6"]) == (
        "DE-BY",
        {"mode": "full"},
    )


def test_the_timeline_has_no_mark_on_a_closed_day(driver, apply, clock):
    clock.now = january(5, 20)
    apply(CALENDAR + job("0 * * * *"))
    [track] = driver.read(driver.runtime.overview, driver.local_caller).tracks
    assert track.upcoming == [2, 4, 6]


@pytest.mark.parametrize(
    ("schedule", "within", "last_success", "missed_at"),
    [("0 2 * * *", "25h", 5, january(7, 4)), ("0 2 * * 3", "7d1h", -1, january(13, 4))],
)
def test_a_closed_day_raises_no_missed(
    driver, gate, apply, clock, schedule, within, last_success, missed_at
):
    clock.now = january(1) + timedelta(days=last_success - 1, minutes=-1)
    apply(CALENDAR + job(schedule, f'expect_success_within = "{within}"'))
    run_until(driver, clock, clock.now + timedelta(minutes=1))
    while not [each for each in gate.status().concerns if each.kind == "missed"]:
        monitoring.check_successes(driver.runtime.store, driver.runtime.calendar)
        checked_at, clock.now = clock.now, clock.now + timedelta(hours=2)
        assert checked_at <= missed_at
    assert checked_at == missed_at


@pytest.mark.parametrize("staged", [False, True])
def test_a_calendar_belongs_to_its_source_and_moves_the_jobs_of_others(
    driver, apply, monkeypatch, staged
):
    apply(CALENDAR + POOL, "days.toml")
    apply(EXPORT)
    monkeypatch.setattr(applying, "BATCH", 1 if staged else 100)
    closed = CALENDAR.replace("2027-01-08", "2027-01-05") + POOL
    _, change = apply(closed, "days.toml")
    assert (change.kind, change.action, change.keys) == ("calendar", "updated", ["closed"])
    assert driver.stored_job("export").next_fire_at == january(7)
    apply(CALENDAR + POOL, "days.toml")
    assert driver.stored_job("export").next_fire_at == january(5)
    with pytest.raises(Conflict, match=r"is defined by days\.toml"):
        apply(CALENDAR + "[jobs]", "other.toml")
    with pytest.raises(Conflict, match="while the job 'export' uses it"):
        apply("[jobs]", "days.toml", prune=True)
    apply("[jobs]", prune=True)
    assert [each.action for each in apply("[jobs]", "days.toml", prune=True)] == ["pruned"] * 2
    assert driver.read(lambda tx: tx.calendars.of("default")) == []


def test_without_the_extra_a_slot_fails_and_the_schedule_goes_on(driver, apply, clock, monkeypatch):
    apply(CALENDAR + EXPORT)
    with monkeypatch.context() as patched:
        patched.setitem(sys.modules, "holidays", None)
        holidays_in.cache_clear()
        with pytest.raises(Invalid, match=r"oncegate\[holidays\]"):
            apply(CALENDAR + EXPORT)
        run_until(driver, clock, january(5))
    run_until(driver, clock, january(7))
    failed, succeeded = driver.executions()
    assert (failed.status, "oncegate[holidays]" in failed.reason) == ("FAILED", True)
    assert (succeeded.status, succeeded.scheduled_for) == ("SUCCESS", january(7))


def test_a_boot_has_its_own_parameters(driver, apply):
    apply(CALENDAR + EXPORT.replace("0 2 * * 5,6", "@reboot"))
    boots.fire(driver.runtime.store, WORKER, "boot-1")
    assert [each.params for each in driver.executions()] == [{"mode": "full"}]


@pytest.mark.parametrize(
    ("right", "wrong", "says"),
    [
        ("de-by", "DE-Bayren", "did you mean 'Bayern'"),
        ("de-by", "XX", "does not know the country"),
        (".. 2027-01-12", ".. 2027-01-10", "ends after it begins"),
        ("2027-01-08", '"8.1.2027"', "a day like"),
        ('= "business"', '= "busines"', "did you mean 'business'"),
        ('{ mode = "full" }', "{}", "must set the required parameter 'mode'"),
        ('mode = "full"', 'mdoe = "full"', "did you mean 'mode'"),
        ('"full"', "7", "must be of type string"),
        ('"full"', '"FULL"', "must match its parameter's pattern"),
        ("5,6", "1-5", "listed twice"),
        ("required = true", "secret = true", "cannot set the secret"),
    ],
)
def test_a_mistake_is_named(gate, apply, right, wrong, says):
    with pytest.raises(Invalid, match=says):
        apply((CALENDAR + EXPORT).replace(right, wrong))
    assert gate.jobs.list() == []
