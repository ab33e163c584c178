"""How large the terms of each equation are. Those of coupled equations may have any units."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array

from ...backends.backend import Backend
from ...parallel.sums import dot_products
from ..matrix import Vector
from .coupled import elimination_order
from .operators import Operator, entries
from .vectors import added, only_active, times


class Magnitudes:
    def __init__(self, operator: Operator, backend: Backend) -> None:
        self._matrix, self._backend = operator.matrix, backend
        self._order = elimination_order(operator.system)
        coefficients = self._matrix.coefficients
        self._by_pair = {
            pair: added(map(abs, entries(coefficients, *pair).values()))
            for pair in sorted({each[:2] for each in coefficients})
        }
        """By row and column, the sum of the entries' absolute values."""
        self._gains = self._find_gains(operator) if len(self._order) > 1 else {}

    def of_terms(self, solution: Vector, adjoint: bool) -> Vector:
        """About |A| |x|, for an x that is smooth."""
        rows = [jnp.zeros_like(each) for each in solution]
        for pair, magnitude in self._by_pair.items():
            row, column = pair[::-1] if adjoint else pair
            rows[row] += times(magnitude, abs(solution[column]))
        return only_active(self._matrix, tuple(rows))

    def sizes_of_equations(self, right: Vector, adjoint: bool) -> Array:
        """The norm of each one's right side or, if larger, what those of the others bring to it.

        In SI units, a residual that is small beside a force may be huge for a divergence.
        """
        sizes = [self._norm(row, each) for row, each in enumerate(right)]
        for _ in sizes[1:]:
            for (row, column, is_adjoint), gain in self._gains.items():
                if is_adjoint == adjoint:
                    sizes[row] = jnp.maximum(sizes[row], gain * sizes[column])
        stacked = jnp.stack(sizes)
        return jnp.where(stacked > 0, stacked, jnp.where(stacked.max() > 0, stacked.max(), 1))

    def _find_gains(self, operator: Operator) -> dict[tuple[int, int, bool], Array]:
        """By row, column and whether of the adjoint: what the column's right side brings."""
        norms = {
            pair: times(_share_of_long_waves(operator, *pair), self._norm(pair[0], each))
            for pair, each in self._by_pair.items()
        }
        pivots: dict[int, Array] = {}
        for n in self._order:
            pivot = norms.get((n, n), jnp.zeros((), self._matrix.dtype))
            for earlier, its_pivot in pivots.items():
                if (n, earlier) in norms and (earlier, n) in norms:
                    pivot += times(norms[n, earlier], _ratio(norms[earlier, n], its_pivot))
            pivots[n] = pivot
        gains = {}
        for (row, column), norm in norms.items():
            if row != column:
                gains[row, column, False] = _ratio(norm, pivots[column])
                gains[column, row, True] = _ratio(norm, pivots[row])
        return gains

    def _norm(self, row: int, array: Array) -> Array:
        matrix = self._matrix
        whole = [jnp.broadcast_to(array, matrix.blocks.storage.capacity)]
        weights = [matrix.volumes[row]]
        return dot_products(matrix.blocks, self._backend, [(whole, whole)], weights, True)[0]


def _share_of_long_waves(operator: Operator, row: int, column: int) -> float:
    """What a term is expected to make of the longest wave, over the sum of its entries' sizes."""
    own = entries(operator.typical, row, column)
    values, axes = np.array([*own.values()]), operator.system.grid.axes
    # The wave is oblique, so that the derivatives along two axes do not cancel.
    angles = [np.pi * (1 + n / 3) / axis.cells for n, axis in enumerate(axes)]
    response = abs(values.sum()) + abs(values @ np.expm1(1j * np.dot([*own], angles)))
    return float(response / abs(values).sum()) if response else 1.0


def _ratio(a: Array, b: Array) -> Array:
    return jnp.where(b > 0, a / b, 0)
