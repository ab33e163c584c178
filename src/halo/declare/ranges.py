"""Refuses the numbers of a model that its dtype would turn into zero or infinity."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ..errors import InputError, under
from ..grid.axes import is_stretched, smallest_spacing
from ..grid.grid import Grid
from .time import Time, fixed_step, run_length


def require_in_range(dtype: str, grid: Grid, time: Time, parameters: Mapping[str, float]) -> None:
    # What even float64 cannot hold comes first, so that the remedy offers it only if it helps.
    _require_in_range_of("float64", grid, time, parameters)
    with under("grid"):
        _require_size("a cell's volume", math.prod(map(smallest_spacing, grid.axes)), "float64")
    if dtype != "float64":
        _require_in_range_of(dtype, grid, time, parameters)


def _require_in_range_of(
    dtype: str, grid: Grid, time: Time, parameters: Mapping[str, float]
) -> None:
    for name, axis in grid.items():
        with under("grid", name, "faces" if is_stretched(axis) else "extent"):
            _refuse_overflow("one end", max(axis.extent, key=abs), dtype)
            _require_size("the cells' width", smallest_spacing(axis), dtype)
    if (dt := fixed_step(time)) is not None:
        with under("time", "dt"):
            _require_size("this", dt, dtype)
    for key, value in (("start", time.start), ("epsilon", time.epsilon)):
        with under("time", key):
            _refuse_overflow("this", value, dtype)
    if time.end is not None or (dt is not None and time.steps is not None):
        with under("time"):
            _refuse_overflow("the time at the end", time.start + run_length(time), dtype)
    for name, value in parameters.items():
        if value != 0:
            with under("parameters", name):
                _require_size("this", value, dtype)


def _require_size(what: str, value: float, dtype: str) -> None:
    """Refuse a value that would become infinite, or zero."""
    _refuse_overflow(what, value, dtype)
    smallest = float(np.finfo(dtype).smallest_normal)  # XLA flushes what is below it to zero
    if abs(value) < smallest:
        cause = f"{what} is {value:.3g}, and {dtype} takes anything below {smallest:.3g} for zero"
        raise InputError(cause, _remedy(dtype))


def _refuse_overflow(what: str, value: float, dtype: str) -> None:
    largest = float(np.finfo(dtype).max)
    if abs(value) > largest:
        cause = f"{what} is {value:.3g}, and {dtype} holds nothing beyond {largest:.3g}"
        raise InputError(cause, _remedy(dtype))


def _remedy(dtype: str) -> str:
    if dtype == "float32":
        return "Set `dtype: float64`, or use units that bring it nearer to 1."
    return "Use units that bring it nearer to 1."
