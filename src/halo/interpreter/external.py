"""Calls a function that Python supplies, at each point of a block."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..errors import InputError
from ..jax_support.tracing import is_traced
from ..parallel.blocks import Blocks
from ..program.operations import Call
from .graphs import Graphs, Values


def weights_of(function: str) -> str:
    """The name under which a function's weights are among the values."""
    return f"the weights of {function}"


def call(operation: Call, graphs: Graphs, values: Values) -> Array:
    name, storage, axes = operation.function, graphs.blocks.storage, operation.result.axes

    def compute(weights: Any, operands: Sequence[Array]) -> Array:
        function = functools.partial(graphs.external[name], weights)
        return _at_each_point(name, function, operands, graphs.dtype)

    weights = values.get(weights_of(name))
    operands = [graphs.tabulate(each, values) for each in operation.operands]
    _require_callable(name, graphs.external[name], weights, len(operands), graphs.dtype)
    if not axes or operation.on_wall:
        return _with_finite_derivatives(compute, weights, operands)

    margin, around = operation.margin or ((0, 0),) * len(storage.grid), []
    for axis, ((low, high), (before, after)) in enumerate(
        zip(margin, storage.padding, strict=True)
    ):
        around.append((before - low, after - high) if axis in axes else (0, 0))
        operands = [
            _computed_part(graphs.blocks, array, axis, low, high) if axis in node.axes else array
            for node, array in zip(operation.operands, operands, strict=True)
        ]
    return jnp.pad(_with_finite_derivatives(compute, weights, operands), around)


def _require_callable(
    name: str, function: Callable[..., Any], weights: Any, count: int, dtype: Any
) -> None:
    """Refuse a function that does not fit its call, or that reads a traced value by itself."""
    numbers = [jax.ShapeDtypeStruct((), dtype)] * count
    try:
        inspect.signature(function).bind(weights, *numbers)
    except TypeError as error:
        raise InputError(
            f"the function for {name} cannot take its weights and {count} more: {error}",
            "Give it a first argument for the weights, even if it has none.",
        ) from None
    try:
        constants = jax.make_jaxpr(function)(weights, *numbers).consts
    except (TypeError, AttributeError) as error:
        if weights is not None or "None" not in str(error):
            raise
        raise InputError(
            f"{name} has no weights, and fails with None for them: {error}",
            f'Pass weights={{"{name}": ...}} to initial_state, and that state to run.',
        ) from error
    if is_traced(constants):
        raise InputError(
            f"the function for {name} reads a traced value that is not among its arguments",
            f'Make that its weights, and pass weights={{"{name}": ...}} to initial_state.',
        )


def _with_finite_derivatives(
    compute: Callable[[Any, Sequence[Array]], Array], weights: Any, operands: Sequence[Array]
) -> Array:
    """A value that is not finite, as on land or in a ghost, has no derivative, and spoils none.

    For that, derivatives are taken of a second call, in which such points have another's operands.
    """
    operands = jnp.broadcast_arrays(*operands)
    value = lax.stop_gradient(compute(weights, operands))
    is_finite = jnp.isfinite(value)
    harmless = [
        jnp.where(is_finite, each, lax.stop_gradient(each).ravel()[is_finite.argmax()])
        for each in operands
    ]
    weights = jax.tree.map(lambda w: jnp.where(is_finite.any(), w, lax.stop_gradient(w)), weights)
    return _with_tangent_of(value, jnp.where(is_finite, compute(weights, harmless), 0))


@jax.custom_jvp
def _with_tangent_of(value: Array, other: Array) -> Array:
    """The value. Unless it is differentiated, nothing computes the other."""
    return value


_with_tangent_of.defjvp(lambda primals, tangents: (_with_tangent_of(*primals), tangents[1]))


def _computed_part(blocks: Blocks, array: Array, axis: int, low: int, high: int) -> Array:
    """The block's capacity and a margin. Slack could make a derivative NaN, so it is replaced."""
    storage = blocks.storage
    start, capacity = storage.start[axis], storage.capacity[axis]
    part = lax.slice_in_dim(array, start - low, start + capacity + high, axis=axis)
    is_computed = np.arange(-low, capacity + high) < storage.points(axis, True)[:, None] + high
    if is_computed.all():
        return part
    return jnp.where(blocks.profile(axis, is_computed), part, lax.index_in_dim(array, start, axis))


def _at_each_point(
    name: str, function: Callable[..., Any], operands: Sequence[Array], dtype: Any
) -> Array:
    """The function sees single numbers, so nothing that it does can depend on the split."""
    operands = jnp.broadcast_arrays(*operands)
    result = jax.vmap(function)(*(each.ravel() for each in operands))
    if not isinstance(result, Array) or result.size != operands[0].size:
        shapes = jax.tree.map(lambda each: each.shape[1:], result)
        raise InputError(
            f"the function for {name} must return one number at each point, and returns {shapes}",
            "Return one number. For several, declare a function for each.",
        )
    return result.reshape(operands[0].shape).astype(dtype)
