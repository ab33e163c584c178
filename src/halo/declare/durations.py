"""Durations: numbers in the model's units of time, or text such as `6 h`."""

from __future__ import annotations

import datetime
import re
from typing import Annotated, Any

from pydantic import PlainValidator

from ..errors import InputError
from ..validation import Number, validate
from .calendar import DAY, TimeUnits, days_in_a_year, seconds_in

_DURATION = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) *([^\W\d]+)")
_YEARS = ("year", "years", "yr")


def is_duration(given: Any) -> bool:
    """Whether this is text that holds a number and then a unit."""
    return isinstance(given, str) and bool(_DURATION.fullmatch(given.strip()))


def number_or_duration(given: Any) -> float | str:
    if isinstance(given, datetime.timedelta):
        return f"{given.total_seconds()!r} s"
    return given.strip() if is_duration(given) else validate(Number, given)


Duration = Annotated[
    float | str, PlainValidator(number_or_duration, json_schema_input_type=float | str)
]


def in_units(
    duration: float | str, units: str | None, calendar: str | None, *, on_average: bool = False
) -> float:
    """A duration as a number, in a model with this `time.units` and `time.calendar`.

    Years and months that vary in length are refused, unless they are taken `on_average`.
    """
    if not isinstance(duration, str):
        return duration
    parts = _DURATION.fullmatch(duration)
    assert parts
    count, unit, own = float(parts[1]), parts[2], TimeUnits.parse(units).unit
    if unit == own:
        return count
    if (seconds := _length(unit, calendar, on_average)) is None:
        if unit.lower() in (*_YEARS, "month", "months"):
            why = f"in the calendar {calendar}"
            if not calendar:
                why = "unless time.calendar gives it one: the data's calendar does not count here"
            raise InputError(
                f"{duration} has no fixed length {why}",
                "Give it in days, or set `calendar: 360_day` under time.",
            )
        raise InputError(
            f"{unit} is no unit of time",
            f"Use s, min, h or d. To multiply, write {parts[1]} * {unit}.",
        )
    if not own or (own_seconds := _length(own, calendar)) is None:
        lack = f"its {own} have no fixed length" if own else "it states no units of time"
        raise InputError(
            f"{duration} cannot be put in the model's units, since {lack}",
            "Convert it to the units of the rest of the model, and write only the number. "
            "Or say what t counts, as in `time: {units: s}`.",
        )
    return count * seconds / own_seconds


def _length(unit: str, calendar: str | None, on_average: bool = False) -> float | None:
    """In seconds."""
    if unit.lower() in ("week", "weeks"):
        return 7 * DAY
    days = days_in_a_year(calendar or "standard")
    if unit.lower() in _YEARS and (on_average or days % 1 == 0):
        return days * DAY
    if unit.lower() in ("month", "months") and on_average:
        return days * DAY / 12
    return seconds_in(unit, calendar or "standard")
