from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncegate.adapters.calendar import CronCalendar

SECOND, MINUTE, DAY = timedelta(seconds=1), timedelta(minutes=1), timedelta(days=1)

# A zone, the instant of a change, and the minutes by which its clocks move.
CHANGES = [
    ("Europe/Berlin", "2024-03-31T01:00Z", 60),
    ("Europe/Berlin", "2024-10-27T01:00Z", -60),
    ("America/New_York", "2024-11-03T06:00Z", -60),
    ("Europe/Dublin", "2024-10-27T01:00Z", -60),
    ("Australia/Lord_Howe", "2024-10-05T15:30Z", 30),
    ("Australia/Lord_Howe", "2024-04-06T15:00Z", -30),
    ("America/Santiago", "2024-09-08T04:00Z", 60),
    ("America/Santiago", "2024-04-07T03:00Z", -60),
    ("America/Havana", "2024-03-10T05:00Z", 60),
    ("America/Havana", "2024-11-03T05:00Z", -60),
    ("Antarctica/Troll", "2024-10-27T01:00Z", -120),
    ("Pacific/Apia", "2011-12-30T10:00Z", 1440),
]

calendar = CronCalendar()


@cache
def clock(timezone, change):
    """Each minute from a day before the change to a day after, with what the clock shows."""
    instants = [change + n * MINUTE for n in range(-1440, 1441)]
    return [(at, at.astimezone(ZoneInfo(timezone)).replace(tzinfo=None)) for at in instants]


def watch(readings, matches, fixed):
    """The policy, by looking at the clock every minute."""
    latest = readings[0][1]
    for at, shown in readings[1:]:
        if fixed:
            due = [latest + n * MINUTE for n in range(1, (shown - latest) // MINUTE + 1)]
        else:
            due = [shown]
        latest = max(latest, shown)
        if any(map(matches, due)):
            yield at


def field(size, likely, steps):
    """A field's text, with the numbers that it stands for."""
    numbers = st.sets(st.sampled_from(likely) | st.integers(0, size - 1), min_size=1, max_size=3)
    return numbers.map(lambda ns: (",".join(map(str, ns)), ns)) | st.sampled_from(
        [(f"{start}/{step}", range(0, size, step)) for start in "*0" for step in steps]
    )


@pytest.mark.parametrize(("timezone", "instant", "shift"), CHANGES)
@seed(1)
@settings(max_examples=30, deadline=None, database=None)
@given(
    seconds=st.none() | st.sets(st.sampled_from([0, 20, 59]), min_size=1),
    minute=field(60, [0, 15, 30, 59], [15, 25]),
    hour=field(24, [0, 1, 2, 3, 23], [1, 2]),
    weekday=st.sampled_from(["*", "SUN", "SAT", "FRI"]),
    probes=st.lists(st.floats(-7300, 7300), min_size=5, max_size=5),
)
def test_slots_around_a_change(timezone, instant, shift, seconds, minute, hour, weekday, probes):
    change = datetime.fromisoformat(instant)
    readings = clock(timezone, change)
    assert readings[1440][1] - readings[1439][1] == (shift + 1) * MINUTE
    expression = f"{minute[0]} {hour[0]} * * {weekday}"
    if seconds:
        expression = f"{','.join(map(str, seconds))} {expression}"

    def matches(wall):
        on_time = wall.minute in minute[1] and wall.hour in hour[1]
        return on_time and weekday in ("*", f"{wall:%a}".upper())

    minutes = watch(readings, matches, fixed="*" not in minute[0] + hour[0])
    expected = [at + second * SECOND for at in minutes for second in sorted(seconds or [0])]
    near = [slot for slot in expected if abs(slot - change) <= 150 * MINUTE]

    # Asking from each slot shows that none comes twice; from elsewhere, that all askers agree.
    for after in [
        change - DAY + MINUTE,
        *near,
        *(slot - SECOND / 2 for slot in near),
        *(change + offset * SECOND for offset in [-61, -1, 0, 1, 59, 60, *probes]),
    ]:
        slot = calendar.next(expression, timezone, after)
        assert slot > after
        if later := expected[bisect_right(expected, after) :]:
            assert slot == later[0]
        else:
            assert slot > change + DAY


def test_from_a_second_pass_to_next_years_first():
    after = datetime(2024, 10, 27, 1, 45, tzinfo=UTC)
    slot = calendar.next("*/30 2 * 10 0L", "Europe/Berlin", after)
    assert slot == datetime(2025, 10, 26, 0, 0, tzinfo=UTC)


def test_the_last_slot_of_all_is_on_a_second_pass():
    expression, after = "0 */30 2 27 10 ? 2024", datetime(2024, 10, 27, 0, 30, tzinfo=UTC)
    assert calendar.next(expression, "Europe/Berlin", after) == after + 30 * MINUTE
    assert calendar.next(expression, "Europe/Berlin", after + 60 * MINUTE) is None


def test_a_schedule_wholly_inside_every_gap_has_no_slot():
    after = datetime(2024, 1, 1, tzinfo=UTC)
    assert calendar.next("* 2 * 3 0L", "Europe/Berlin", after) is None
