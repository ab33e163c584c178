"""Checks what a user passes to a simulation, and puts it in the form that a state holds."""

from __future__ import annotations

import contextlib
import logging
import numbers
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import NDArray

from ..declare.model import ModelDeclaration
from ..declare.time import fixed_step, time_tolerance
from ..errors import InputError, suggest
from ..files.data import Data
from ..grid.grid import describe_axes, shape_at
from ..jax_support.tracing import is_traced
from ..parallel.blocks import Blocks
from ..program.program import Program
from ..stepping.state import Parameters, State
from ..validation import Text, validate

GivenParameters = Mapping[str, ArrayLike] | None

# Kernels keep their factors within 1e18 of 1 at the declared values, and float32 ends at 1e38.
_FURTHEST_FROM_DECLARED = 1e15


def as_text(model: ModelDeclaration, expression: Any) -> str:
    """An expression or a name, which may have been written with Python's objects."""
    return model._names.fill(validate(Text, expression))


def checked_parameters(model: ModelDeclaration, given: GivenParameters) -> Parameters:
    parameters = Parameters({}, {})
    for key, value in (given or {}).items():
        if (name := as_text(model, key)) not in model.parameters:
            raise InputError(f"there is no parameter '{name}'", suggest(name, model.parameters))
        number = None
        with contextlib.suppress(TypeError, ValueError):
            number = value if isinstance(value, Array) else np.asarray(value, np.float64)
        if number is None or number.ndim:
            raise InputError(
                f"the parameter {name} is not one number",
                "Give one, and use jax.vmap for an ensemble.",
            )
        parameters.values[name] = jnp.asarray(number, model.dtype)
        if model.dtype == "float32":
            parameters.roundings[name] = jnp.stack(
                [lax.stop_gradient(parameters.values[name]), remainder(number)]
            )
            if not is_traced(number):
                _warn_if_far(name, float(number), model.parameters[name])
    return parameters


def remainder(number: Any) -> Array:
    """What rounding a number to float32 takes off it."""
    if isinstance(number, Array) and number.dtype.kind in "iu" and number.dtype.itemsize > 2:
        # Each half is exact in float32, and so is each of these differences.
        low = number % 2**12
        high, rounded = (
            lax.optimization_barrier(n.astype(jnp.float32)) for n in (number - low, number)
        )
        return (high - rounded) + low.astype(jnp.float32)
    if isinstance(number, Array):
        lost = lax.stop_gradient(number - lax.optimization_barrier(number.astype(jnp.float32)))
        return jnp.nan_to_num(lost.astype(jnp.float32))
    with np.errstate(all="ignore"):
        return jnp.asarray(np.nan_to_num(number - number.astype(np.float32)), jnp.float32)


def _warn_if_far(name: str, value: float, declared: float) -> None:
    if value and declared and abs(np.log(abs(value / declared))) > np.log(_FURTHEST_FROM_DECLARED):
        logging.getLogger("halo").warning(
            "halo: %s is now %g, and the kernels were scaled for its declared value of %g, so a "
            "product may leave the range of float32. Declare a value nearer to this one.",
            *(name, value, declared),
        )


def scattered_field(program: Program, blocks: Blocks, name: str, whole: Any) -> Array:
    """A whole array that replaces a field's initial value, as blocks."""
    if name not in program.fields:
        raise InputError(f"there is no field '{name}'", suggest(name, program.fields))
    field, dtype = program.fields[name], program.model.dtype
    if hasattr(whole, "coords"):  # xarray's, whose dimensions may be in any order
        whole = _in_order_of_axes(program, name, whole)
    if np.ma.is_masked(whole):
        whole = whole.astype(float).filled(np.nan)
    array = whole if isinstance(whole, Array) else np.asarray(whole)
    if array.dtype.kind in "cOSUMm":
        raise InputError(f"the array for {name} is of type {array.dtype}", "Give real numbers.")
    if field.absent and array.shape == shape_at(program.grid, field.location):
        raise _too_many_axes(program, name, field.absent)
    if array.ndim > len(field.axes):
        owner = "field" if field.absent else "grid"
        raise InputError(
            f"the array for {name} has shape {array.shape}, with more dimensions than the {owner}",
            "Pass one array, and use jax.vmap for an ensemble.",
        )
    if is_traced(array):  # a copy, since shard_map refuses a tangent that is still NumPy's
        return blocks.scatter(name, jnp.array(array, dtype), field.place)
    with jax.ensure_compile_time_eval():
        return blocks.scatter(name, np.asarray(array, dtype), field.place)


def _in_order_of_axes(program: Program, name: str, labelled: Any) -> NDArray[Any]:
    """The values of an xarray array, at each point of a field."""
    grid, field = program.grid, program.fields[name]
    matched = program.matcher.match(Data(array=labelled), ("fields", name), field.place)
    if extra := field.absent.intersection(matched.dimensions.axes):
        raise _too_many_axes(program, name, extra)
    counts = enumerate(shape_at(grid, field.location))
    every = [np.arange(count if axis in field.axes else 1) for axis, count in counts]
    return matched.read_at_start(every, program.model.dtype).reshape(shape_at(grid, field.place))


def _too_many_axes(program: Program, name: str, extra: frozenset[int]) -> InputError:
    along = describe_axes(program.grid, extra)
    return InputError(
        f"the array for {name} varies along {along}, and the field does not",
        "Select one layer of it, or take its mean.",
    )


def checked_steps(program: Program, state: State, steps: Any) -> int:
    """A number of steps to take from this state, for all of which the inputs have records."""
    count = steps.item() if getattr(steps, "shape", None) == () else steps
    if not isinstance(count, numbers.Integral) or not 0 <= int(count) < 2**31:
        raise InputError(f"cannot advance {steps!r} steps", "Give a whole number, 0 or more.")
    if not is_traced(state.step) and state.step.ndim:
        raise InputError("this is an ensemble of states", "Call the method under jax.vmap.")
    if count and program.model.time is None:
        raise InputError(
            "the model has no `time`, so it takes no steps",
            "Its solution is what initial_state returns.",
        )
    dt = fixed_step(program.model._time)
    if program.model.inputs and dt and not is_traced(state.step):
        _require_records(program, state, int(state.step) + int(count), dt)
    return int(count)


def _require_records(program: Program, state: State, last: int, dt: float) -> None:
    time, describe = program.model._time, program.matcher.timeline.describe
    for name, until in program.last_reads(last, dt).items():
        dimensions = program.inputs[name].dimensions
        if (times := dimensions.times) and not dimensions.period:
            end = times[len(state.inputs[name]) - 1 if name in state.inputs else -1]
            if end < until - time_tolerance(time):
                raise InputError(
                    f"step {last} needs {name} at {describe(until)}, "
                    f"and its records end at {describe(end)}",
                    "Take fewer steps, or extend the data and the model's time.",
                )
