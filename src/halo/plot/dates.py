"""Turns an output's times into dates and back, in any CF calendar."""

from __future__ import annotations

import datetime
import math
import warnings
from typing import Any, NamedTuple

import cftime
import xarray
from matplotlib.ticker import MaxNLocator

from ..declare.calendar import TimeUnits, parse_date, seconds_between, seconds_in
from ..errors import InputError
from ..output.conventions import SERIES_TIME, TIME

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_SECONDS_BETWEEN_TICKS = (
    *(unit * count for unit in (1, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(_HOUR * count for count in (1, 2, 3, 6, 12)),
    *(_DAY * count for count in (1, 2, 3, 5, 7, 14)),
)
_MONTHS_BETWEEN_TICKS = (1, 2, 3, 4, 6)


def is_time(coordinate: xarray.DataArray) -> bool:
    return coordinate.name in (TIME, SERIES_TIME)


class Dates(NamedTuple):
    """What a time coordinate counts, and from when."""

    origin: str
    seconds_per_unit: float
    calendar: str

    def time_of(self, date: str) -> float:
        return seconds_between(self.origin, date, self.calendar) / self.seconds_per_unit

    def text(self, time: float) -> str:
        """The date, with as much of the time of day as is not zero."""
        return self._texts([self._date_at(time)])[0]

    def ticks(self, first: float, last: float, most: int) -> tuple[list[float], list[str]]:
        """The times of about `most` round dates from the first time to the last, and their text."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cftime.CFWarning)  # an axis may begin before year 1
            start, end = self._date_at(first), self._date_at(last)
            dates = [each for each in _round_dates(start, end, most) if start <= each <= end]
        texts = self._texts(dates)
        for ending in ("-01", "-01"):  # the first of the month, and then January
            if all(each.endswith(ending) for each in texts):
                texts = [each.removesuffix(ending) for each in texts]
        return [self.time_of(each.isoformat()) for each in dates], texts

    def _date_at(self, time: float) -> Any:
        seconds = float(f"{time * self.seconds_per_unit:.13g}")  # without the clock's round-off
        return parse_date(self.origin, self.calendar) + datetime.timedelta(seconds=seconds)

    @staticmethod
    def _texts(dates: list[Any]) -> list[str]:
        texts = [each.isoformat(" ") for each in dates]
        for ending in (":00", " 00:00"):
            if not all(each.endswith(ending) for each in texts):
                break
            texts = [each.removesuffix(ending) for each in texts]
        return texts


def dates_of(coordinate: xarray.DataArray) -> Dates | None:
    """None unless this is a time whose units name a date, as `days since 2000-01-01` does."""
    units, calendar = (
        coordinate.attrs.get("units", ""),
        coordinate.attrs.get("calendar", "standard"),
    )
    if not is_time(coordinate) or " since " not in units:  # "Since" marks times that are no dates
        return None
    unit, origin = TimeUnits.parse(units)
    try:
        parse_date(origin, calendar)
    except InputError:
        return None
    seconds = seconds_in(unit, calendar)
    return Dates(origin, seconds, calendar) if seconds else None


def _round_dates(start: Any, end: Any, most: int) -> list[Any]:
    """Dates a round step apart, which cover those from the start to the end."""
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    least_step = (end - start).total_seconds() / most
    for step in _SECONDS_BETWEEN_TICKS:
        if step >= least_step:
            first, last = ((each - midnight).total_seconds() / step for each in (start, end))
            counts = range(math.floor(first), math.ceil(last) + 1)
            return [midnight + datetime.timedelta(seconds=step * count) for count in counts]
    months, years = range(1, 2), list(range(start.year, end.year + 1))
    if steps := [step for step in _MONTHS_BETWEEN_TICKS if step * 31 * _DAY >= least_step]:
        months = range(1, 13, steps[0])
    else:
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=True)
        years = [round(year) for year in locator.tick_values(start.year, end.year)]
    return [
        midnight.replace(year=year, month=month, day=1)
        for year in years
        for month in months
        if year or start.has_year_zero
    ]
