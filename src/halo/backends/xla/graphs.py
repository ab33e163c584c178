"""Evaluates graphs over a run of whole layers, where a shift is a slice of the flattened array.

A layer is all that shares an index along the first axis. Computing the ends of rows too wastes a
little, but every loop is then free of conditions, and XLA vectorises it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ...kernel.evaluation import Item, Span, evaluate
from ...kernel.graph import Apply, Constant, Node, Read
from ..functions import in_jax


class LayerRun(NamedTuple):
    """The run of whole layers that a kernel computes."""

    number: int
    shape: tuple[int, ...]
    """The shape of one layer."""
    first: Mapping[str, int]
    """The index at which the run begins in each array."""
    dtype: Any


Known = dict[Node, dict[Span, Array]]


def evaluate_layers(
    layers: LayerRun, items: Sequence[Item], values: Mapping[str, Array], known: Known
) -> list[Array]:
    """The value of each item, with length 1 along the axes where it is uniform."""

    def fetch(node: Node, span: Span) -> Array:
        if span in known.get(node, ()):
            return known[node][span]
        if isinstance(node, Constant):
            return jnp.asarray(node.value, layers.dtype)
        if isinstance(node, Read):
            return _window(layers, node, values[node.name], span, layers.first[node.name])
        ((holding, array),) = known[node].items()
        return _window(layers, node, array, span, -holding.offset[0])

    def operate(node: Apply, operands: list[Array]) -> Array:
        return in_jax(node.primitive)(*operands).astype(layers.dtype)

    return evaluate(items, fetch, operate, known)


def _window(layers: LayerRun, node: Node, array: Array, span: Span, first: int) -> Array:
    if not node.axes:
        return array
    count, first, within = layers.number + span.extra, first + span.offset[0], span.offset[1:]
    if len(node.axes) < array.ndim or not any(within):
        array = _slice(array, first, count) if 0 in node.axes else array
        for axis, step in enumerate(within, start=1):
            array = jnp.roll(array, -step, axis) if step else array
        return array
    size = math.prod(layers.shape)
    start = first * size + sum(n * math.prod(layers.shape[a + 1 :]) for a, n in enumerate(within))
    return _slice(array.ravel(), start, count * size).reshape(count, *layers.shape)


def _slice(array: Array, first: int, count: int) -> Array:
    """Beyond the array's ends lie zeros, which only the ends of rows ever read."""
    before, after = max(0, -first), max(0, first + count - len(array))
    if before or after:
        array = jnp.pad(array, [(before, after), *[(0, 0)] * (array.ndim - 1)])
    return lax.slice_in_dim(array, first + before, first + before + count)
