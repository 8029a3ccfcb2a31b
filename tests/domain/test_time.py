from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.durations import duration, format_duration, moment, optional_duration
from oncegate.domain.errors import Invalid
from oncegate.domain.instants import from_millis, seconds_until, stamp, to_millis
from tests.support.refusals import refused

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1s", 1), ("10m", 600), (" 8 H ", 28800), ("1h 30m", 5400), ("36500d", 36500 * 86400)],
)
def test_a_duration_is_read_as_people_write_it(text, seconds):
    assert duration(text) == duration(timedelta(seconds=seconds)) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("30", "did you mean '30s'?"),
        ("5 mins", "did you mean '5m'?"),
        ("2 weeks", "did you mean '14d'?"),
        *(
            (text, "write it like 30s, 10m, 8h or 90d.")
            for text in ["3 months", "0", "500ms", "1.5h", "-1s", "١s", ""]
        ),
    ],
)
def test_a_wrong_duration_gets_advice_but_no_guess(text, advice):
    with refused(Invalid, f"{text!r} is not a duration; {advice}"):
        duration(text)


@pytest.mark.parametrize("value", ["0s", "36500d1s", "999999999999d", timedelta(seconds=-1)])
def test_a_duration_is_from_a_second_to_a_century(value):
    with refused(Invalid, "A duration must be from 1s to 36500d."):
        duration(value)


def test_a_bare_number_has_no_unit():
    with refused(Invalid, "'30' is not a duration; did you mean '30s'?"):
        optional_duration(30)
    assert optional_duration(None) is None


@pytest.mark.parametrize(
    ("given", "hours_ago"),
    [
        *((each, 2) for each in (" 2H ", "120m", "7200s", timedelta(hours=2))),
        ("1d", 24),
        (" 2027-01-04t09:00z ", 3),
        ("2027-01-04 09:00+08:00", 11),
        (NOON.replace(tzinfo=None), 0),
    ],
)
def test_a_moment_is_a_time_or_that_long_ago(given, hours_ago):
    assert moment(given, NOON) == NOON - timedelta(hours=hours_ago)


def test_a_wrong_moment_is_told_both_forms():
    forms = "neither a time such as 2027-01-31T09:00:00Z nor a duration such as 8h."
    with refused(Invalid, f"'last week' is {forms}"):
        moment("last week", NOON)
    assert moment(None, NOON) is None


def test_a_duration_is_spelt_in_its_largest_units():
    assert [format_duration(timedelta(seconds=s)) for s in (0, 90, 86401)] == [
        "0s",
        "1m30s",
        "1d1s",
    ]


@given(st.integers(1, 36500 * 86400))
def test_a_spelt_duration_reads_back(seconds):
    assert duration(format_duration(timedelta(seconds=seconds))) == timedelta(seconds=seconds)


@given(st.integers(0, 2**43))
def test_an_instant_is_exact_to_the_millisecond(millis):
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=millis)
    assert from_millis(millis) == instant
    assert to_millis(instant) == millis


def test_a_stamp_is_in_utc():
    assert stamp(NOON.astimezone(timezone(timedelta(hours=8)))) == "2027-01-04T12:00:00Z"


def test_the_wait_for_an_instant_is_never_negative():
    assert seconds_until(NOON + timedelta(seconds=1.5), NOON) == 1.5
    assert seconds_until(NOON - timedelta(seconds=1), NOON) == 0
    assert seconds_until(None, NOON) is None
