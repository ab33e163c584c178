"""Assembles a system's matrix on one block, and solves it."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..grid.fold import fold_axes, opposite_column, originals
from ..kernel.graph import Node
from ..language.quantities import STEP, reports_of
from ..parallel.blocks import Blocks
from ..parallel.copies import with_even_cotangent
from ..parallel.repadding import capacity_of
from ..program.operations import Assemble, Solve
from ..solvers.differentiable import Inverse
from ..solvers.lines.lines import Bands
from ..solvers.lines.stored import StoredLines
from ..solvers.matrix import Matrix, Vector
from ..solvers.solver import Progress
from ..solvers.squeezing import squeezed_matrix
from ..solvers.system import Unknown
from .graphs import Graphs, Values


class Assembled(NamedTuple):
    """What an `Assemble` gives. XLA drops whichever of these no solve reads."""

    operation: Assemble
    tables: Mapping[Node, Array]
    """The stencil's graphs, as stored arrays."""
    inverse: Inverse


def assemble(operation: Assemble, graphs: Graphs, values: Values) -> Assembled:
    tables = graphs.over_capacity(operation.stencil.graphs, values)
    return Assembled(operation, tables, _inverse(operation, graphs, tables))


def _inverse(operation: Assemble, graphs: Graphs, stored: Mapping[Node, Array]) -> Inverse:
    stencil, blocks = operation.stencil, graphs.blocks
    tables = {node: capacity_of(each, blocks.storage, node.axes) for node, each in stored.items()}
    active, volumes, coefficients = [], [], {}
    for row, unknown in enumerate(stencil.unknowns):
        in_span = _in_span(blocks, unknown, operation.axes)
        is_original, copies = _on_fold(blocks, unknown)
        is_open = is_original & (tables[stencil.masks[row]] != 0)
        active.append(functools.reduce(jnp.logical_and, in_span, is_open))
        volume = tables[stencil.volumes[row]] * copies
        volumes.append(jnp.where(_where_it_counts(volume, in_span, True), volume, 1))
        for coupling, node in stencil.coefficients.items():
            if coupling.row == row:
                counts = _where_it_counts(tables[node], in_span, is_open)
                coefficients[coupling] = jnp.where(counts, tables[node], 0)
    matrix = Matrix(operation.system, blocks, coefficients, tuple(active), tuple(volumes))
    if len(operation.axes) < len(blocks.storage.grid):
        matrix = squeezed_matrix(matrix, operation.axes)
    return Inverse(matrix, graphs.backend)


def _global_indices(blocks: Blocks, axis: int) -> np.ndarray:
    """For each block along an axis, the global index of each layer of its capacity."""
    return blocks.storage.decomposition.offsets[axis][:, None] + np.arange(
        blocks.storage.capacity[axis]
    )


def _in_span(blocks: Blocks, unknown: Unknown, axes: frozenset[int]) -> list[Array]:
    """For each axis, which layers this block owns, other than pinned wall faces."""
    masks = []
    for axis, (first, last) in enumerate(unknown.span):
        if axis not in axes:
            masks.append(jnp.ones((1,) * len(unknown.span), bool))
            continue
        index, owned = (
            _global_indices(blocks, axis),
            blocks.storage.points(axis, unknown.location[axis]),
        )
        is_owned = index - index[:, :1] < owned[:, None]
        masks.append(blocks.profile(axis, is_owned & (first <= index) & (index <= last)))
    return masks


def _on_fold(blocks: Blocks, unknown: Unknown) -> tuple[Any, Any]:
    """Which points are no copies of others on a fold, and how often each is stored."""
    grid, location = blocks.storage.grid, unknown.location
    if not (fold := fold_axes(grid)) or not location[fold.y]:
        return True, 1
    index = [blocks.profile(axis, _global_indices(blocks, axis)) for axis in range(len(grid))]
    has_image = opposite_column(grid, location[fold.x], index[fold.x]) != index[fold.x]
    is_twice = has_image & (index[fold.y] == grid["y"].cells)
    return ~originals(grid, location, index, jnp).is_copy, jnp.where(is_twice, 2, 1)


def _where_it_counts(table: Array, in_span: list[Array], is_open: Any) -> Array:
    """Where a row is active, but for the axes that a table lacks, so that it gains none of them."""
    own = (mask for axis, mask in enumerate(in_span) if table.shape[axis] == mask.shape[axis])
    return functools.reduce(jnp.logical_and, own, is_open)


def solve(operation: Solve, graphs: Graphs, values: Values) -> list[Array]:
    """The solved fields, and then the reports on each."""
    assembled = values[operation.inverse.name]
    assert isinstance(assembled, Assembled)
    right = [values[each.name] for each in operation.right]
    fields = [values[each.name] for each in operation.targets]
    if _can_solve_in_place(operation, graphs):
        fields = [_solve_in_place(operation, graphs, assembled, *right, *fields)]
        progress = _of_direct_method(jnp.zeros(()))
    else:
        fields, progress = _solved(operation, graphs, assembled.inverse, right, fields)
    return fields + [
        report
        for target in operation.targets
        for report in _reports(target.field, progress, values)
    ]


