"""Time zones by name, always with the rules of the `tzdata` package."""

import difflib
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from oncegate.domain.errors import Invalid
from oncegate.domain.text import MAX_LABEL


def find_zone(name: str) -> ZoneInfo:
    # The name becomes a path, so only a listed one is loaded.
    if known := _names().get(name.strip().casefold()):
        return _load(known)
    name = name.strip()[:MAX_LABEL]
    raise Invalid(f"The time zone {name!r} is not an IANA name{_hint(name.casefold())}")


@cache
def _load(name: str) -> ZoneInfo:
    # ZoneInfo(name) prefers the system's files, which may be older and differ between machines.
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


@cache
def _names() -> dict[str, str]:
    # Not the system's list, whose "localtime" is a different zone on each machine.
    listed = files("tzdata").joinpath("zones").read_text(encoding="utf-8")
    return {name.casefold(): name for name in listed.split()}


def _hint(wrong: str) -> str:
    # Etc/GMT+8 is eight hours behind UTC: the opposite of what someone who types GMT+8 means.
    places = {key: name for key, name in _names().items() if not any(map(str.isdigit, key))}
    cities = {_city(key): name for key, name in places.items()}
    for typed, known in ((wrong, places), (_city(wrong), cities)):
        # Stricter than for other words, or Asia/Beijing would be sent to Asia/Beirut.
        if nearest := difflib.get_close_matches(typed, known, n=1, cutoff=0.8):
            return f"; did you mean {known[nearest[0]]!r}?"
    return " such as 'Europe/Berlin' or 'Asia/Shanghai'."


def _city(name: str) -> str:
    return name.rpartition("/")[2]
