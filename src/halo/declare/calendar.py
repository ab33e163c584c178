"""Units of time, dates and calendars, as CF has them."""

from __future__ import annotations

import re
import warnings
from typing import Any, NamedTuple

from ..errors import InputError

DAY = 86400.0  # seconds
_DAYS_IN_A_YEAR = {"360_day": 360, "noleap": 365, "all_leap": 366, "julian": 365.25}
_UNKNOWN_TO_CFTIME = {"ns": 1e-9, "nanosecond": 1e-9, "nanoseconds": 1e-9, "us": 1e-6}  # seconds
# cftime passes over whatever it does not know at the end of a date, such as "EST" or a lone hour.
DATE = re.compile(
    r"(?P<day>[+-]?\d+-\d\d?-\d\d?)"
    r"(?:[ T_](?P<hour>\d\d?)(?P<rest>:\d\d?(?::\d\d?(?:\.\d*)?)?)?)?"
    r" ?(?:Z|UTC|GMT| 0?0:?00)? ?(?:(?P<sign>[+-])(?P<hours>\d\d??):?(?P<minutes>\d\d)?)?",
    re.IGNORECASE,
)


class TimeUnits(NamedTuple):
    """The two parts of units such as `hours since 2000-01-01`. Either may be empty."""

    unit: str
    origin: str

    @classmethod
    def parse(cls, text: Any) -> TimeUnits:
        unit, *origin = re.split("(?i) since ", " ".join(str(text or "").split()), maxsplit=1)
        return cls(unit, "".join(origin))

    def __str__(self) -> str:
        return " since ".join(filter(None, self))


def seconds_in(unit: str, calendar: str = "standard") -> float | None:
    """The length of a unit, if it has one. That of a month depends on the calendar."""
    import cftime

    if unit.lower() in _UNKNOWN_TO_CFTIME:
        return _UNKNOWN_TO_CFTIME[unit.lower()]
    for each in (calendar, "standard"):  # a day is a day even in a calendar that is unknown
        try:
            before, after = cftime.num2date([0, 1], f"{unit} since 2000-01-01", each)
        except ValueError:
            continue
        return (after - before).total_seconds()
    return None


def days_in_a_year(calendar: str) -> float:
    """On average."""
    return _DAYS_IN_A_YEAR.get(calendar, 365.2425)


def is_in_year_0(date: str) -> bool:
    """Climatologies are often put there, although the standard calendar has no such year."""
    return bool(re.match("0+-", date))


def parse_date(text: str, calendar: str) -> Any:
    """A reference date as a cftime date in UTC."""
    import cftime

    parts = DATE.fullmatch(text.strip())
    if not parts:
        raise InputError(
            f"cannot read '{text}' as a date",
            "Write it as 2000-01-31 06:00:00, with any time zone as an offset such as -05:00.",
        )
    zone = f"{parts['sign'] or '+'}{parts['hours'] or 0:0>2}:{parts['minutes'] or '00'}"
    plain = f"{parts['day']} {parts['hour'] or 0}{parts['rest'] or ':0'}".rstrip(".")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cftime.CFWarning)  # of years before 1
            return cftime.num2date(0, f"seconds since {plain} {zone}", calendar)
    except ValueError as error:
        raise InputError(
            f"cannot count from {text} in the calendar '{calendar}': {error}",
            "Correct the date or the calendar, or give time.units the same date as the data.",
        ) from None


def seconds_between(first: str, second: str, calendar: str) -> float:
    return (parse_date(second, calendar) - parse_date(first, calendar)).total_seconds()
