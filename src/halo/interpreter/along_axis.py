"""Reduces, scans and takes the edge of a block's array along one axis, whether split or not.

Along the other axes they treat all that a block stores, so a result has the ghosts of its operand.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..backends.xla.backend import Xla
from ..grid.axes import point_count
from ..grid.topology import LOW
from ..parallel.blocks import Blocks
from ..parallel.copies import from_end
from ..parallel.line_sums import partial_sums, totals
from ..parallel.pencils import Pencils
from ..program.operations import ReduceAlong, Scan, TakeEdge
from .graphs import Graphs

OnLines = Callable[[Array, int], Array]
"""Takes whole lines as the middle dimension of three, and the row of their first point."""


def reduce(operation: ReduceAlong, graphs: Graphs, array: Array) -> Array:
    count = point_count(graphs.blocks.storage.grid.axes[operation.axis], operation.on_faces)

    def of_lines(lines: Array, first: int) -> Array:
        if operation.reduction == "sum":
            return totals(lines, range(first, first + count), graphs.backend)
        return getattr(jnp, operation.reduction)(lines[:, first : first + count], 1, keepdims=True)

    return _on_whole_lines(of_lines, graphs.blocks, array, operation.axis, operation.on_faces)


def scan(operation: Scan, graphs: Graphs, array: Array) -> Array:
    cells = graphs.blocks.storage.grid.axes[operation.axis].cells

    def of_lines(lines: Array, first: int) -> Array:
        rows = range(first, first + cells)
        if operation.side == LOW:  # a cell lies below the face that follows it
            return partial_sums(lines, rows, 1, graphs.backend)
        return partial_sums(lines, rows[::-1], 0, graphs.backend)

    return _on_whole_lines(of_lines, graphs.blocks, array, operation.axis, True)


def take_edge(operation: TakeEdge, blocks: Blocks, array: Array) -> Array:
    axis, storage = operation.axis, blocks.storage
    first = storage.global_indices(axis)[0 if operation.side == LOW else -1, 0]
    layer = lax.index_in_dim(array, operation.index - int(first), axis)
    layer = from_end(blocks, layer, axis, operation.side)
    return layer if operation.result.axes else layer.reshape(())


def _on_whole_lines(
    function: OnLines, blocks: Blocks, array: Array, axis: int, on_faces: bool
) -> Array:
    """The function's result, which has one row or as many as it was given, as a block's array."""
    storage, (before, after) = blocks.storage, (array.shape[:axis], array.shape[axis + 1 :])
    start, capacity = storage.start[axis], storage.capacity[axis]
    if storage.decomposition.counts[axis] == 1:
        lines = array.reshape(math.prod(before), -1, math.prod(after))
        return function(lines, start).reshape(*before, -1, *after)

    # Unlike those of `native`, the swaps of `xla` have derivatives.
    pencils = Pencils(blocks, Xla(), axis, (*before, capacity, *after))
    rows = pencils.rows(0, point_count(storage.grid.axes[axis], on_faces) - 1)
    lines = pencils.gather(lax.slice_in_dim(array, start, start + capacity, axis=axis))
    result = function(lines[:, rows], 0)
    if result.shape[1] == 1:
        everywhere = pencils.scatter(jnp.broadcast_to(result, lines.shape))
        return lax.index_in_dim(everywhere, 0, axis)
    sources = np.zeros(pencils.length, np.int32)
    sources[rows] = np.arange(len(rows))
    widths = [storage.padding[axis] if each == axis else (0, 0) for each in range(array.ndim)]
    return jnp.pad(pencils.scatter(result[:, sources]), widths)
