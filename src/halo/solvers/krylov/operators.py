"""Matrices that are derived from a matrix, together with the values that they are expected to have.

Multigrid plans its levels from expected values. So each rule that derives a matrix is written
once, and is applied both to the traced coefficients and to the expected ones.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from ...grid.fold import FoldAxes, fold_axes, originals
from ...jax_support.identity import rounded
from ...kernel.graph import Offset
from ..matrix import Matrix, with_ghosts
from ..system import Coupling, System, Unknown

Coefficients = Mapping[Coupling, Any]
"""As `Matrix` has them, in arrays of NumPy or of JAX."""
Entries = Mapping[Offset, Any]
"""How one equation reads one unknown. At the zero offset is the entry, and not the row sum."""


def entries(coefficients: Coefficients, row: int, column: int) -> dict[Offset, Any]:
    own = {key.offset: each for key, each in coefficients.items() if key[:2] == (row, column)}
    if not own:
        return {}
    zero = (0,) * len(next(iter(own)))
    return own | {zero: own.get(zero, 0) - sum(each for at, each in own.items() if any(at))}


def diagonal(coefficients: Coefficients, row: int) -> Any:
    return next((each for at, each in entries(coefficients, row, row).items() if not any(at)), 0.0)


class Values:
    """Expected coefficients, as a rule sees them. A point's neighbours count as being like it."""

    xp: Any = np

    def __init__(self, coefficients: Coefficients) -> None:
        self.coefficients = coefficients

    def rounded(self, array: Any) -> Any:
        return array

    def volumes(self, row: int) -> Any:
        return 1.0

    def nearby(self, row: int, column: int, own: Entries) -> Callable[[Offset], Entries]:
        """A function that gives the entries of the point at an offset, from each point's own."""
        return lambda _: own


class TracedValues(Values):
    """The coefficients on a block, as a rule sees them."""

    xp = jnp

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(matrix.coefficients)
        self._matrix = matrix

    def rounded(self, array: Any) -> Any:
        return rounded(array)

    def volumes(self, row: int) -> Any:
        return self._matrix.volumes[row]

    def nearby(self, row: int, column: int, own: Entries) -> Callable[[Offset], Entries]:
        system, blocks = self._matrix.system, self._matrix.blocks
        capacity, active = blocks.storage.capacity, self._matrix.active[row]
        widths = tuple((max(pair), max(pair)) for pair in system.reach.widths)
        names = (system.unknowns[row]._replace(name=str(n), fold_sign=1) for n in range(len(own)))
        arrays = [jnp.broadcast_to(jnp.where(active, each, 0), capacity) for each in own.values()]
        filled = with_ghosts(replace(system, unknowns=tuple(names)), blocks, arrays, widths)
        padded = dict(zip(own, filled, strict=True))
        if fold := fold_axes(system.grid):
            padded = self._turned(system.unknowns[row], system.unknowns[column], padded, fold)

        def at(offset: Offset) -> Entries:
            start = [low + step for (low, _), step in zip(widths, offset, strict=True)]
            end = np.add(start, capacity).tolist()
            return {key: lax.slice(each, start, end) for key, each in padded.items()}

        return at

    def _turned(
        self, row: Unknown, column: Unknown, padded: Entries, fold: FoldAxes
    ) -> dict[Offset, Array]:
        """Across the fold, a ghost's offsets point the other way than those of its original."""
        blocks, indices = self._matrix.blocks, []
        for axis, pair in enumerate(self._matrix.system.reach.widths):
            local = np.arange(-max(pair), blocks.storage.capacity[axis] + max(pair))
            table = blocks.storage.decomposition.offsets[axis][:, None] + local
            indices.append(blocks.profile(axis, table.astype(np.int32)))
        is_across = originals(blocks.storage.grid, row.location, indices, jnp).is_copy
        turned = {}
        for offset, each in padded.items():
            opposite = list(offset)
            for axis in fold:
                opposite[axis] = column.location[axis] - row.location[axis] - offset[axis]
            image = row.fold_sign * column.fold_sign * padded.get(tuple(opposite), 0)
            turned[offset] = jnp.where(is_across, image, each)
        return turned


Rule = Callable[[Values], Coefficients]


@dataclass(frozen=True, eq=False)
class Operator:
    """A matrix whose coefficients are all zero in a row that is not active."""

    matrix: Matrix
    expected: Callable[[Sequence[ArrayLike]], Coefficients]
    """All the expected coefficients, at global indices that broadcast together."""

    @staticmethod
    def of(matrix: Matrix) -> Operator:
        system = matrix.system
        return Operator(
            replace(matrix, coefficients=_only_active(matrix.coefficients, matrix.active)),
            lambda indices: {each: system.expected(each, indices) for each in system.couplings},
        )

    @property
    def system(self) -> System:
        return self.matrix.system

    @functools.cached_property
    def typical(self) -> dict[Coupling, float]:
        """The expected coefficients in the middle of the grid."""
        middle = np.ix_(*([axis.cells // 2] for axis in self.system.grid.axes))
        return {key: np.asarray(each).item() for key, each in self.expected(middle).items()}

    def derived(self, rule: Rule, members: Sequence[int] = (0,)) -> Operator:
        """The operator that a rule gives. It has these of the unknowns, numbered anew."""

        def expected(indices: Sequence[ArrayLike]) -> Coefficients:
            shape = np.broadcast_shapes(*map(np.shape, indices))
            with np.errstate(all="ignore"):
                found = rule(Values(self.expected(indices)))
            return {key: np.broadcast_to(np.nan_to_num(each), shape) for key, each in found.items()}

        matrix = self.matrix
        active = tuple(matrix.active[n] for n in members)
        coefficients = _only_active(rule(TracedValues(matrix)), active)
        system = replace(
            self.system,
            unknowns=tuple(self.system.unknowns[n] for n in members),
            couplings=tuple(coefficients),
            floating=(),
            separations=(),
            expected=lambda coupling, indices: expected(indices).get(coupling, np.zeros(())),
        )
        volumes = tuple(matrix.volumes[n] for n in members)
        return Operator(Matrix(system, matrix.blocks, coefficients, active, volumes), expected)


def _only_active(coefficients: Coefficients, active: Sequence[Array]) -> dict[Coupling, Array]:
    return {key: jnp.where(active[key.row], each, 0) for key, each in coefficients.items()}
