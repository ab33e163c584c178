"""What is known of a linear system before it has values. This imports no JAX."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..grid.grid import Grid, Location
from ..kernel.graph import Offset
from ..kernel.reach import Reach

Method = Literal["tridiagonal", "transform", "multigrid", "krylov"]


class Unknown(NamedTuple):
    """One field of a system."""

    name: str
    location: Location
    span: tuple[tuple[int, int], ...]
    """Along each axis, the first and the last index that are not pinned by a wall."""
    fold_sign: int = 1
    is_masked: bool = False


class Coupling(NamedTuple):
    """How the equation of the unknown `row` reads the unknown `column`, at an offset."""

    row: int
    column: int
    offset: Offset


class AxisOperator(NamedTuple):
    """A tridiagonal matrix over an unknown's span along one axis, written as `Matrix` is.

    On a periodic axis, `lower[0]` and `upper[-1]` wrap around. At a wall they are zero.
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    row_sums: NDArray[np.float64]
    reference: int
    """A global index at which `upper` is 1 and the row sum is 0."""


class Separation(NamedTuple):
    """A matrix as a sum of one operator for each axis along which it couples.

    The operator along `line` is any tridiagonal matrix. Each other one is known beforehand, but
    for a factor that may vary along `line`. Nothing varies along an axis without an operator.
    The values that are not known are thus those on the line through the reference indices.
    """

    line: int
    operators: Mapping[int, AxisOperator]


Expected = Callable[[Coupling, Sequence[ArrayLike]], NDArray[np.float64]]
"""Gives a coefficient at global indices that broadcast together, in open water.

Parameters have their declared values, constant fields have their typical ones, and other
fields and inputs count as 1.
"""


@dataclass(frozen=True, eq=False)
class System:
    """The shape of a matrix, and how its equations are to be solved."""

    grid: Grid
    unknowns: tuple[Unknown, ...]
    couplings: tuple[Coupling, ...]
    """Those that are not always zero. Every pair of unknowns among them has the zero offset."""
    method: Method
    tolerance: float
    max_iterations: int
    is_self_adjoint: bool
    """Whether the matrix is symmetric once each row is multiplied by its point's volume."""
    floating: tuple[tuple[int, ...], ...]
    """The groups of unknowns that may have a free constant. Only values show whether they do."""
    expected: Expected
    separations: tuple[Separation, ...] = ()
    """Every way of separating the matrix. The method `transform` needs one."""

    @property
    def is_direct(self) -> bool:
        return self.method in ("tridiagonal", "transform")

    @property
    def least_fall(self) -> float:
        """The share of a guess's residual that an iteration aims for, even within the tolerance.

        Otherwise a field that changes by less than the tolerance in each step would never change.
        """
        return math.sqrt(self.tolerance)

    @property
    def reach(self) -> Reach:
        return Reach(frozenset(each.offset for each in self.couplings))

    @property
    def coupled_axes(self) -> list[int]:
        return [axis for axis, widths in enumerate(self.reach.widths) if any(widths)]
