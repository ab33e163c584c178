"""Evaluates graphs over a region, with slices in place of shifts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...kernel.graph import Node, Offset, along_axes_of, in_order, moved
from ...kernel.reach import SLOW_COST, costs, reaches
from ..pointwise import may_overflow, operation

Box = tuple[Offset, Offset]
"""How far the low and the high corner lie from those of the region."""


class Region(NamedTuple):
    size: tuple[int, ...]
    starts: Mapping[str, Offset]
    """Where the region begins in each array."""
    dtype: Any


def evaluate(
    region: Region, roots: Sequence[Node], values: Mapping[str, Array], known: Mapping[Node, Array]
) -> list[Array]:
    """Each root over the region, with length 1 along the axes where it is uniform."""
    order, origin = in_order(roots), (0,) * len(region.size)
    boxes, overflowing = _boxes(roots, len(origin), known), may_overflow(order)
    computed: dict[Node, dict[Box, Array]] = defaultdict(dict)

    def over(node: Node, box: Box) -> Array:
        if box in computed[node]:
            return computed[node][box]
        (((first, _), array),) = computed[node].items()
        return _window(region, node, array, np.subtract(box, first))

    for node in order:
        for box in sorted(boxes[node]):
            if node in known:
                result = known[node]
            elif node.kind == "constant":
                result = jnp.asarray(node.detail, region.dtype)
            elif node.kind == "read":
                start = region.starts[node.detail]
                result = _window(region, node, values[node.detail], np.add(box, start))
            else:
                result, *others = (over(each, _box_of(each, node, box)) for each in node.operands)
                if node.kind != "shift":
                    result = operation(node, overflowing)(result, *others).astype(region.dtype)
            computed[node][box] = result
    return [over(root, (origin, origin)) for root in roots]


def _boxes(roots: Sequence[Node], ndim: int, known: Mapping[Node, Array]) -> dict[Node, set[Box]]:
    """Where to compute each node.

    XLA gives a value with several shifted users an array of its own, so a cheap one is repeated
    for each of them. A dear one is computed once, over a box that holds them all.
    """
    order, needed, origin = in_order(roots), reaches(roots, ndim), (0,) * ndim
    shifted = {node.operands[0] for node in order if node.kind == "shift"}
    cost = costs(order, ndim, lambda node, cost: node in shifted and cost >= SLOW_COST)
    boxes: dict[Node, set[Box]] = defaultdict(set, {root: {(origin, origin)} for root in roots})
    for node in reversed(order):
        if node.kind != "shift" and len(boxes[node]) > 1 and cost[node] >= SLOW_COST:
            boxes[node] = {(needed[node].low, needed[node].high)}
        for operand in () if node in known else node.operands:
            boxes[operand] |= {_box_of(operand, node, box) for box in boxes[node]}
    return boxes


def _box_of(operand: Node, user: Node, box: Box) -> Box:
    low, high = (moved(corner, user.detail) if user.kind == "shift" else corner for corner in box)
    return along_axes_of(operand, low), along_axes_of(operand, high)


def _window(region: Region, node: Node, array: Array, box: Any) -> Array:
    if not node.axes:
        return array
    start = [int(box[0][axis]) if axis in node.axes else 0 for axis in range(array.ndim)]
    end = [int(box[1][a]) + region.size[a] if a in node.axes else 1 for a in range(array.ndim)]
    return lax.slice(array, start, end)
