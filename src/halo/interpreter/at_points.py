"""Samples a block at a set of points, with the same bits on any split."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..jax_support.identity import rounded
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Node, Offset, Quantity, Read, read
from ..language.points import Indices
from ..parallel.blocks import Blocks
from ..program.operations import Sample
from ..schedule.receivers import LocateTaps
from .graphs import Graphs, Values


def sample(
    operation: Sample, graphs: Graphs, values: Values, taps: Mapping[str, LocateTaps] | None = None
) -> Array:
    """Each corner is computed by the block that owns it, from just the values that it reads.

    The arrays that have `taps` are read from those.
    """
    blocks, parts, order = graphs.blocks, [], []
    for operand, group in operation.groups.items():
        local, owned = _in_block(blocks, group.indices)
        at = [along + by for along, by in zip(local, group.shifts, strict=True)]
        gathered = {
            name: functools.partial(_from_taps, blocks, each, values, group.indices + group.shifts)
            for name, each in (taps or {}).items()
        }
        parts.append(jnp.where(owned, at_indices(operand, at, graphs, values, gathered), 0))
        order.append(np.flatnonzero(group.chosen))
    weights = operation.points.readings(operation.location).corners.weights
    corners = jnp.concatenate(parts)[np.argsort(np.concatenate(order))].reshape(weights.shape)
    corners = blocks.transport.allreduce(corners, "sum")  # all but one of its terms are zero
    return functools.reduce(operator.add, rounded(corners * weights.astype(corners.dtype)))


def at_indices(
    root: Node,
    at: Sequence[Any],
    graphs: Graphs,
    values: Values,
    gathered: Mapping[str, Callable[[Indices], Array]] | None = None,
) -> Array:
    """A graph at some of the points that a block stores, from just the values that it reads.

    An array that has been `gathered` is read by a function of the offsets from those points.
    """
    (node, taps), tapped = _as_taps(root, len(at), len(at[0])), dict(values)
    for quantity, names in taps.items():
        offsets = np.array(list(names))
        if gathered and quantity.name in gathered:
            rows = gathered[quantity.name](offsets)
        else:
            rows = _tapped(graphs.value(quantity, values), quantity, at, offsets)
        tapped |= dict(zip(names.values(), jnp.unstack(rows), strict=True))
    return graphs.tabulate(node, tapped)


def locate_taps(blocks: Blocks, taps: LocateTaps) -> Array:
    firsts = [blocks.first_index(axis) for axis in range(len(blocks.storage.grid))]
    return jnp.asarray(taps.indices, jnp.int32) - jnp.stack(blocks.storage.in_round_order(firsts))


def _from_taps(
    blocks: Blocks, taps: LocateTaps, values: Values, centres: Indices, offsets: Indices
) -> Array:
    """For each offset, the gathered values at that offset from some global indices."""
    indices = list(centres[:, None] + offsets.T[:, :, None])
    return values[taps.gathered][taps.numbers_of(blocks.storage.in_round_order(indices))]


def _in_block(blocks: Blocks, indices: Indices) -> tuple[list[Any], Any]:
    """Where this block stores these points, or else the nearest; and whether it owns them."""
    storage, local, owned = blocks.storage, [], np.ones(indices.shape[1:], bool)
    for axis, along in enumerate(indices):
        offsets = storage.decomposition.offsets[axis]
        owner = storage.decomposition.owners(axis, along)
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


def _tapped(array: Array, quantity: Quantity, at: Sequence[Any], offsets: Indices) -> Array:
    """For each offset, the array's values at that offset from the points."""
    index = (
        along + offsets[:, [axis]] if axis in quantity.axes else 0 for axis, along in enumerate(at)
    )
    return array.at[tuple(index)].get(mode="promise_in_bounds")
