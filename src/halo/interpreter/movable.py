"""Samples, injects and moves at positions that the state holds, with the same bits on any split.

Every block holds all the points. Where they lie among the grid's is worked out in float64.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..grid.axes import (
    is_stretched,
    point_count,
    smallest_spacing,
    spacings_at,
)
from ..grid.fold import fold_axes, opposite_column, opposite_row
from ..grid.metrics import edge_index
from ..grid.topology import outwards, wall_sides
from ..jax_support.double import in_double
from ..jax_support.identity import rounded
from ..jax_support.words import to_words
from ..kernel.graph import Node, Offset, Quantity, Shift, along_axes_of
from ..language.movable import MovablePoints
from ..language.opaque import Injected
from ..language.quantities import GridArray, Precise
from ..parallel.blocks import Blocks
from ..program.operations import InjectAnywhere, Move, Moved, Sample
from .at_points import at_indices
from .double import evaluate_in_double
from .graphs import Graphs, Values
from .interpolation import interpolated
from .locating import confined, locate


class _Neighbour(NamedTuple):
    """Along one axis, a global index beside each point, which may be a ghost's, and its weight."""

    index: Any
    weight: Any


def _neighbours(
    points: MovablePoints, axis: int, on_faces: bool, values: Values
) -> list[_Neighbour]:
    if axis not in points.axes:
        return [_Neighbour(np.zeros(points.count, np.int32), 1.0)]
    line, words = points.grid.axes[axis], values[points.position(axis).name]
    below, above = in_double(functools.partial(locate, line, on_faces), words)
    following = jnp.where(below == line.cells - 1, 0, below + 1) if line.periodic else below + 1
    return [_Neighbour(below, 1 - above), _Neighbour(following, above)]


def move(operation: Move, graphs: Graphs, values: Values) -> list[Array]:
    def finish(*exact: Array) -> list[Array]:
        new, results = dict(zip(operation.writes, exact, strict=True)), []
        for each in operation.outputs:
            value = jnp.broadcast_to(_across_fold(each, new), (each.points.count,))
            line = each.points.grid.axes[each.axis]
            if each.quantity == each.points.position(each.axis):
                value = confined(line, value)
            if isinstance(each.quantity, Precise):
                results.append(to_words(value, graphs.dtype))
            else:
                results.append(value.astype(graphs.dtype))
        return results

    return evaluate_in_double(operation.graphs, graphs.blocks, values, finish)


def _across_fold(moved: Moved, new: Mapping[Quantity, Array]) -> Array:
    """Where a point has crossed a fold, x and y turn round in all that is known of it."""
    grid, value = moved.points.grid, new[moved.quantity]
    if not (fold := fold_axes(grid)) or moved.axis not in fold:
        return value
    if (y := new.get(moved.points.position(fold.y))) is None:
        return value
    pivot = grid["x"].extent[0] if moved.axis == fold.x else grid["y"].extent[1]
    turned = 2 * pivot - value if isinstance(moved.quantity, Precise) else -value
    return jnp.where(y > grid["y"].extent[1], turned, value)


class _Reading(NamedTuple):
    """Along one axis, how a block reads a neighbour of each point."""

    local: Any
    """Where it stores the nearest point that exists, or its own first if it does not own that."""
    beyond: Any
    """The offset from there to the neighbour."""
    is_owned: Any
    weight: Any


def _reading(blocks: Blocks, operation: Sample, axis: int, neighbour: _Neighbour) -> _Reading:
    storage, on_faces = blocks.storage, operation.location[axis]
    inside = jnp.clip(neighbour.index, 0, point_count(storage.grid.axes[axis], on_faces) - 1)
    steps = [offset[axis] for offset in operation.offsets]
    beyond = jnp.clip(neighbour.index - inside, min(steps), max(steps)) if any(steps) else 0
    if storage.decomposition.counts[axis] == 1:
        return _Reading(inside + storage.start[axis], beyond, True, neighbour.weight)
    at = inside - blocks.first_index(axis) - storage.start[axis]
    is_owned = (at >= 0) & (at < blocks.look_up(axis, storage.points(axis, on_faces)))
    local = jnp.where(is_owned, at, 0) + storage.start[axis]
    return _Reading(local, beyond, is_owned, neighbour.weight)


def sample_array(
    operation: Sample, points: MovablePoints, array: GridArray, graphs: Graphs, values: Values
) -> Values:
    """A sample of an array as it is, and that array too if the operation hands it on."""
    positions = {axis: values[points.position(axis).name] for axis in sorted(array.axes)}
    results = interpolated(graphs, values[array.name], array.place, positions, operation.hands_on)
    return dict(zip((operation.result.name, array.name), results, strict=False))


