"""Evaluates graphs over a run of whole layers, where a shift is a slice of the flattened array.

A layer is all that shares an index along the first axis. Computing the ends of rows too wastes a
little, but every loop is then free of conditions, and XLA vectorises it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ...kernel.graph import Node, in_order
from ..pointwise import plain_operation
from .levels import Item, Span, span_of


class Layers(NamedTuple):
    number: int
    shape: tuple[int, ...]
    """Of one layer."""
    first: Mapping[str, int]
    """Where they begin in each array."""
    dtype: Any


Known = dict[Node, dict[Span, Array]]


def evaluate(
    layers: Layers, items: Sequence[Item], values: Mapping[str, Array], known: Known
) -> list[Array]:
    """Each has length 1 along the axes where it is uniform."""
    order = in_order((node for node, _ in items), skip=known)
    spans: dict[Node, set[Span]] = defaultdict(set)
    for node, span in items:
        spans[node].add(span)
    for node in reversed(order):
        for operand in node.operands:
            spans[operand] |= {span_of(operand, node, span) for span in spans[node]}
    computed: Known = defaultdict(dict, known)

    def over(node: Node, span: Span) -> Array:
        if span in computed[node]:
            return computed[node][span]
        if node.kind == "read":
            return _window(layers, node, values[node.detail], span, layers.first[node.detail])
        ((holding, array),) = computed[node].items()
        return _window(layers, node, array, span, -holding.offset[0])

    for node in order:
        for span in sorted(spans[node]):
            operands = [over(each, span_of(each, node, span)) for each in node.operands]
            if node.kind == "constant":
                result = jnp.asarray(node.detail, layers.dtype)
            elif node.kind == "read":
                result = over(node, span)
            elif node.kind == "shift":
                result = operands[0]
            else:
                result = plain_operation(node.kind)(*operands).astype(layers.dtype)
            computed[node][span] = result
    return [over(*item) for item in items]


def _window(layers: Layers, node: Node, array: Array, span: Span, first: int) -> Array:
    if not node.axes:
        return array
    count, first, within = layers.number + span.extra, first + span.offset[0], span.offset[1:]
    if len(node.axes) < array.ndim or not any(within):
        array = _rows(array, first, count) if 0 in node.axes else array
        for axis, step in enumerate(within, start=1):
            array = jnp.roll(array, -step, axis) if step else array
        return array
    size = math.prod(layers.shape)
    start = first * size + sum(n * math.prod(layers.shape[a + 1 :]) for a, n in enumerate(within))
    return _rows(array.ravel(), start, count * size).reshape(count, *layers.shape)


def _rows(array: Array, first: int, count: int) -> Array:
    """Beyond the array's ends lie zeros, which only the ends of rows ever read."""
    before, after = max(0, -first), max(0, first + count - len(array))
    if before or after:
        array = jnp.pad(array, [(before, after), *[(0, 0)] * (array.ndim - 1)])
    return lax.slice_in_dim(array, first + before, first + before + count)
