"""Between a set of points and a block: sample and inject, with the same bits on any split."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..kernel.graph import Node, Offset, along_axes_of, moved, read, rebuild
from ..language.points import Corners, Indices, Readings
from ..language.specials import KINDS
from ..parallel.blocks import Blocks


def sample(
    blocks: Blocks,
    readings: Readings,
    operands: Sequence[Node],
    leaf_value: Callable[[Node], Array],
    pointwise: Callable[[Node, Mapping[Node, Array]], Array],
) -> Array:
    """Each corner is computed by the block that owns it, from just the values that it reads."""
    (indices, weights), parts, order = readings.corners, [], []
    local, owned = _in_block(blocks, indices)
    # Operands that differ only by a shift are computed together.
    shifts, groups = np.zeros_like(indices), defaultdict[Node, Any](bool)
    for operand, chosen in zip(operands, readings.by_offset.values(), strict=True):
        if operand.kind == "shift":
            shifts[:, chosen] = np.array(operand.detail)[:, None]
        groups[operand.operands[0] if operand.kind == "shift" else operand] |= chosen
    for operand, chosen in groups.items():
        node, taps = _unshifted(operand, len(indices))
        at = [(along + by)[chosen] for along, by in zip(local, shifts, strict=True)]
        values: dict[Node, Array] = {}
        for leaf, names in taps.items():
            rows = _tapped(leaf_value(leaf), leaf, at, np.array(list(names)))
            values |= dict(zip(names.values(), rows, strict=True))
        parts.append(jnp.where(owned[chosen], pointwise(node, values), 0))
        order.append(np.flatnonzero(chosen))
    corners = jnp.concatenate(parts)[np.argsort(np.concatenate(order))].reshape(weights.shape)
    corners = blocks.transport.allreduce(corners, "sum")  # all but one of its terms are zero
    return functools.reduce(operator.add, _rounded(corners * weights.astype(corners.dtype)))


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


def _unshifted(root: Node, ndim: int) -> tuple[Node, dict[Node, dict[Offset, Node]]]:
    """The graph without shifts, and the name by which it reads each leaf at each offset."""
    taps: dict[Node, dict[Offset, Node]] = defaultdict(dict)
    done: dict[tuple[Node, Offset], Node] = {}
    stack = [(root, (0,) * ndim)]
    while stack:
        node, offset = key = stack[-1]
        if node.kind == "read" or node.kind in KINDS:
            done[key] = taps[node].setdefault(offset, read(f"@tap{len(done)}"))
        else:
            offset = moved(offset, node.detail) if node.kind == "shift" else offset
            below = [(each, along_axes_of(each, offset)) for each in node.operands]
            if missing := [each for each in below if each not in done]:
                stack += missing
                continue
            operands = [done[each] for each in below]
            done[key] = operands[0] if node.kind == "shift" else rebuild(node, operands)
        stack.pop()
    return done[root, (0,) * ndim], taps


def _tapped(array: Array, leaf: Node, at: Sequence[Any], offsets: Indices) -> Iterable[Array]:
    """For each offset, the array's values at that offset from the points."""
    if not leaf.axes:
        return [array]
    index = (
        along + offsets[:, [axis]] if axis in leaf.axes else 0 for axis, along in enumerate(at)
    )
    return jnp.unstack(array.at[tuple(index)].get(mode="promise_in_bounds"))


def spread(blocks: Blocks, deltas: Corners, amplitude: Array) -> Array:
    """The deltas times their amplitudes, over the block's whole storage."""
    storage, (indices, weights) = blocks.storage, deltas
    touched, slots = np.unique(indices.reshape(len(indices), -1), axis=1, return_inverse=True)
    terms = _rounded(amplitude * weights.astype(amplitude.dtype))
    totals = jnp.zeros(touched.shape[1], terms.dtype).at[slots.ravel()].add(terms.ravel())

    copies = []
    for axis, line in enumerate(storage.grid.axes):
        first, length = storage.global_indices(axis)[:, 0], storage.shape[axis]
        at = touched[axis] - blocks.look_up(axis, first)
        # A block may hold a point of a periodic axis more than once.
        laps = (
            [at % line.cells + n for n in range(0, length, line.cells)] if line.periodic else [at]
        )
        copies.append([jnp.where(lap < 0, length, lap) for lap in laps])
    places = [jnp.concatenate(along) for along in zip(*itertools.product(*copies), strict=True)]
    totals = jnp.tile(totals, len(places[0]) // len(totals))
    return jnp.zeros(storage.shape, terms.dtype).at[tuple(places)].add(totals, mode="drop")


def _rounded(product: Array) -> Array:
    """Keep a product out of a fused multiply-add, which XLA uses in some programs only."""
    return jnp.where(product == product, product, jnp.nan)
