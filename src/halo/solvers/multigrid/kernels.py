"""The work on one block's windows, which each back end does in its own way.

A level's matrix is symmetric, and is held as a *stencil*: a stack of windows. The first has the
row sums s. Each other has, for one linked axis, the link u from each cell to the next. A row is

    s[i] * x[i] + the sum over the axes of u[i] * (x[i] - x[i + 1]) + u[i - 1] * (x[i] - x[i - 1])

Each sweep spoils one more layer at the edge of a window, which the depth of its ghosts allows for.
"""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray

from ...parallel.blocks import Blocks

Indices = Array | NDArray[np.int32]


class Smoother(NamedTuple):
    """Its coefficients are `shortened`, since reading them is most of a sweep's work."""

    stencil: Array
    inverse_diagonal: Array
    """It is zero where the diagonal is."""
    weights: NDArray[np.floating]
    """That of each Jacobi sweep."""
    extent: Indices
    """Along the first axis, the start and end of the block's own layers, and of all that exist."""


def sweep_weights(sweeps: int) -> NDArray[np.float64]:
    """Chebyshev's weights, which damp the short waves evenly. More sweeps reach longer ones."""
    # Eigenvalues of the matrix over its diagonal. They would end at 2, but both are shortened.
    lowest, highest = (1.5 / sweeps) ** 2, 2.02
    roots = np.cos(np.pi * (np.arange(sweeps) + 0.5) / sweeps)
    return 2 / (highest + lowest + (highest - lowest) * roots)


class Iterate(NamedTuple):
    """The windows that a step of conjugate gradients changes."""

    solution: Array
    residual: Array
    rounded: Array
    """The residual in the cycle's precision."""


class Kernels(abc.ABC):
    """`dtype` is that of the system, and `cycle_dtype` that of the levels.

    A `box` has, for each axis, the start and the end of the block's own cells in the window.
    """

    def __init__(
        self, blocks: Blocks, axes: tuple[int, ...], dtype: np.dtype, cycle_dtype: np.dtype
    ) -> None:
        self.blocks, self.axes, self.dtype, self.cycle_dtype = blocks, axes, dtype, cycle_dtype
        self.ndim = len(blocks.storage.grid)

    # Ghosts.

    @abc.abstractmethod
    def take(self, array: Array, axis: int, layers: Indices) -> Array:
        """Some layers along an axis of the grid. NONE gives zeros."""

    @abc.abstractmethod
    def put(self, array: Array, axis: int, parcels: Sequence[tuple[Indices, Array]]) -> Array:
        """The array with new values in some layers. Those for NONE are dropped."""

    # Making the levels.

    @abc.abstractmethod
    def coarsen(self, stencil: Array, axis: int, children: Indices, exits: Indices) -> Array:
        """The stencil once cells are joined along one axis. It has only the block's own layers.

        Links are conductances. Those side by side add up. The way from one pair's centre to the
        next leads through half of the link within each, in series with the link between them.
        So does the way to a wall, whose link is what one row sum of a pair has more than the other.
        No link falls below half, since a correction that is far too large does more harm.
        """

    @abc.abstractmethod
    def inverse_diagonal(self, stencil: Array) -> Array:
        """See `Smoother`. It lacks its ghosts."""

    @abc.abstractmethod
    def shortened(self, coefficients: Array) -> Array:
        """Rounded to bfloat16. No link changes by more than 0.4%, so no eigenvalue does."""

    @abc.abstractmethod
    def factorise(self, links: Array, row_sums: Array) -> Array:
        """The factors of a small matrix, from a dense array of its links.

        Elimination keeps the row sums and not the diagonal, so it never subtracts. The last pivot
        of a region with a free constant is then exactly zero, and that cell is left at zero.
        """

    # The cycle.

    @abc.abstractmethod
    def descend(
        self, smoother: Smoother, right: Array, children: Sequence[Indices]
    ) -> tuple[Array, Array]:
        """What the sweeps make of zero, and the next level's sums of the residual."""

    @abc.abstractmethod
    def substitute(self, factors: Array, right: Array) -> Array:
        """The solution for a matrix that was factorised."""

    @abc.abstractmethod
    def ascend(
        self, smoother: Smoother, right: Array, x: Array, coarse: Array, parents: Sequence[Indices]
    ) -> Array:
        """What the sweeps make of x, once each cell has gained its parent's value."""

    # Conjugate gradients. The sums are over all blocks.

    @abc.abstractmethod
    def dot(self, a: Array, b: Array, box: Indices) -> Array:
        """The dot product of two windows in the cycle's precision."""

    @abc.abstractmethod
    def turn(
        self, stencil: Array, direction: Array, kept: Array, correction: Array, box: Indices
    ) -> tuple[Array, Array, Array]:
        """The direction p = correction + kept * direction, the product A p, and p . A p."""

    @abc.abstractmethod
    def advance(
        self,
        iterate: Iterate,
        step: Array,
        direction: Array,
        product: Array,
        weights: Array,
        box: Indices,
    ) -> tuple[Iterate, Array]:
        """The iterate after a step along a direction, and the weighted norm of its residual."""
