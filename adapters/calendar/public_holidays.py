"""Public holidays, from the `holidays` package. It is an extra, and is imported on first use."""

import re
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from oncegate.domain.errors import Invalid
from oncegate.domain.text import suggestion
from oncegate.ports.calendar import HolidaysMissing

if TYPE_CHECKING:
    from holidays import HolidayBase

_REGION = re.compile(r"([A-Za-z]{2,3})(?: *[-_] *(.{1,60}))?")


def find_region(written: str) -> str:
    if not (found := _REGION.fullmatch(written.strip())):
        raise Invalid("The value must be a country's code, like DE, or a region's, like DE-BY.")
    country = _holidays(found[1].upper())
    if found[2] is None:
        return country.country
    known = {each.casefold(): each for each in country.subdivisions}
    known |= {name.casefold(): code for name, code in country.subdivisions_aliases.items()}
    if (subdivision := known.get(found[2].casefold())) is None:
        hint = suggestion(found[2], [*country.subdivisions, *country.subdivisions_aliases])
        raise Invalid(f"The holidays package has no region {found[2]!r} in {country.country}{hint}")
    return f"{country.country}-{subdivision}"


@lru_cache(1024)
def holidays_in(region: str, year: int) -> frozenset[date]:
    country, _, subdivision = region.partition("-")
    return frozenset(_holidays(country, subdivision or None, year))


def _holidays(
    country: str, subdivision: str | None = None, year: int | None = None
) -> "HolidayBase":
    try:
        from holidays import country_holidays
    except ImportError:
        raise HolidaysMissing(
            "A calendar with 'holidays' needs the extra 'oncegate[holidays]'; install it."
        ) from None
    try:
        found = country_holidays(country, subdiv=subdivision, years=year)
    except NotImplementedError:
        found = None
    if not hasattr(found, "country") or found is None:  # A stock exchange has none.
        region = "-".join(filter(None, (country, subdivision)))
        raise HolidaysMissing(f"The holidays package does not know the country or region {region}.")
    return found
