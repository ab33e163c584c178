"""Solves a small level, of which each block has the whole, directly."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array

from ...parallel.decomposition import Table
from .coarsening import opposite
from .kernels import Kernels
from .levels import NONE, Level


class Coarsest:
    def __init__(self, kernels: Kernels, level: Level, stencil: Array) -> None:
        self._kernels = kernels
        self._cells = tuple(slice(axis.depth, axis.depth + axis.cells) for axis in level.axes)
        self._padding = [(axis.depth, axis.depth) for axis in level.axes]
        row_sums, *along_axes = stencil[(..., *self._cells)].reshape(len(stencil), -1)

        cells, links = np.arange(level.cells), jnp.zeros((level.cells,) * 2, stencil.dtype)
        for axis, values in zip(kernels.axes, along_axes, strict=True):
            following, is_across = _following(level, axis)
            is_next = following[:, None] == cells
            # Both ends of a link across the fold state it. Any other is stated by its first cell.
            links += jnp.where(is_next & ~is_across[:, None], values[:, None], 0)
            links += jnp.where(is_next.T & ~is_across, values, 0)
            if is_across.any():
                links += jnp.where(is_next & is_across[:, None], level.fold_sign * values, 0)
                if level.fold_sign < 0:
                    row_sums += jnp.where(is_across, 2 * values, 0)
        self._factors = kernels.factorise(links, row_sums)

    def __call__(self, right: Array) -> Array:
        own = right[self._cells]
        solution = self._kernels.substitute(self._factors, own.ravel())
        return jnp.pad(solution.reshape(own.shape), self._padding)


def _following(level: Level, axis: int) -> tuple[Table, np.ndarray]:
    """For each cell, the number of the next along an axis, and whether that is across the fold."""
    shape = [each.cells for each in level.axes]
    indices = np.indices(shape).reshape(len(shape), -1)
    is_across = np.zeros(level.cells, bool)
    if (fold := level.fold) and axis == fold.y:
        is_across = indices[axis] == shape[axis] - 1
        columns = opposite(indices[fold.x], shape[fold.x], level.has_columns_on_faces)
        indices[fold.x] = np.where(is_across, columns, indices[fold.x])
    indices[axis] = level.axes[axis].originals(indices[axis] + 1)
    numbers = np.ravel_multi_index(tuple(indices), shape, "clip")
    return np.where(indices[axis] == NONE, NONE, numbers), is_across
