"""Checks the inputs, positions and weights that a user passes, and stores them as a state does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..data.dimensions import POINTS, TIME
from ..data.matching import Matched
from ..declare.model import ModelDeclaration
from ..declare.points import place_points
from ..errors import InputError, suggest, under
from ..files.data import Data
from ..grid.axes import point_count
from ..jax_support.tracing import is_traced
from ..jax_support.words import as_words
from ..language.movable import MovablePoints
from ..parallel.blocks import Blocks
from ..program.program import Program
from ..stepping.restoring import input_on_block
from ..stepping.state import Arrays
from .arguments import remainder

GivenPoints = Mapping[str, Mapping[str, Any]]


def stored_input(program: Program, blocks: Blocks, name: str, given: Any) -> Array:
    """An array that replaces an input's values, as blocks."""
    if name not in program.model.inputs:
        raise InputError(f"there is no input '{name}'", suggest(name, program.model.inputs))
    if name in program.grid._inputs:
        cause = f"the geometry reads {name}, and is fixed when the model is made"
        raise InputError(cause, "Make a new model with the new data.")
    matched, dtype = program.inputs[name], program.model.dtype
    if hasattr(given, "coords"):
        whole = _labelled(program, name, given)
    else:
        whole = _in_order_of_model(program, name, _as_numbers(given, f"the array for {name}"))

    def take_share(_: None, shared: Array) -> tuple[Array, None]:
        return input_on_block(blocks, matched, shared), None

    return blocks.transport.map(take_share)(None, jnp.array(whole, dtype))[0]


def _as_numbers(given: Any, what: str) -> Any:
    if np.ma.is_masked(given):
        given = given.astype(float).filled(np.nan)
    array = jnp.asarray(given) if is_traced(given) else np.asarray(given)
    if array.dtype.kind in "cOSUMm":
        raise InputError(f"{what} is of type {array.dtype}", "Give real numbers.")
    return array


def _labelled(program: Program, name: str, given: Any) -> Any:
    """An xarray array is matched by its own coordinates, as the declared data was."""
    matched = program.matcher.match(Data(array=given), ("inputs", name))
    if matched.dimensions != program.inputs[name].dimensions:
        raise InputError(
            f"the array for {name} has other dimensions, locations or times than its declared data",
            "Give it the same, or pass just its values.",
        )
    every = [np.arange(count) for count in _lengths(program, matched)[-len(program.grid) :]]
    return matched.read(every, slice(None), program.model.dtype)


def _lengths(program: Program, matched: Matched) -> tuple[int, ...]:
    """The shape of the whole input: (time, point, *axes), with 1 along an axis that it lacks."""
    dimensions = matched.dimensions
    lengths = [len(dimensions.times)] if dimensions.times else []
    if dimensions.points:
        lengths.append(program.equations.scope.points[dimensions.points].count)
    for line, on_faces in zip(program.grid.axes, dimensions.place, strict=True):
        lengths.append(1 if on_faces is None else point_count(line, on_faces))
    return tuple(lengths)


def _in_order_of_model(program: Program, name: str, array: Any) -> Any:
    """The array is laid out as the declared data is. If that is regridded, it is as the grid is."""
    matched = program.inputs[name]
    lengths, roles = _lengths(program, matched), [r for r in matched.roles if r is not None]
    if matched.is_resampled:
        names = {TIME: "time", POINTS: "point", **dict(enumerate(program.grid))}
        leading = [len(matched.dimensions.times) - bool(matched.dimensions.period)] * (
            TIME in roles
        )
        shape = (
            *leading,
            *(lengths[axis - len(program.grid)] for axis in sorted(roles) if axis >= 0),
        )
        if array.shape != shape:
            order = ", ".join(names[role] for role in sorted(roles))
            raise InputError(
                f"the array for {name} has shape {array.shape}, and the input has {shape}",
                f"Give its values on the model's grid, as ({order}).",
            )
        return (array[np.r_[: len(array), 0]] if matched.dimensions.period else array).reshape(
            lengths
        )
    if array.shape != matched.shape:
        raise InputError(
            f"the array for {name} has shape {array.shape}, and its declared data {matched.shape}",
            "Give it the same shape and order, and use jax.vmap for an ensemble.",
        )
    for dimension, indices in enumerate(matched.indices):
        if not np.array_equal(indices, np.arange(array.shape[dimension])):
            array = array.take(indices, dimension)
    array = array.squeeze(tuple(n for n, role in enumerate(matched.roles) if role is None))
    return array.transpose(np.argsort(roles).tolist()).reshape(lengths)