def sample(operation: Sample, points: MovablePoints, graphs: Graphs, values: Values) -> Array:
    """Each corner is computed by the block that owns it."""
    blocks = graphs.blocks
    by_axis = [
        [
            _reading(blocks, operation, axis, each)
            for each in _neighbours(points, axis, on_faces, values)
        ]
        for axis, on_faces in enumerate(operation.location)
    ]
    corners = list(itertools.product(*by_axis))
    found = [_at_corner(operation, corner, graphs, values) for corner in corners]
    if blocks.storage.decomposition.size > 1:  # all but one of the sum's terms are zero
        found = list(blocks.transport.allreduce(jnp.stack(found), "sum"))
    weights = (math.prod(each.weight for each in corner) for corner in corners)
    terms = (rounded(value * weight) for value, weight in zip(found, weights, strict=True))
    return functools.reduce(operator.add, terms)


def _at_corner(
    operation: Sample, corner: Sequence[_Reading], graphs: Graphs, values: Values
) -> Array:
    """The value at one corner of each point's cell, or zero where another block owns that."""
    groups, result = _groups(operation), jnp.zeros(operation.points.count, graphs.dtype)
    for (node, shift), offsets in groups.items():
        is_chosen: Any = True
        beyond = [each.beyond for each in corner]
        if len(groups) > 1:
            is_chosen = _is_among(beyond, offsets)
            beyond = [jnp.where(is_chosen, *each) for each in zip(beyond, offsets[0], strict=True)]
        at = [each.local + by + n for each, by, n in zip(corner, beyond, shift, strict=True)]
        is_wanted = functools.reduce(operator.and_, (each.is_owned for each in corner), is_chosen)
        result = jnp.where(is_wanted, at_indices(node, at, graphs, values), result)
    return result


def _groups(operation: Sample) -> dict[tuple[Node, Offset], list[Offset]]:
    """The offsets whose operands are one graph, shifted by them and by the same further steps.

    There is only one group, unless a wall is written into the graphs.
    """
    groups = defaultdict(list)
    for operand, offset in zip(operation.operands, operation.offsets, strict=True):
        further = -np.array(offset)
        if isinstance(operand, Shift):
            further, operand = further + operand.offset, operand.operands[0]
        groups[operand, along_axes_of(operand, tuple(further.tolist()))].append(offset)
    return groups


def _is_among(steps: Sequence[Any], offsets: Sequence[Offset]) -> Any:
    matches = (functools.reduce(operator.and_, map(operator.eq, steps, each)) for each in offsets)
    return functools.reduce(operator.or_, matches)


def deltas(operation: InjectAnywhere, values: Values, amplitude: Array) -> tuple[Any, Array]:
    """The global indices of the corners, by axis, and the densities times the amplitudes."""
    points, source, grid = operation.points, operation.source, operation.points.grid
    by_axis = [
        [_density(source, axis, each) for each in _neighbours(points, axis, on_faces, values)]
        for axis, on_faces in enumerate(source.location)
    ]
    corners = list(itertools.product(*by_axis))
    # A density can be beyond float32's range, so the amplitude takes half of its exponent.
    density = source.integral / math.prod(smallest_spacing(grid.axes[a]) for a in points.axes)
    scale = 2.0 ** (math.frexp(density)[1] // 2)
    amplitude = rounded(amplitude * scale)
    weights = (math.prod(each.weight for each in corner) * (density / scale) for corner in corners)
    terms = jnp.concatenate(
        [rounded(amplitude * rounded(jnp.asarray(weight))) for weight in weights]
    )
    indices = [
        jnp.concatenate([each.index for each in along]) for along in zip(*corners, strict=True)
    ]

    if (fold := fold_axes(grid)) and fold.y in points.axes:
        images = list(indices)
        images[fold.x] = opposite_column(grid, source.location[fold.x], indices[fold.x])
        images[fold.y] = opposite_row(grid, source.location[fold.y], indices[fold.y])
        indices = [jnp.concatenate(pair) for pair in zip(indices, images, strict=True)]
        terms = jnp.concatenate([terms, terms * source.fold_sign])
    return indices, terms


def _density(source: Injected, axis: int, neighbour: _Neighbour) -> _Neighbour:
    """A delta's share per smallest spacing. It spills only over the source's open walls."""
    grid, on_faces, (index, weight) = source.points.grid, source.location[axis], neighbour
    if axis not in source.points.axes:
        return neighbour
    line = grid.axes[axis]
    for side in wall_sides(line):
        if (axis, side) not in source.open_walls:
            edge = edge_index(grid, axis, side, on_faces)
            index = jnp.where((index - edge) * outwards(side) > 0, edge, index)
            if on_faces:  # half of a wall face's cell is beyond the wall
                weight = jnp.where(index == edge, weight * 2, weight)
    if is_stretched(line):
        shares = smallest_spacing(line) / spacings_at(line, on_faces, np.arange(-1, line.cells + 1))
        weight = weight * jnp.asarray(shares, weight.dtype)[index + 1]
    return _Neighbour(index, weight)
