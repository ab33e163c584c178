"""The direct method for one unknown that is coupled along one axis at most."""

from __future__ import annotations

import jax.numpy as jnp

from ..backends.backend import Backend
from ..parallel.pencils import Pencils
from .lines.lines import Bands, Lines
from .matrix import Matrix, Vector
from .solver import Solver


class Tridiagonal(Solver):
    """Elimination along each line. Without any coupling, every point is a segment of its own."""

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        super().__init__(matrix, backend)
        system, blocks = matrix.system, matrix.blocks
        (unknown,), (self._active,) = system.unknowns, matrix.active
        counts = blocks.storage.decomposition.counts
        (axis,) = system.coupled_axes or [counts.index(min(counts))]
        bands = bands_along(matrix, axis)
        if unknown.is_masked or system.floating:
            bands = bands._replace(sums=jnp.where(self._active, bands.sums, 1))
        self._lines = Lines(
            Pencils(blocks, backend, axis, blocks.storage.capacity),
            unknown.span[axis],
            bands,
            matrix.volumes[0],
            may_float=bool(system.floating),
            is_self_adjoint=system.is_self_adjoint,
        )

    def without_means(self, vector: Vector) -> Vector:
        if not self.matrix.system.floating:
            return vector
        return (jnp.where(self._active, vector[0] - self._lines.means(vector[0]), 0),)

    def solve(self, right: Vector, guess: Vector, adjoint: bool) -> tuple[Vector, None]:
        return (jnp.where(self._active, self._lines.solve(right[0], adjoint), 0),), None


def bands_along(matrix: Matrix, axis: int) -> Bands:
    """The coefficients of a single unknown's neighbours along an axis, and its row sums."""
    ndim = len(matrix.system.grid)
    by_offset = {coupling.offset: each for coupling, each in matrix.coefficients.items()}
    offsets = [tuple(step * (each == axis) for each in range(ndim)) for step in (-1, 1, 0)]
    zero = jnp.zeros((1,) * ndim, matrix.dtype)
    return Bands(*(by_offset.get(offset, zero) for offset in offsets))
