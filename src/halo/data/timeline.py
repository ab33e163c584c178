"""Puts the times of records on the one clock that all of a model's data shares."""

from __future__ import annotations

import contextlib
import logging
import re
from dataclasses import dataclass
from datetime import UTC, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..declare.calendar import (
    DATE,
    TimeUnits,
    is_in_year_0,
    parse_date,
    seconds_between,
    seconds_in,
)
from ..declare.time import Time, fixed_step, run_length
from ..errors import InputError
from ..files.opening import decoder_of

Times = NDArray[np.float64]

_THE_MODEL = "the model"
_NEW_YEAR = r"\d+-0?1-0?1([ T_][0:.]+)? ?(Z|UTC)?"
_SAY_UNITS = "Give the model's clock, as in `time: {{units: seconds since {}}}`."


class RecordTimes(NamedTuple):
    """Both count from the run's start."""

    times: Times
    usable_until: float = np.inf
    """Later on, this data's calendar may disagree with that of the other data."""


class _Claim(NamedTuple):
    """What some data has settled about the clock, and the name of that data."""

    value: str
    by: str


@dataclass
class Timeline:
    """`time.units`, and what the data has settled that those leave open."""

    time: Time
    unit: _Claim | None = None
    origin: _Claim | None = None
    calendar: _Claim | None = None
    undated_cycle: str | None = None
    """The name of any data whose cycle took t = 0 for a new year, for want of a date."""

    def __post_init__(self) -> None:
        if self.time.calendar:
            self.calendar = _Claim(self.time.calendar, _THE_MODEL)

    def describe(self, since_start: float) -> str:
        """Such as "t = 30 (2000-01-31 00:00:00)". The date is left out if it is not known."""
        t, (unit, origin) = self.time.start + since_start, TimeUnits.parse(self.time.units)
        origin = origin or (self.origin.value if self.origin else "")
        if origin and self.calendar:
            with contextlib.suppress(ValueError, OverflowError):
                date = _date_at(t, TimeUnits(unit or "seconds", origin), self.calendar.value)
                return f"t = {t:.12g} ({date})"
        return f"t = {t:.12g}"

    def calendar_for_cycle(self, own: str | None, name: str) -> str:
        """The run's calendar. Data that repeats fits any, but offers its `own` if there is none."""
        if own and not self.calendar:
            self.calendar = _Claim(own, name)
        return self.calendar.value if self.calendar else "standard"

    def origin_for_cycle(self, name: str) -> str:
        """The date of t = 0, if that is known."""
        if origin := TimeUnits.parse(self.time.units).origin or (self.origin and self.origin.value):
            return origin
        self.undated_cycle = name
        return ""

    def record_times(
        self, coordinate: Any, name: str, has_calendar: bool, is_initial: bool
    ) -> RecordTimes:
        """Converts the xarray variable that holds the times of the data called `name`.

        Data that has no calendar of its own, as halo's output, follows that of the other data.
        """
        own = TimeUnits.parse(self.time.units)
        values, units, calendar = as_numbers(coordinate, own)
        if not has_calendar and self.calendar:
            calendar = self.calendar.value
        if own.origin and own.origin != units.origin:
            calendar = calendar_for_year_0(units.origin, calendar)
        scale = self.scale(units, own, calendar, name)
        lead = self.lead(units, own, calendar, name)
        counted = values.astype(np.float64) * scale
        times = counted + (lead - self.time.start)
        usable_until = np.inf
        if units.origin and (has_calendar or lead):
            shared = TimeUnits(own.unit or units.unit, own.origin or units.origin)
            if is_in_year_0(units.origin) and not is_in_year_0(shared.origin):
                raise InputError(
                    f"the data's times count from the year 0, and the model's from {shared.origin}",
                    "If it is a climatology, repeat it with `cycle: 1 year`.",
                )
            end = 0 if is_initial else run_length(self.time)
            usable_until = self._share_calendar(calendar, shared, name, end, times.max())

        round_off = 4 * np.spacing(abs(counted) + abs(lead) + abs(self.time.start))
        doubt = _float32_rounding(values) * scale
        gaps = np.diff(np.sort(times))
        if gaps.size and gaps.min() > 0 and doubt.max() > 1e-2 * gaps.min():
            logging.getLogger("halo").warning(
                f"halo: the times of {name} are float32, and may be off by up to "
                f"{doubt.max() / 2:.3g}, with {gaps.min():.3g} between records. "
                "Store them as float64."
            )
        return RecordTimes(self._unrounded(times, doubt + round_off), usable_until)

    def scale(self, units: TimeUnits, own: TimeUnits, calendar: str, name: str) -> float:
        """The length of the data's unit in the model's."""
        if not units.unit or units.unit == own.unit:
            return 1
        seconds = seconds_in(units.unit, calendar)
        if own.unit:
            own_seconds = seconds_in(own.unit, calendar)
            if seconds is None or own_seconds is None:
                raise InputError(
                    f"the data's times are in {units}, and the model's in {own}",
                    "Give both the same units.",
                )
            return seconds / own_seconds
        if units.origin and seconds != 1:
            raise InputError(
                f"the data's times are in {units}, and the model's in no stated units",
                _SAY_UNITS.format(units.origin)
                if seconds
                else f"Give the model the same units, with `time: {{units: {units}}}`.",
            )
        self.unit = first = self.unit or _Claim(units.unit, name)
        if first.value != units.unit and (not seconds or seconds != seconds_in(first.value)):
            raise InputError(
                f"the data's times are in {units.unit}, those of {first.by} in {first.value}, "
                "and the model's in no stated units",
                "Say what t counts, as in `time: {units: seconds}`.",
            )
        return 1

    def lead(self, units: TimeUnits, own: TimeUnits, calendar: str, name: str) -> float:
        """The model's time at the date from which the data counts."""
        if not units.origin or units.origin == own.origin:
            return 0
        if own.origin:
            seconds = seconds_in(own.unit, calendar)
            if seconds is None:
                cause = f"the data's times are in {units}, and the model's in {own}"
                raise InputError(cause, "Give both the same units.")
            return seconds_between(own.origin, units.origin, calendar) / seconds
        if self.undated_cycle and not re.fullmatch(_NEW_YEAR, units.origin):
            raise InputError(
                f"the data's times count from {units.origin}, the cycle of {self.undated_cycle} "
                "from a new year, and the model does not say which date t = 0 is",
                f"Say so, as in `time: {{units: {own.unit} since {units.origin}}}`.",
            )
        self.origin = first = self.origin or _Claim(units.origin, name)
        if first.value != units.origin and seconds_between(first.value, units.origin, calendar):
            raise InputError(
                f"the data's times count from {units.origin}, those of {first.by} from "
                f"{first.value}, and the model does not say which date t = 0 is",
                f"Say so, as in `time: {{units: {own.unit or 'seconds'} since {first.value}}}`.",
            )
        return 0

    def _share_calendar(
        self, calendar: str, units: TimeUnits, name: str, end: float, last: float
    ) -> float:
        """Refuses a second calendar, unless both give the same dates until the data's use ends.

        Returns that `end` if they disagree between then and the `last` record, or else infinity.
        """
        self.calendar = first = self.calendar or _Claim(calendar, name)
        if calendar == first.value:
            return np.inf
        if end == np.inf:  # the run may then use all the records
            end = max(last, 0)
        for since in (*np.linspace(0, end, 100), *np.linspace(end, np.fmax(end, last), 100)):
            t = self.time.start + since
            ours, theirs = _date_at(t, units, calendar), _date_at(t, units, first.value)
            if ours == theirs:
                continue
            if since > end:
                return end
            remedy = (
                "Put both in one calendar, as with xarray's "
                f"convert_calendar('{first.value}', align_on='date'), "
                "and name that in time.calendar."
            )
            if first.by == _THE_MODEL:
                remedy = f"Set `calendar: {calendar}` under time. Or p{remedy[1:]}"
            raise InputError(
                f"t = {t:.12g} is {ours} in this data's calendar, {calendar}, "
                f"and {theirs} in that of {first.by}, {first.value}",
                remedy,
            )
        return np.inf

    def _unrounded(self, times: Times, doubt: Times) -> Times:
        """Moves a time onto a step, or onto an end of the run, if only rounding keeps it off."""
        dt, end = fixed_step(self.time), run_length(self.time)
        steps = np.rint(times / dt) * dt if dt else times
        moved = np.where(abs(steps - times) <= doubt, steps, times)
        first, last = np.argmin(times), np.argmax(times)
        if 0 < times[first] <= doubt[first]:
            moved[first] = 0
        if 0 < end - times[last] <= doubt[last]:
            moved[last] = end
        return moved if np.unique(moved).size == moved.size else times


