"""Puts records that repeat on the model's clock."""

from __future__ import annotations

import logging
from datetime import timedelta
from typing import Any

import numpy as np

from ..declare.calendar import DAY, TimeUnits, days_in_a_year, is_in_year_0, parse_date, seconds_in
from ..declare.durations import in_units, number_or_duration
from ..errors import InputError, under
from ..files.indexing import Indices
from .timeline import Timeline, Times, as_numbers, calendar_for_year_0

_ROUND_OFF = 1e-7  # of the period, with room for times in float32


def cyclic_times(
    timeline: Timeline, cycle: float | str, coordinate: Any, count: int, name: str
) -> tuple[Times, float]:
    """A time since the run's start at which each record holds, and the period."""
    time, own = timeline.time, TimeUnits.parse(timeline.time.units)
    values, units, calendar = np.empty(0), TimeUnits("", ""), "standard"
    if coordinate is not None:
        values, units, calendar = as_numbers(coordinate, own)
    run_calendar = timeline.calendar_for_cycle(calendar if units.origin else None, name)
    with under("cycle"):
        period = in_units(number_or_duration(cycle), time.units, run_calendar, on_average=True)
        if period <= 0:
            raise InputError(f"got {cycle}", "This should be greater than 0.")
    unit = (seconds_in(own.unit, run_calendar) or 0) if own.unit else 0  # in seconds
    is_year = 360 - 1e-6 <= period * unit / DAY <= 366 + 1e-6
    calendar = calendar_for_year_0(units.origin, calendar)

    if coordinate is None:
        times = (np.arange(count) + 0.5) * (period / count)
    elif is_year and units.unit.lower() in ("month", "months"):
        first = parse_date(units.origin, calendar).month - 1 if units.origin else 0
        times = (values.astype(np.float64) + first) * (period / 12)
    else:
        times = values.astype(np.float64) * timeline.scale(units, own, calendar, name)
        if units.origin and not is_year:
            return times + timeline.lead(units, own, calendar, name) - time.start, period
        if units.origin and np.isfinite(times).all():
            first = _into_year(units.origin, times.min() * unit, calendar) / unit
            times = (times - times.min() + first) * _stretch(period * unit, calendar)

    # The times now count from a cycle's start, which is new year or midnight for a year or a day.
    start = time.start
    if is_year or np.isclose(period * unit, DAY):
        origin = timeline.origin_for_cycle(name)
        if origin and not is_in_year_0(origin):
            start = _into_year(origin, start * unit, run_calendar) / unit
            start *= _stretch(period * unit, run_calendar) if is_year else 1
    return times - start, period


def _into_year(origin: str, seconds: float, calendar: str) -> float:
    """How many seconds into its year the moment is that lies these seconds after the origin."""
    date = parse_date(origin, calendar) + timedelta(seconds=seconds)
    new_year = date.replace(month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    return (date - new_year).total_seconds()


def _stretch(period: float, calendar: str) -> float:
    """What fits a calendar's year to a period in seconds. A leap day alone moves no date."""
    year = days_in_a_year(calendar) * DAY
    return period / year if abs(period - year) > 1.5 * DAY else 1.0


def one_period(order: Indices, times: Times, period: float, name: str) -> tuple[Indices, Times]:
    """The records from the last one at or before the start to that one again, and their times.

    The given `times` rise, and `order` says which record has each.
    """
    seam = times[0] + period - times[-1]
    if seam < -_ROUND_OFF * period:
        raise InputError(
            f"the data's records span {times[-1] - times[0]:.12g}, "
            f"and the cycle only {period:.12g}",
            "Give a cycle that holds them all. A number is in the model's units of time.",
            path=("cycle",),
        )
    if seam <= _ROUND_OFF * period:  # the file itself repeats its first record
        order, times = order[:-1], times[:-1]
    elif seam > max(period / 2, 3 * np.diff(times).max()):
        logging.getLogger("halo").warning(
            f"halo: the records of {name} span only {times[-1] - times[0]:.6g} of its cycle of "
            f"{period:.6g}. In the rest, the last blends into the first. Check their units."
        )
    phases = times % period
    phases[np.minimum(phases, period - phases) <= 1e-12 * period] = 0
    if phases.min() > 0:
        phases[np.argmax(phases)] -= period
    turn = np.argsort(phases)
    return order[np.append(turn, turn[0])], np.append(phases[turn], phases[turn[0]] + period)
