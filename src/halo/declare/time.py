"""The `time` section of a model: the step, the clock, and the length of the run."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import math
import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, PlainValidator

from ..errors import InputError, suggest, under
from ..validation import Declaration, Label, Number, Steps, Text, declaration, in_schema, validate
from .calendar import TimeUnits, parse_date, seconds_between, seconds_in
from .durations import in_units, is_duration, number_or_duration

MOST_STEPS = 2**31 - 1
SAME_TIME = 1e-12  # relative. The clock of a float32 model keeps 14 digits.

_CALENDARS = {
    **{name: name for name in ("standard", "proleptic_gregorian", "julian")},
    **{name: name for name in ("noleap", "all_leap", "360_day")},
    **{"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap"},
}


def _step_length(given: Any) -> float | str:
    try:
        return number_or_duration(given)
    except InputError:
        is_text = isinstance(given, str) or hasattr(given, "_expression")
        if not is_text or re.fullmatch(r"[-+\d., eEdD]*|[-+.]*(inf|nan)", str(given).lower()):
            raise
        return validate(Text, given)


def _is_date(given: Any) -> bool:
    return isinstance(given, str) and bool(re.match(r"\d+-\d\d?-\d", given))


def _moment(given: Any) -> Any:
    if hasattr(given, "calendar"):  # cftime's
        return given
    if isinstance(given, np.datetime64):
        given = str(given.astype("datetime64[us]"))
    elif isinstance(given, datetime.date):
        given = given.isoformat()
    return given if _is_date(given) else number_or_duration(given)


def _usual_calendar(name: str) -> str:
    if name.lower() not in _CALENDARS:
        raise InputError(f"unknown calendar '{name}'", suggest(name, _CALENDARS))
    return _CALENDARS[name.lower()]


# Durations and dates are numbers too, once a `Time` has been made.
_Moment = Annotated[float, PlainValidator(_moment, json_schema_input_type=float | str)]
_Calendar = Annotated[Label, AfterValidator(_usual_calendar), in_schema(enum=list(_CALENDARS))]


@declaration
class Time(Declaration):
    """The step, and how many to take, the time at which to end, or a condition to end on."""

    dt: Annotated[float | str, PlainValidator(_step_length, json_schema_input_type=float | str)]
    """The length of one step: a duration, or an expression that is evaluated before each."""
    steps: Steps | None = None
    """How many steps to take. Give this or `end`."""
    end: _Moment | None = None
    """The time or date at which to stop. With a fixed dt, it is a whole number of steps on."""
    start: _Moment = 0.0
    """The time or date at step 0."""
    scheme: Literal["euler", "ab2", "ab3", "rk3", "rk4"] = "rk3"
    """The method that integrates the tendencies."""
    epsilon: Number = 0.0
    """ab2 weighs the last two tendencies by 1.5 + epsilon and -(0.5 + epsilon)."""
    units: Label | None = None
    """The units of time, such as `s` or `days since 2000-01-01`."""
    _: dataclasses.KW_ONLY
    calendar: _Calendar | None = None
    """The CF calendar of the run's dates. By default it is that of the data."""
    until: Text | None = None
    """An expression. The run ends after the first step at which it is true."""

    def __post_init__(self) -> None:
        self._convert_to_numbers()
        ends = [each for each in (self.steps, self.end) if each is not None]
        if len(ends) > 1 or not (ends or self.until):
            raise InputError("the run's length is unclear", "Give exactly one of steps and end.")
        if (dt := fixed_step(self)) is None:
            if run_length(self) < 0:
                raise InputError("this is before the start", "End after it.", path=("end",))
            return
        if dt <= 0:
            raise InputError(f"got {dt:g}", "This should be greater than 0.", path=("dt",))
        farthest = max(self.start, self.start + (step_count(self) or 0) * dt, key=abs)
        if dt < math.ulp(farthest):
            raise InputError(
                f"near t = {farthest:.3g}, float64 cannot tell apart steps of {dt:.3g}",
                "Count time from nearer to the start, or in larger units.",
            )

    def _convert_to_numbers(self) -> None:
        for key in ("start", "end"):
            if hasattr(date := getattr(self, key), "calendar"):
                object.__setattr__(self, "calendar", self.calendar or date.calendar)
                object.__setattr__(self, key, date.isoformat())
        if _is_date(self.start) or _is_date(self.end):
            object.__setattr__(self, "calendar", self.calendar or "standard")
        unit, origin = TimeUnits.parse(self.units)
        if _is_date(self.start) and unit and not origin:
            with under("start"):
                origin = str(parse_date(str(self.start), self.calendar or "standard"))
            object.__setattr__(self, "units", str(TimeUnits(unit, origin)))
        for key in ("dt", "start", "end"):
            with under(key):
                if is_duration(given := getattr(self, key)):
                    object.__setattr__(self, key, in_units(given, self.units, self.calendar))
                elif key != "dt" and _is_date(given):
                    object.__setattr__(self, key, _time_of_date(self, given))


