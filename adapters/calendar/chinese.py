"""A schedule in Chinese, which goes from the year down to the second.

cron-descriptor translates phrase by phrase, and so keeps the English order.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, product

from oncegate.adapters.calendar.days import Days, MovingDay
from oncegate.adapters.calendar.expression import Schedule
from oncegate.adapters.calendar.fields import CRON_WEEKDAY, DAY, MONTH, Field, values

_WEEKDAYS = "日一二三四五六日"
_MOST_TIMES = 4
_LONGEST = 80


def in_chinese(schedule: Schedule) -> str | None:
    """None if words would be harder to read than the expression."""
    if (dates := _dates(schedule.days)) is None:
        return None
    times = _times(schedule)
    if times.startswith("每"):
        words = f"{dates}，{times}" if dates else times
    else:
        words = f"{dates or '每天'} {times}"
    return words if len(words) <= _LONGEST else None


def _dates(days: Days) -> str | None:
    """Describe the date fields. The text is empty if the schedule fires every day."""
    months = values(MONTH, days.month, wraps=False)
    period = f"{_listed(days.years)} 年" if days.years else ""
    if len(months) < MONTH.high:
        period = f"{period or '每年'} {_listed(months)} 月"

    of_month, of_week = _days_of_month(days.day), _weekdays(days.weekday)
    # Cron wants both day fields to match if one begins with a star, and otherwise either.
    both = isinstance(days.day, MovingDay) or "*" in (days.day[0], days.weekday[0])
    if both and of_month and of_week:
        return None
    if not (of_month or of_week) or not (both or (of_month and of_week)):
        return period and f"{period}每天"

    monthly = "" if len(months) < MONTH.high else "每月"
    named = [monthly + " " * of_month[0].isdigit() + of_month] if of_month else []
    named += [(monthly if "个" in each else "每") + each for each in of_week]
    return period + "或".join(named)


def _days_of_month(day: str | MovingDay) -> str:
    if isinstance(day, MovingDay):
        which = f"倒数第 {day.number + 1} 天" if day.from_end else f"{day.number} 日"
        return f"{which}最近的工作日" if day.on_weekday else which
    last = {"L": "最后一天", "LW": "最后一个工作日"}
    numbers = _numbers(DAY, (term for term in day.split(",") if term not in last))
    if len(numbers) == DAY.high:
        return ""
    named = [f"{_listed(numbers)} 日"] if numbers else []
    return "、".join(named + [last[term] for term in day.split(",") if term in last])


def _weekdays(weekday: str) -> list[str]:
    """The plain weekdays as one item, then each that is counted within its month."""
    counted = [term for term in weekday.split(",") if term.endswith("L") or "#" in term]
    plain = _numbers(CRON_WEEKDAY, (term for term in weekday.split(",") if term not in counted))
    numbers = sorted({number or 7 for number in plain})
    if len(numbers) == 7:
        return []
    named = [_listed(numbers, _weekday, "至")] if numbers else []
    for term in counted:
        which = "最后一个" if term.endswith("L") else f"第 {term[-1]} 个"
        named.append(which + _weekday(int(term[0])))
    return named


def _weekday(number: int) -> str:
    return f"周{_WEEKDAYS[number]}"


def _times(schedule: Schedule) -> str:
    hours, minutes, seconds = schedule.hours, schedule.minutes, schedule.seconds
    if len(hours) * len(minutes) * len(seconds) <= _MOST_TIMES:
        return "、".join(_clock(*time) for time in product(hours, minutes, seconds))

    if len(minutes) == 60 and (step := _step(seconds, 60)):
        pace = _every(step, "秒")
    else:
        at_second = "" if seconds == (0,) else f"第 {_listed(seconds)} 秒"
        if not (step := _step(minutes, 60)):
            on_the_hour = minutes == (0,) and not at_second
            within = "整点" if on_the_hour else f"第 {_listed(minutes)} 分{at_second}"
            if step := _step(hours, 24):
                return _every(step, "小时") + ("" if on_the_hour else "的") + within
            return f"{_listed(hours)} 点的{within}"
        pace = _every(step, "分钟") + (at_second and f"的{at_second}")

    if len(hours) == 24:
        return pace
    if hours[-1] - hours[0] == len(hours) - 1:
        first, last = (_clock(hours[end], minutes[end], seconds[end]) for end in (0, -1))
        return f"{first} 至 {last}，{pace}"
    return f"{_listed(hours)} 点内，{pace}"


def _clock(hour: int, minute: int, second: int) -> str:
    return f"{hour:02}:{minute:02}" + (f":{second:02}" if second else "")


def _step(numbers: tuple[int, ...], cycle: int) -> int | None:
    """The gap between *numbers*, if they start at 0 and divide the cycle evenly."""
    step = cycle // len(numbers)
    even = step < cycle and step * len(numbers) == cycle
    return step if even and numbers == tuple(range(0, cycle, step)) else None


def _every(step: int, unit: str) -> str:
    return f"每{unit}" if step == 1 else f"每 {step} {unit}"


def _numbers(field: Field, terms: Iterable[str]) -> list[int]:
    return sorted({number for term in terms for number in values(field, term, wraps=False)})


def _listed(numbers: Sequence[int], name: Callable[[int], str] = str, to: str = " 至 ") -> str:
    """List the numbers. Three or more consecutive ones become a range."""
    items = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [name(number) for _, number in pairs]
        items += [f"{run[0]}{to}{run[-1]}"] if len(run) > 2 else run
    return "、".join(items)
