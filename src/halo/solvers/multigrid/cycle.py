"""One V-cycle of geometric multigrid, as a preconditioner."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import DTypeLike

from ...backends.backend import Backend
from ..matrix import Matrix, Vector
from .coarsening import DIRECT_CELLS, linked_axes
from .coarsest import Coarsest
from .ghosts import Ghosts, own_row
from .in_c import KernelsInC
from .in_jax import KernelsInJax
from .kernels import Indices, Smoother, sweep_weights
from .levels import Level, coarse_levels, finest_level
from .symmetric import Symmetric


class _Step(NamedTuple):
    """What a level needs to hand its residual to the next, and to take the correction back."""

    smoother: Smoother
    ghosts: Ghosts
    coarse_ghosts: Ghosts
    children: list[Indices]
    parents: list[Indices]
    gathers: bool


class Cycle:
    """An approximate inverse of a self-adjoint matrix of one unknown and its nearest neighbours.

    It is linear, self-adjoint and definite, with the matrix's sign. Where the matrix leaves a
    constant free, the residual should have no mean, and the correction has an arbitrary one.
    The levels are held in `dtype`, which is the matrix's unless it is given.
    """

    def __init__(self, matrix: Matrix, backend: Backend, dtype: DTypeLike | None = None) -> None:
        system, blocks = matrix.system, matrix.blocks
        self._matrix, self.dtype = matrix, np.dtype(dtype or matrix.dtype)
        kind = KernelsInC if backend.name == "native" else KernelsInJax
        self.kernels = kernels = kind(blocks, linked_axes(system), matrix.dtype, self.dtype)

        level = finest_level(system, blocks.storage)
        self.symmetric, ghosts = Symmetric(matrix, level), Ghosts(blocks, kernels, level)
        self.stencil = self._with_ghosts(self.symmetric.stencil, level, ghosts)
        """That of `symmetric`, with its ghosts."""

        # Without its signs the matrix is definite, and so is the cycle, whatever it was given.
        stencil, self._steps = jnp.abs(self.stencil).astype(self.dtype), []
        for coarse, families in coarse_levels(system, level):
            step = _Step(
                self._smoother(stencil, level, ghosts),
                ghosts,
                Ghosts(blocks, kernels, coarse),
                [own_row(blocks, axis, each.children) for axis, each in enumerate(families)],
                [own_row(blocks, axis, each.parents) for axis, each in enumerate(families)],
                gathers=coarse.is_whole and not level.is_whole,
            )
            self._steps.append(step)
            for axis, family in enumerate(families):
                if axis in kernels.axes:
                    exits = own_row(blocks, axis, family.exits)
                    stencil = kernels.coarsen(stencil, axis, step.children[axis], exits)
                else:
                    stencil = kernels.take(stencil, axis, step.children[axis][0])
            level, ghosts = coarse, step.coarse_ghosts
            stencil = self._with_ghosts(self._gathered(step, stencil), level, ghosts)
        self._solve_last = self._last_solver(level, stencil)

    def __call__(self, residual: Vector) -> Vector:
        symmetric, (volume,) = self.symmetric, self._matrix.volumes
        right = symmetric.window(volume * residual[0] * symmetric.scale).astype(self.dtype)
        _, correction = self.on_window(right)
        return (symmetric.vector(correction).astype(self._matrix.dtype),)

    def on_window(self, right: Array) -> tuple[Array, Array]:
        """A right side for `stencil` with its ghosts filled, and its correction with none."""
        visited = []
        for step in self._steps:
            right = self._filled(step.ghosts, right)
            x, coarse = self.kernels.descend(step.smoother, right, step.children)
            visited.append((step, right, x))
            right = self._gathered(step, coarse)
        correction = self._solve_last(right)
        for step, right, x in reversed(visited):
            coarse = self._filled(step.coarse_ghosts, correction)
            correction = self.kernels.ascend(step.smoother, right, x, coarse, step.parents)
        return right, correction

    def with_ghosts(self, window: Array) -> Array:
        """A vector on the finest level, with its ghosts filled."""
        return self._filled(self._steps[0].ghosts, window)

    def _filled(self, ghosts: Ghosts, window: Array) -> Array:
        return ghosts.filled(window, self._matrix.system.unknowns[0].fold_sign)

    def _gathered(self, step: _Step, coarse: Array) -> Array:
        # Only one block has anything but zero in a cell, so the sum is exact.
        return self._matrix.blocks.transport.allreduce(coarse, "sum") if step.gathers else coarse

    def _with_ghosts(self, stencil: Array, level: Level, ghosts: Ghosts) -> Array:
        if not level.fold:
            return ghosts.filled(stencil)
        blocks, kernels = self._matrix.blocks, self.kernels
        exchanges = [ghosts, *(Ghosts(blocks, kernels, level, axis) for axis in kernels.axes)]
        return jnp.stack([each.filled(part) for each, part in zip(exchanges, stencil, strict=True)])

    def _smoother(self, stencil: Array, level: Level, ghosts: Ghosts) -> Smoother:
        kernels = self.kernels
        return Smoother(
            kernels.shortened(stencil),
            kernels.shortened(ghosts.filled(kernels.inverse_diagonal(stencil))),
            sweep_weights(level.sweeps).astype(self.dtype),
            own_row(self._matrix.blocks, 0, level.axes[0].extent),
        )

    def _last_solver(self, level: Level, stencil: Array) -> Callable[[Array], Array]:
        if level.cells <= DIRECT_CELLS:
            return Coarsest(self.kernels, level, stencil)
        # The level is large only along axes without links, so its matrix is a diagonal.
        inverse_diagonal = self.kernels.inverse_diagonal(stencil)
        return lambda right: inverse_diagonal * right