def _time_of_date(time: Time, date: str) -> float:
    (unit, origin), calendar = TimeUnits.parse(time.units), time.calendar or "standard"
    if not unit:
        raise InputError(
            "this is a date, and the model states no units of time",
            "Say what t counts, as in `units: s`.",
        )
    if not origin:
        raise InputError(
            "this is a date, and the model does not say which date t = 0 is",
            f"Give start as a date too, or write `units: {unit} since 2000-01-01`.",
        )
    if (seconds := seconds_in(unit, calendar)) is None:
        cause = f"this is a date, and {unit} have no fixed length in the calendar {calendar}"
        raise InputError(cause, "Count time in s, min, h or d.")
    return seconds_between(origin, date, calendar) / seconds


def fixed_step(time: Time) -> float | None:
    """The length of every step. None if it follows the state."""
    return None if isinstance(time.dt, str) else time.dt


def step_count(time: Time) -> int | None:
    """How many steps the run takes unless `until` ends it, if that is known beforehand."""
    dt = fixed_step(time)
    if time.end is None or dt is None:
        return time.steps
    steps = (time.end - time.start) / dt
    if not 0 <= steps <= MOST_STEPS:
        raise InputError(
            f"this is {steps:.6g} steps after the start",
            "End after the start, and within 2**31 steps of it.",
            path=("end",),
        )
    round_off = 1e-14 * max(abs(time.start), abs(time.end)) / dt
    if abs(steps - round(steps)) > 1e-9 + round_off:
        nearest = [time.start + dt * whole(steps) for whole in (math.floor, math.ceil)]
        earlier, later = (_as_written(time, each) for each in nearest)
        fitting = (time.end - time.start) / math.ceil(steps)
        raise InputError(
            f"this is {steps:.12g} steps after the start, which is not a whole number",
            f"End at {earlier} or {later}, or replace end with steps, or set dt to {fitting:.15g}.",
            path=("end",),
        )
    return round(steps)


def _as_written(time: Time, t: float) -> str:
    """A time as a date, if the model has dates and it falls on a whole second."""
    unit, origin = TimeUnits.parse(time.units)
    if origin and time.calendar and (length := seconds_in(unit, time.calendar)):
        seconds = t * length
        if math.isclose(seconds, round(seconds), rel_tol=1e-14):
            with contextlib.suppress(InputError, OverflowError, ValueError):
                since = datetime.timedelta(seconds=round(seconds))
                return str(parse_date(origin, time.calendar) + since)
    return f"{t:.15g}"


def run_length(time: Time) -> float:
    """The time from the start to the end, or infinity if only the run can tell."""
    dt, steps = fixed_step(time), step_count(time)
    if dt is not None and steps is not None:
        return steps * dt
    return math.inf if time.end is None else time.end - time.start


def time_tolerance(time: Time) -> float:
    """By how much two times may differ and count as one: a few roundings of the run's length."""
    dt, length = fixed_step(time), run_length(time)
    if dt is None:
        return SAME_TIME * length if math.isfinite(length) else 0.0
    return min(2e-7 * max(step_count(time) or 0, 1) * dt, dt / 4)
