"""Between a set of points and a block: sample and inject, with the same bits on any split."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..jax_support.identity import rounded
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Node, Offset, Quantity, Read, Shift, read
from ..language.points import Deltas, Indices
from ..parallel.blocks import Blocks
from ..program.operations import Sample
from .graphs import Graphs, Values


def sample(operation: Sample, graphs: Graphs, values: Values) -> Array:
    """Each corner is computed by the block that owns it, from just the values that it reads."""
    blocks, readings = graphs.blocks, operation.points.readings(operation.location)
    (indices, weights), parts, order = readings.corners, [], []
    local, owned = _in_block(blocks, indices)
    # Operands that differ only by a shift are computed together.
    shifts, groups = np.zeros_like(indices), defaultdict[Node, Any](bool)
    for operand, chosen in zip(operation.operands, readings.by_offset.values(), strict=True):
        if isinstance(operand, Shift):
            shifts[:, chosen] = np.array(operand.offset)[:, None]
            operand = operand.operands[0]
        groups[operand] |= chosen
    for operand, chosen in groups.items():
        at = [(along + by)[chosen] for along, by in zip(local, shifts, strict=True)]
        parts.append(jnp.where(owned[chosen], at_indices(operand, at, graphs, values), 0))
        order.append(np.flatnonzero(chosen))
    corners = jnp.concatenate(parts)[np.argsort(np.concatenate(order))].reshape(weights.shape)
    corners = blocks.transport.allreduce(corners, "sum")  # all but one of its terms are zero
    return functools.reduce(operator.add, rounded(corners * weights.astype(corners.dtype)))


def at_indices(root: Node, at: Sequence[Any], graphs: Graphs, values: Values) -> Array:
    """A graph at some of the points that a block stores, from just the values that it reads."""
    (node, taps), tapped = _as_taps(root, len(at), len(at[0])), dict(values)
    for quantity, names in taps.items():
        rows = _tapped(graphs.value(quantity, values), quantity, at, np.array(list(names)))
        tapped |= dict(zip(names.values(), rows, strict=True))
    return graphs.tabulate(node, tapped)


def _in_block(blocks: Blocks, indices: Indices) -> tuple[list[Any], Any]:
    """Where this block stores these points, or else the nearest; and whether it owns them."""
    storage, local, owned = blocks.storage, [], np.ones(indices.shape[1:], bool)
    for axis, along in enumerate(indices):
        offsets = storage.decomposition.offsets[axis]
        owner = np.searchsorted(offsets, along, "right") - 1
        mine = blocks.position(axis) == owner if len(offsets) > 1 else True
        at = along - offsets[owner]
        local.append(at * mine + storage.start[axis])
        owned = owned & mine
    return local, owned


def _as_taps(root: Node, ndim: int, count: int) -> tuple[Node, dict[Quantity, dict[Offset, str]]]:
    """The graph for `count` points, without shifts, and its name for each array at each offset."""
    taps: dict[Quantity, dict[Offset, str]] = defaultdict(dict)

    def tap(node: Node, span: Span) -> Node:
        if not isinstance(node, Read) or not node.axes:
            return node
        name = taps[node.quantity][span.offset] = f"{node.name} at {span.offset}"
        return read(Quantity(name, points=count))

    (node,) = evaluate([(root, Span((0,) * ndim))], tap, Apply.with_operands)
    return node, taps


def _tapped(array: Array, quantity: Quantity, at: Sequence[Any], offsets: Indices) -> list[Array]:
    """For each offset, the array's values at that offset from the points."""
    index = (
        along + offsets[:, [axis]] if axis in quantity.axes else 0 for axis, along in enumerate(at)
    )
    return list(jnp.unstack(array.at[tuple(index)].get(mode="promise_in_bounds")))


def spread(blocks: Blocks, deltas: Deltas, amplitude: Array) -> Array:
    """The deltas times their amplitudes, over the block's whole storage."""
    indices, weights, axes = deltas
    touched, slots = np.unique(indices.reshape(len(indices), -1), axis=1, return_inverse=True)
    # A density can be beyond float32's range, so the amplitude takes half of its exponent.
    scale = 2.0 ** (math.frexp(weights.max())[1] // 2)
    terms = rounded(rounded(amplitude * scale) * (weights / scale).astype(amplitude.dtype))
    totals = jnp.zeros(touched.shape[1], terms.dtype).at[slots.ravel()].add(terms.ravel())
    return added_at(blocks, touched, totals, axes)


def added_at(blocks: Blocks, touched: Any, totals: Array, axes: frozenset[int]) -> Array:
    """An array along these axes, with each of the totals added at its global indices."""
    storage, copies = blocks.storage, []
    for axis, line in enumerate(storage.grid.axes):
        if axis not in axes:
            copies.append([touched[axis]])
            continue
        first, length = storage.global_indices(axis)[:, 0], storage.shape[axis]
        at = touched[axis] - blocks.look_up(axis, first)
        # A block may hold a point of a periodic axis more than once.
        laps = (
            [at % line.cells + n for n in range(0, length, line.cells)] if line.periodic else [at]
        )
        copies.append([jnp.where(lap < 0, length, lap) for lap in laps])
    places = [jnp.concatenate(along) for along in zip(*itertools.product(*copies), strict=True)]
    totals = jnp.tile(totals, len(places[0]) // len(totals))
    zeros = jnp.zeros(storage.shape_along(axes), totals.dtype)
    return zeros.at[tuple(places)].add(totals, mode="drop")
