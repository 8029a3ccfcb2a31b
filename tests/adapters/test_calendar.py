"""Each row of calendar_cases.json credits its `source`: Quartz 2.3.2, cronsim 2.9, croniter 8.0.1,
or `policy`, the clock-change rules of Debian's cron."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncegate.adapters.calendar import CronCalendar
from oncegate.domain.errors import Invalid

HERE = Path(__file__).parent
CASES = json.loads((HERE / "calendar_cases.json").read_text(encoding="utf-8"))
NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)

calendar = CronCalendar()


def slots(expression, count=3, timezone="UTC", after=NEW_YEAR):
    found = []
    while len(found) < count and (after := calendar.next(expression, timezone, after)):
        found.append(after)
    return found


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['expression']} {case['timezone']}")
def test_reference_cases(case):
    arguments = case["expression"], 3, case["timezone"], datetime.fromisoformat(case["after"])
    if case["next"] is None:
        with pytest.raises(Invalid):
            slots(*arguments)
    else:
        assert [f"{slot:%FT%T}Z" for slot in slots(*arguments)] == case["next"]


@pytest.mark.parametrize(
    ("expression", "same"),
    [
        ("  0\t9  * jan-Mar\u3000mon-fri\r\n", "0 9 * 1-3 1-5"),
        ("0 9, 17 * * MON - WED , fri", "0 9,17 * * 1,2,3,5"),
        ("00 09 01 * *", "0 9 1 * *"),
        (" @Hourly ", "0 * * * *"),
        ("@midnight", "0 0 * * *"),
        ("@monthly", "0 0 1 * *"),
        ("@yearly", "0 0 1 1 *"),
        ("@annually", "0 0 1 1 *"),
        ("0 9 * * SAT-SUN", "0 9 * * 0,6"),
        ("0 9 * * fril", "0 9 * * 5L"),
        ("0 0 9 ? * 6l", "0 9 * * 5L"),
        ("0 0 9 ? * L", "0 9 * * SAT"),
        ("0 0 9 ? * 2/2", "0 9 * * MON,WED,FRI"),
        ("0 0 9 ? * 6-3/2", "0 9 * * FRI,SUN,TUE"),
        ("0 0 22-2 * * ?", "0 22,23,0,1,2 * * *"),
        ("0 0 0 30-2 NOV-FEB ?", "0 0 30,31,1,2 11,12,1,2 *"),
        ("0 /20 * * * ?", "*/20 * * * *"),
        ("0 0 9 L-0 * ?", "0 9 L * *"),
        ("0 0 9 l-0w * ?", "0 9 LW * *"),
        ("0 0 9 * * *", "0 9 * * *"),
        ("0 0 9 * * MON#2", "0 9 * * 1#2"),
        ("0 0 9 * * */2", "0 9 * * SUN,TUE,THU,SAT"),
        ("0 0 9 13 * FRI", "0 9 13 * 5"),
        ("0 0 30 2 MON", "0 0 * 2 MON"),
    ],
)
def test_spellings_of_one_schedule(expression, same):
    found = slots(expression, 20)
    assert len(found) == 20
    assert found == slots(same, 20)


@pytest.mark.parametrize(
    ("expression", "dates"),
    [
        ("0 0 0 31W 1,10 ?", "2027-01-29 2027-10-29 2028-01-31"),
        ("0 0 0 31W 6,7 ?", "2027-07-30 2028-06-30 2028-07-31"),
        ("0 0 0 L-30 * ?", "2027-03-01 2027-05-01 2027-07-01"),
        ("0 0 0 L-1W * ?", "2027-01-29 2027-02-26 2027-03-30"),
        ("0 0 0 ? 2 MON#5", "2044-02-29 2072-02-29 2112-02-29"),
        ("0 0 0 29 2 ? 2027/3", "2036-02-29 2048-02-29 2060-02-29"),
        ("0 0 0 1 1 ? 2020,2199", "2199-01-01"),
        ("0 0 0 1 1 ? 2020-2026", ""),
    ],
)
def test_rare_dates(expression, dates):
    assert [f"{slot:%F}" for slot in slots(expression)] == dates.split()


@pytest.mark.parametrize(
    ("expression", "mistake"),
    [
        ("", "has 0"),
        ("0 9 * *", "has 4"),
        ("0 0 9 * * ? * *", "has 8"),
        ("0," * 300 + "0 * * * *", "at most 500 characters"),
        ("@dialy", "did you mean '@daily'?"),
        ("@reboot", "'@reboot' is not one of"),
        ("60 * * * * ?", "second '60' is not from 0 to 59"),
        ("60 * * * *", "minute '60' is not from 0 to 59"),
        ("٣ * * * *", "minute '٣' is not from"),
        ("0 24 * * *", "hour '24' is not from 0 to 23"),
        ("0 0 0 * *", "day of the month '0' is not from 1 to 31"),
        ("0 0 1 13 *", "month '13' is not from 1 to 12 or JAN to DEC"),
        ("0 0 * * monday", "did you mean 'MON'?"),
        ("0 0 * * 8", "weekday '8' is not from 0 to 7"),
        ("0 0 0 ? * 0", "weekday '0' is not from 1 to 7"),
        ("0 0 0 * * ? 27", "year '27' is not from 1970 to 2199"),
        ("0 0 0 * * ? 2030-2028", "year '2030-2028' is a range that runs backwards"),
        ("0 17-9 * * *", "hour '17-9' is a range that runs backwards"),
        ("*/0 * * * *", "minute '*/0' needs a step from 1 to 60"),
        ("*/90 * * * *", "minute '*/90' needs a step from 1 to 60"),
        ("1,,2 * * * *", "minute '1,,2' has a stray comma"),
        ("0 1-2-3 * * *", "hour '1-2-3' is not a value"),
        ("0 0 0 ? * 2#6", "weekday '2#6' needs a week from 1 to 5"),
        ("0 0 0 L-31 * ?", "'L-31' counts back more than 30 days"),
        ("0 0 0 32W * ?", "day of the month '32' is not from 1 to 31"),
        ("0 0 0 1,15W * ?", "'15W' cannot be part of a list"),
        ("0 0 0 15W * MON", "'15W' needs '?' as the weekday"),
        ("0 0 15W * *", "'15W' is Quartz's"),
        ("0 0 12 * ?", "weekday '?' is Quartz's"),
        ("0 0 0 ? * ?", "not both"),
        ("0 0 9 * * 1", "weekday '1' is ambiguous"),
        ("0 0 9 * * MON-5 *", "weekday 'MON-5' is ambiguous"),
        ("0 0 31 4,6 *", "can never fire"),
        ("0 0 */31 * 1#2", "can never fire"),
        ("0 0 0 L-30 2 ?", "can never fire"),
        ("0 0 0 29 2 ? 2027", "can never fire"),
    ],
)
def test_a_mistake_is_named(expression, mistake):
    with pytest.raises(Invalid, match=re.escape(mistake)):
        calendar.next(expression, "UTC", NEW_YEAR)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(
    st.tuples(
        st.sampled_from(["*", "0", "59", "5/20", "10-40/7", "1,2,58"]),
        st.sampled_from(["*", "0", "23", "*/5", "9-17"]),
        st.sampled_from(["*", "*/2", "*/10,5", "5,*/10", "1-7", "29", "L", "LW", "1,L"]),
        st.sampled_from(["*", "FEB", "*/5", "3-11/4", "*/6,DEC"]),
        st.sampled_from(["*", "0", "7", "5-7", "1/2", "*/7", "*/3,1", "5L", "MON#5,3"]),
    ).map(" ".join),
    st.integers(0, 4 * 365 * 86400).map(lambda seconds: NEW_YEAR + timedelta(seconds=seconds)),
)
def test_five_fields_mean_what_they_do_to_cronsim(expression, after):
    expected = [slot for _, slot in zip(range(3), CronSim(expression, after), strict=False)]
    if expected:
        assert slots(expression, after=after) == expected
    else:
        with pytest.raises(Invalid, match="can never fire"):
            slots(expression, after=after)


def test_after_may_have_a_fraction_and_any_zone():
    after = datetime(2027, 1, 1, 8, 0, 0, 999_999, tzinfo=ZoneInfo("Asia/Shanghai"))
    slot = calendar.next("* * * * * ?", "Europe/Berlin", after)
    assert slot.isoformat() == "2027-01-01T00:00:01+00:00"


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Tokyo", "America/Lima"])
def test_the_ends_of_time(timezone):
    assert calendar.next("@daily", timezone, datetime.max.replace(tzinfo=UTC)) is None
    assert calendar.next("@yearly", timezone, datetime(9999, 6, 1, tzinfo=UTC)) is None
    assert calendar.next("@daily", timezone, datetime.min.replace(tzinfo=UTC)).year == 1970


def test_threads_share_a_calendar():
    days = [NEW_YEAR + timedelta(days=n) for n in range(500)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda day: calendar.next("7 7 * * *", "UTC", day), days))
    assert found == [day.replace(hour=7, minute=7) for day in days]


@pytest.mark.parametrize(
    ("typed", "name"), [("utc", "UTC"), (" america/NEW_york ", "America/New_York")]
)
def test_a_zone_in_any_letter_case(typed, name):
    assert calendar.zone(typed) == name
    assert slots("@daily", timezone=typed) == slots("@daily", timezone=name)


@pytest.mark.parametrize(
    ("typed", "nearest"),
    [
        ("Berlin", "Europe/Berlin"),
        ("berln", "Europe/Berlin"),
        ("Europe/Berln", "Europe/Berlin"),
        ("Europe Berlin", "Europe/Berlin"),
        ("Asia/Berlin", "Europe/Berlin"),
        ("New York", "America/New_York"),
        ("Asia/Shangai", "Asia/Shanghai"),
    ],
)
def test_a_misspelt_zone_gets_the_nearest(typed, nearest):
    with pytest.raises(Invalid, match=f"{typed!r} .* did you mean {nearest!r}"):
        calendar.zone(typed)


@pytest.mark.parametrize("typed", ["GMT+8", "UTC+8", "CST", "Asia/Beijing"])
def test_no_zone_is_suggested_that_would_be_hours_out(typed):
    with pytest.raises(Invalid, match="not an IANA name such as"):
        calendar.zone(typed)


@pytest.mark.parametrize(
    "typed",
    ["", "Europe", "localtime", "./UTC", "Europe/../UTC", "/usr/share/zoneinfo/UTC", "UTC\0"],
)
def test_a_path_is_not_a_zone(typed):
    with pytest.raises(Invalid, match="not an IANA name"):
        calendar.next("@daily", typed, NEW_YEAR)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 21 * * 1", "At 21:00, only on Monday"),
        ("0 21 * * 7", "At 21:00, only on Sunday"),
        ("0 0 21 ? * 1", "At 21:00, only on Sunday"),
        ("0 0 21 ? * 7", "At 21:00, only on Saturday"),
        ("0 21 * * 5l", "At 21:00, on the last Friday of the month"),
        ("0 0 21 ? * 6L", "At 21:00, on the last Friday of the month"),
        ("0 0 21 ? * 2/3", "At 21:00, only on Monday and Thursday"),
        ("0 21 * * 1/3", "At 21:00, only on Monday, Thursday, and Sunday"),
        ("@HOURLY", "Every hour"),
        ("*/45 * * * *", "At 0 and 45 minutes past the hour"),
        ("0 */10 * * *", "At 00:00, 10:00 and 20:00"),
        ("0 0 9 1/1 * ? *", "At 09:00"),
        ("0 0 */15 * *", "At 00:00, on day 1, 16, and 31 of the month"),
        ("0 0 1/20 * 1", "At 00:00, on day 1 and 21 of the month, or on Monday"),
    ],
)
def test_in_english(expression, words):
    assert calendar.describe(expression, "en") == words


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 0 21 ? * 2-6", "每周一至周五 21:00"),
        ("30 2 * * *", "每天 02:30"),
        ("0 4 * * 0,6,7", "每周六、周日 04:00"),
        ("0 0 21 ? * 1", "每周日 21:00"),
        ("0 */6 * * *", "每天 00:00、06:00、12:00、18:00"),
        ("@hourly", "每小时整点"),
        ("30 */2 * * *", "每 2 小时的第 30 分"),
        ("*/45 * * * *", "每小时的第 0、45 分"),
        ("*/25 * * * *", "每小时的第 0、25、50 分"),
        ("*/5 * * * 1", "每周一，每 5 分钟"),
        ("*/15 9-17 * * 1-5", "每周一至周五 09:00 至 17:45，每 15 分钟"),
        ("0 9-17 * * *", "每天 9 至 17 点的整点"),
        ("* 1,5 * * *", "每天 1、5 点内，每分钟"),
        ("*/10 * * * * ?", "每 10 秒"),
        ("30 * * * * ?", "每分钟的第 30 秒"),
        ("5 0 9 1/1 * ? 2030", "2030 年每天 09:00:05"),
        ("@yearly", "每年 1 月 1 日 00:00"),
        ("0 0 * 6-8 1", "每年 6 至 8 月每周一 00:00"),
        ("0 0 1,15,L * *", "每月 1、15 日、最后一天 00:00"),
        ("0 0 13 * 5", "每月 13 日或每周五 00:00"),
        ("0 0 1-31 * 5", "每天 00:00"),
        ("0 0 13 * 5#2", "每月 13 日或每月第 2 个周五 00:00"),
        ("0 0 21 ? * 6L", "每月最后一个周五 21:00"),
        ("0 0 9 l-2w * ?", "每月倒数第 3 天最近的工作日 09:00"),
        ("0 50-10 9 * * ?", "每天 9 点的第 0 至 10、50 至 59 分"),
    ],
)
def test_in_chinese(expression, words):
    assert calendar.describe(expression, "zh_CN") == words


@pytest.mark.parametrize(
    ("language", "expression"),
    [("en", each) for each in ("0 0 13 * 5#2", "0 50-10 9 * * ?", "0 0 9 l-2w * ?")]
    + [("zh_CN", "1-59/2 * * * *")]
    + [(to, each) for to in ("en", "zh_CN") for each in ("0 0 */2 * 1", "0 0 30 2 *", "soon")],
)
def test_no_words_rather_than_wrong_ones(expression, language):
    assert calendar.describe(expression, language) == expression


def test_the_manuals_examples():
    page = (HERE.parents[1] / "docs/schedules.md").read_text(encoding="utf-8")
    table = page.partition("## Examples")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in table.splitlines() if line.startswith("| `")]
    assert rows
    for expression, words, first in rows:
        assert calendar.describe(expression.strip("`"), "en") == words
        assert f"{calendar.next(expression.strip('`'), 'UTC', NEW_YEAR):%F %T}" == first


def test_the_idiom_for_the_first_tuesday():
    found = [slot.date().isoformat() for slot in slots("0 9 */40,1-7 * TUE", 2)]
    assert found == ["2027-01-05", "2027-02-02"]
    with pytest.raises(Invalid, match="needs a step from 1 to 31"):
        slots("0 9 */40 * *")  # Alone, it would be meant as every 40 days.


def test_zones_come_from_the_tzdata_package_and_not_from_the_system(tmp_path):
    (tmp_path / "America").mkdir()
    outdated = files("tzdata.zoneinfo").joinpath("America/Los_Angeles").read_bytes()
    (tmp_path / "America/Vancouver").write_bytes(outdated)
    script = """
from datetime import UTC, datetime
from oncegate.adapters.calendar import CronCalendar
print(CronCalendar().next("0 9 * * *", "America/Vancouver", datetime(2027, 1, 4, tzinfo=UTC)))
"""
    environ = os.environ | {"PYTHONTZPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environ, text=True)
    assert printed == "2027-01-04 16:00:00+00:00\n"