def declared_positions(program: Program) -> Arrays:
    """Where the points start whose positions a state holds."""
    return {
        points.position(axis).name: jnp.asarray(as_words(values, program.model.dtype))
        for points in program.movable.values()
        for axis, values in points.coordinates.items()
    }


def checked_point_sets(model: ModelDeclaration, given: GivenPoints | None) -> frozenset[str]:
    for name, coordinates in (given or {}).items():
        if name not in model.points:
            raise InputError(f"there is no set of points '{name}'", suggest(name, model.points))
        if not isinstance(coordinates, Mapping):
            example = f'{{"{name}": {{"{model.grid.names[-1]}": values}}}}'
            raise InputError(f"the positions of {name} are not by axis", f"Write {example}.")
    return frozenset(given or ())


def stored_positions(program: Program, given: GivenPoints | None) -> Arrays:
    found = {}
    for name, coordinates in (given or {}).items():
        points = program.movable[name]
        own = {program.grid.names[axis]: axis for axis in sorted(points.axes)}
        for along, values in coordinates.items():
            if along not in own:
                raise InputError(f"the points {name} have no {along}", suggest(along, own))
            words = _as_position(points, along, values, np.dtype(program.model.dtype))
            found[points.position(own[along]).name] = words
    return found


def _as_position(points: MovablePoints, along: str, given: Any, dtype: np.dtype[Any]) -> Array:
    values = _as_numbers(given, f"the {along} of {points.name}")
    if values.shape not in ((), (1,), (points.count,)):
        raise InputError(
            f"the {along} of {points.name} has shape {values.shape}, for {points.count} points",
            "Give one for each point, or one for them all. Use jax.vmap for an ensemble.",
        )
    if not is_traced(values):
        with under("points", points.name):
            ends = {name: (line.extent[0],) for name, line in points.grid.items()}
            place_points(points.grid, ends | {along: (float(values.min()), float(values.max()))})
        return jnp.asarray(as_words(np.broadcast_to(values, points.count), dtype))
    values = jnp.broadcast_to(values, points.count)
    words = [values.astype(dtype)]
    if dtype == np.float32:
        words.append(remainder(values))
    return jnp.stack(words)


def checked_functions(model: ModelDeclaration, given: Any) -> dict[str, Callable[..., Any]]:
    """The function for each name under `external`."""
    functions, declared = dict(given or {}), model.external
    for name, function in functions.items():
        if name not in declared:
            remedy = f"List it under `external`. {suggest(name, declared)}"
            raise InputError(f"the model has no external function '{name}'", remedy)
        if not callable(function):
            cause = f"the external {name} is a {type(function).__name__}, and not a function"
            raise InputError(cause, "Give a function of the weights and then the arguments.")
    for name in (name for name in declared if name not in functions):
        with model._source.blame():
            raise InputError(
                f"{name} is a function that Python must supply",
                f'Run the model with halo.Simulation(model, external={{"{name}": function}}).',
                path=("external",),
            )
    return functions


def checked_weights(model: ModelDeclaration, given: Mapping[str, Any] | None) -> dict[str, Any]:
    declared = model.external
    for name in (name for name in given or () if name not in declared):
        raise InputError(f"the model has no external function '{name}'", suggest(name, declared))
    try:
        return jax.tree.map(jnp.array, dict(given or {}))
    except (TypeError, ValueError) as error:
        cause = f"the weights hold something other than arrays: {str(error).splitlines()[0]}"
        raise InputError(cause, "Keep all but the arrays inside the function.") from None
