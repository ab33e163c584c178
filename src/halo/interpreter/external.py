"""Calls a function that Python supplies, at each point of a block."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..errors import InputError
from ..parallel.blocks import Blocks
from ..program.operations import Call
from .graphs import Graphs, Values


def weights_of(function: str) -> str:
    """The name under which a function's weights are among the values."""
    return f"the weights of {function}"


def call(operation: Call, graphs: Graphs, values: Values) -> Array:
    name, storage, axes = operation.function, graphs.blocks.storage, operation.result.axes
    function = _with_weights(name, graphs.external[name], values.get(weights_of(name)))
    operands = [graphs.tabulate(each, values) for each in operation.operands]
    if not axes:
        return _at_each_point(name, function, operands, graphs.dtype)
    if operation.on_wall:
        return _where_finite(lambda at: _at_each_point(name, function, at, graphs.dtype), operands)

    margin, around = operation.margin or ((0, 0),) * len(storage.grid), []
    for axis, ((low, high), (before, after)) in enumerate(
        zip(margin, storage.padding, strict=True)
    ):
        around.append((before - low, after - high) if axis in axes else (0, 0))
        operands = [
            _computed_part(graphs.blocks, array, axis, low, high) if axis in node.axes else array
            for node, array in zip(operation.operands, operands, strict=True)
        ]
    return jnp.pad(_at_each_point(name, function, operands, graphs.dtype), around)


def _with_weights(name: str, function: Callable[..., Any], weights: Any) -> Callable[..., Any]:
    def without_weights(*arguments: Array) -> Any:
        try:
            return function(None, *arguments)
        except (TypeError, AttributeError) as error:
            raise InputError(
                f"{name} has no weights, and fails with None for them: {error}",
                f'Pass weights={{"{name}": ...}} to initial_state, and that state to run.',
            ) from error

    return without_weights if weights is None else functools.partial(function, weights)


def _where_finite(compute: Callable[[Sequence[Array]], Array], operands: Sequence[Array]) -> Array:
    """Its values. One that is not finite, as may be in a ghost, spoils no derivative."""
    operands = jnp.broadcast_arrays(*operands)
    plain = lax.stop_gradient(compute(operands))
    is_finite = jnp.isfinite(plain)
    harmless = [jnp.where(is_finite, each, each.ravel()[is_finite.argmax()]) for each in operands]
    return jnp.where(is_finite, compute(harmless), plain)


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