def _solved(
    operation: Solve, graphs: Graphs, inverse: Inverse, right: list[Array], fields: list[Array]
) -> tuple[list[Array], Progress]:
    """The fields with the solution at their active points. These are all stored arrays."""
    storage, axes, active = graphs.blocks.storage, operation.targets[0].axes, inverse.matrix.active
    start = [first if axis in axes else 0 for axis, first in enumerate(storage.start)]
    shape = [length if axis in axes else 1 for axis, length in enumerate(storage.capacity)]

    def own(array: Array) -> Array:
        return capacity_of(array, storage, axes).reshape(inverse.matrix.blocks.storage.capacity)

    def stored(array: Array, is_active: Array, new: Array) -> Array:
        new = with_even_cotangent(graphs.blocks, new, set(range(len(shape))) - axes)
        new = jnp.where(is_active, new, own(array)).reshape(shape)
        return lax.dynamic_update_slice(array, new, start)

    def as_vector(arrays: list[Array]) -> Vector:
        return tuple(jnp.where(m, own(array), 0) for m, array in zip(active, arrays, strict=True))

    vector = as_vector(right)
    solution, progress = inverse(vector, as_vector(fields))
    if progress is None:
        residual = jnp.zeros(())  # nothing reads it
        if operation.measures_residual:
            residual = inverse.residual(*lax.stop_gradient((vector, solution)))
        progress = _of_direct_method(residual)
    return [stored(*each) for each in zip(fields, active, solution, strict=True)], progress


def _of_direct_method(residual: Array) -> Progress:
    return Progress(jnp.int32(1), residual, jnp.bool_(True))


def _can_solve_in_place(operation: Solve, graphs: Graphs) -> bool:
    """Whether each block has whole, regular lines of a tridiagonal system, and C to solve them."""
    system, counts = operation.system, graphs.blocks.storage.decomposition.counts
    if graphs.backend.name != "native" or system.method != "tridiagonal":
        return False
    if system.floating or operation.measures_residual or not system.coupled_axes:
        return False
    (axis,), (unknown,) = system.coupled_axes, system.unknowns
    has_every_axis = len(operation.targets[0].axes) == len(counts)
    is_whole = counts[axis] == 1 and axis not in (fold_axes(system.grid) or ())
    return has_every_axis and is_whole and unknown.span[axis][0] < unknown.span[axis][1]


def _solve_in_place(
    operation: Solve, graphs: Graphs, assembled: Assembled, right: Array, field: Array
) -> Array:
    """As `_solved`, with the same bits, and without cutting any array down to the capacity."""
    stencil, blocks, storage = assembled.operation.stencil, graphs.blocks, graphs.blocks.storage
    (axis,), (unknown,) = operation.system.coupled_axes, stencil.unknowns
    across = frozenset(range(len(storage.grid))) - {axis}
    is_solved = functools.reduce(
        jnp.logical_and, _in_span(blocks, unknown, across), _on_fold(blocks, unknown)[0]
    )
    widths = [pair if each in across else (0, 0) for each, pair in enumerate(storage.padding)]
    first, last = (storage.start[axis] + index for index in unknown.span[axis])
    tables, zero = assembled.tables, jnp.zeros((1,) * field.ndim, field.dtype)
    lines = StoredLines(
        axis,
        range(first, last + 1),
        storage.grid.axes[axis].periodic,
        Bands(*(tables.get(stencil.along(axis, step), zero) for step in (-1, 1, 0))),
        tables[stencil.masks[0]],
        jnp.pad(is_solved, widths),
    )
    assembly, nodes = assembled.operation, list(tables)

    def differentiable_form(field: Array, right: Array, *tables: Array) -> Array:
        inverse = _inverse(assembly, graphs, dict(zip(nodes, tables, strict=True)))
        return _solved(operation, graphs, inverse, [right], [field])[0][0]

    return lines.solve(field, right, list(tables.values()), differentiable_form)


def _reports(field: str, progress: Progress, values: Values) -> list[Array]:
    """The reports of the first solve that fails are kept."""
    earlier = [values[each.name] for each in reports_of(field)]
    # A residual that is not finite comes of data that is not, which is another kind of fault.
    has_failed = ~progress.converged & jnp.isfinite(progress.residual)
    new = (progress.iterations, progress.residual, jnp.where(has_failed, values[STEP.name], -1))
    failed_before = values[reports_of(field).failure.name] >= 0
    return [
        jnp.where(failed_before, old, value.astype(old.dtype))
        for old, value in zip(earlier, new, strict=True)
    ]
