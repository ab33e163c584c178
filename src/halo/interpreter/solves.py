"""Assembles a system's matrix on one block, and solves it."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..grid.fold import fold_axes, opposite_column, originals
from ..language.quantities import STEP, reports_of
from ..parallel.blocks import Blocks
from ..parallel.copies import with_even_cotangent
from ..program.operations import Assemble, Solve
from ..solvers.differentiable import Inverse
from ..solvers.matrix import Matrix, Vector
from ..solvers.solver import Progress
from ..solvers.squeezing import squeezed_matrix
from ..solvers.system import Unknown
from .graphs import Graphs, Values


def assemble(operation: Assemble, graphs: Graphs, values: Values) -> Inverse:
    stencil, blocks = operation.stencil, graphs.blocks
    tables = graphs.over_capacity(stencil.graphs, values)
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
    inverse, storage = values[operation.inverse.name], graphs.blocks.storage
    assert isinstance(inverse, Inverse)
    axes, active = operation.targets[0].axes, inverse.matrix.active
    start = [first if axis in axes else 0 for axis, first in enumerate(storage.start)]
    shape = [length if axis in axes else 1 for axis, length in enumerate(storage.capacity)]

    def own(name: str) -> Array:
        part = lax.slice(values[name], start, np.add(start, shape).tolist())
        return part.reshape(inverse.matrix.blocks.storage.capacity)

    def stored(name: str, is_active: Array, new: Array) -> Array:
        new = with_even_cotangent(graphs.blocks, new, set(range(len(shape))) - axes)
        new = jnp.where(is_active, new, own(name)).reshape(shape)
        return lax.dynamic_update_slice(values[name], new, start)

    def as_vector(names: list[str]) -> Vector:
        return tuple(
            jnp.where(mask, own(name), 0) for mask, name in zip(active, names, strict=True)
        )

    names = [target.name for target in operation.targets]
    right = as_vector([each.name for each in operation.right])
    solution, progress = inverse(right, as_vector(names))
    fields = [stored(*each) for each in zip(names, active, solution, strict=True)]
    if progress is None:
        residual = jnp.zeros(())  # nothing reads it
        if operation.measures_residual:
            residual = inverse.residual(*lax.stop_gradient((right, solution)))
        progress = Progress(jnp.int32(1), residual, jnp.bool_(True))
    return fields + [
        report
        for target in operation.targets
        for report in _reports(target.field, progress, values)
    ]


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