def calendar_for_year_0(origin: str, calendar: str) -> str:
    """The same calendar, unless that lacks the year in which the origin lies."""
    return "proleptic_gregorian" if is_in_year_0(origin) and calendar == "standard" else calendar


def stated_calendar(coordinate: Any) -> str:
    """By its usual name."""
    import cftime

    calendar = str((coordinate.encoding | coordinate.attrs).get("calendar", "")).strip().lower()
    calendar = calendar or getattr(coordinate.values[0], "calendar", "") or "standard"
    with contextlib.suppress(ValueError):  # an unknown calendar matters only if it has to count
        calendar = cftime.datetime(2000, 1, 1, calendar=calendar).calendar
    return calendar


def as_numbers(coordinate: Any, own: TimeUnits) -> tuple[NDArray[Any], TimeUnits, str]:
    """Any kind of times as CF stores them: numbers, their units, and a calendar."""
    import cftime

    values, kind = coordinate.values, coordinate.values.dtype.kind
    calendar = stated_calendar(coordinate)
    if kind in "iuf":
        units = TimeUnits.parse(coordinate.attrs.get("units"))
        return decoder_of(coordinate).decode(values), units, calendar
    if kind == "m":
        return values / np.timedelta64(1, "s"), TimeUnits("seconds", ""), calendar
    if not holds_dates(coordinate):
        raise InputError(f"the data's times are of type {values.dtype}", "Give numbers or dates.")
    if not own.origin:
        remedy = _SAY_UNITS.format("2000-01-01")
        raise InputError("the data's times are dates, and the model has none", remedy)
    if kind == "M":
        if np.isnat(values).any():
            return np.full(len(values), np.nan), own, calendar
        first = values[0].astype("datetime64[s]")
        if first < np.datetime64("1582-10-15"):  # before then, the standard calendar is Julian
            calendar = "proleptic_gregorian"
        seconds = (values - first) / np.timedelta64(1, "s")
        return seconds, TimeUnits("seconds", str(first)), calendar
    if isinstance(values[0], str | bytes):
        dates = [parse_date(text, calendar) for text in values.astype(str)]
    else:
        dates = [each.astimezone(UTC) if each.tzinfo else each for each in values]
        calendar = getattr(values[0], "calendar", "") or calendar
    origin = parse_date(own.origin, calendar).isoformat()
    seconds = cftime.date2num(dates, f"seconds since {origin}", calendar)
    return np.asarray(seconds, np.float64), TimeUnits("seconds", own.origin), calendar


def holds_dates(variable: Any) -> bool:
    """Whether an xarray variable of one dimension holds dates, in any of their forms."""
    if variable.dtype.kind in "iuf":
        return bool(TimeUnits.parse(variable.attrs.get("units")).origin)
    first = variable.values[0]
    if isinstance(first, str | bytes):
        return bool(DATE.match(np.asarray(first).astype(str).item()))
    return isinstance(first, np.datetime64) or hasattr(first, "tzinfo")


def _float32_rounding(values: NDArray[Any]) -> Times:
    """How far rounding to float32 may have moved each value. A short decimal has not moved."""
    if values.dtype.itemsize > 4:
        return np.zeros(len(values))
    is_exact = values.astype(str).astype(np.float64) == values
    return np.where(is_exact, 0, np.spacing(abs(values))).astype(np.float64)


def _date_at(t: float, units: TimeUnits, calendar: str) -> str:
    unit, origin = units

    seconds = seconds_in(unit, calendar)
    if seconds is None:
        cause = f"the data has several calendars, and {unit} have no length in '{calendar}'"
        raise InputError(cause, "Give all of it the same calendar.")
    calendar = calendar_for_year_0(origin, calendar)
    return str(parse_date(origin, calendar) + timedelta(seconds=t * seconds))
