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

from ...kernel.graph import Node, Offset, along_axes_of, in_order, moved
from ...kernel.reach import SLOW_COST, costs
from ..pointwise import plain_operation


class Layers(NamedTuple):
    count: int
    shape: tuple[int, ...]
    """Of one layer."""
    first: Mapping[str, int]
    """Where they begin in each array."""
    dtype: Any


class _Span(NamedTuple):
    offset: Offset
    extra: int
    """How many more layers it has."""


def evaluate(
    layers: Layers, roots: Sequence[Node], values: Mapping[str, Array], known: Mapping[Node, Array]
) -> list[Array]:
    """Each root, with length 1 along the axes where it is uniform."""
    here = _Span((0,) * (1 + len(layers.shape)), 0)
    spans, order = _spans(roots, here, known), in_order(roots, skip=known)
    computed: dict[Node, dict[_Span, Array]] = defaultdict(dict)

    def over(node: Node, span: _Span) -> Array:
        if node in known:
            return known[node]
        if span in computed[node]:
            return computed[node][span]
        ((merged, array),) = computed[node].items()
        return _window(layers, node, array, span, -merged.offset[0])

    for node in order:
        for span in sorted(spans[node]):
            if node.kind == "constant":
                result = jnp.asarray(node.detail, layers.dtype)
            elif node.kind == "read":
                result = _window(layers, node, values[node.detail], span, layers.first[node.detail])
            else:
                result, *others = (over(each, _span_of(each, node, span)) for each in node.operands)
                if node.kind != "shift":
                    result = plain_operation(node.kind)(result, *others).astype(layers.dtype)
            computed[node][span] = result
    return [over(root, here) for root in roots]


def _spans(roots: Sequence[Node], here: _Span, known: Mapping[Node, Array]) -> dict[Node, set[_Span]]:
    """Where to compute each node.

    XLA gives a value with several shifted users an array of its own, so a cheap one is repeated
    for each of them. A dear one is computed once, over a span that holds them all.
    """
    order, origin = in_order(roots), here.offset
    shifted = {node.operands[0] for node in order if node.kind == "shift"}
    cost = costs(order, len(origin), lambda node, cost: node in shifted and cost >= SLOW_COST)
    spans: dict[Node, set[_Span]] = defaultdict(set, {root: {here} for root in roots})
    for node in reversed(in_order(roots, skip=known)):
        dear = cost[node] >= SLOW_COST and len(node.axes) == len(origin)
        if dear and node.kind != "shift" and len(spans[node]) > 1:
            first = min(at[0] - (at[1:] < origin[1:]) for at, _ in spans[node])
            last = max(at[0] + extra + (at[1:] > origin[1:]) for at, extra in spans[node])
            spans[node] = {_Span((first, *origin[1:]), last - first)}
        for operand in node.operands:
            spans[operand] |= {_span_of(operand, node, span) for span in spans[node]}
    return spans


def _span_of(operand: Node, user: Node, span: _Span) -> _Span:
    offset = moved(span.offset, user.detail) if user.kind == "shift" else span.offset
    return _Span(along_axes_of(operand, offset), span.extra * (0 in operand.axes))


def _window(layers: Layers, node: Node, array: Array, span: _Span, first: int) -> Array:
    if not node.axes:
        return array
    count, first, within = layers.count + span.extra, first + span.offset[0], span.offset[1:]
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
