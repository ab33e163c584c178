"""A matrix as graphs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..grid.grid import Grid
from ..kernel.graph import Node, constant, offset_along
from ..solvers.system import Coupling, Unknown
from .trials import Indices, RandomTrial, Trial, Values, telling_indices


@dataclass(frozen=True, eq=False)
class Stencil:
    """The graphs from which a `solvers.matrix.Matrix` is computed, which says what they mean."""

    grid: Grid
    unknowns: tuple[Unknown, ...]
    coefficients: Mapping[Coupling, Node]
    masks: tuple[Node, ...]
    volumes: tuple[Node, ...]
    typical: Mapping[str, float]
    """A typical value of each constant field whose initial value is an expression."""

    @property
    def graphs(self) -> list[Node]:
        return [*self.coefficients.values(), *self.masks, *self.volumes]

    @cached_property
    def coupled_axes(self) -> set[int]:
        return {a for each in self.coefficients for a, step in enumerate(each.offset) if step}

    @property
    def is_nearest_neighbour(self) -> bool:
        """Whether each point reads only the next along each axis, and none diagonally."""
        return all(sum(map(abs, each.offset)) <= 1 for each in self.coefficients)

    def expected(self, coupling: Coupling, indices: Indices) -> Values:
        """See `solvers.system.Expected`."""
        node = self.coefficients.get(coupling, constant(0))
        (values,) = Trial(self.grid, named=self.typical).values([node], indices)
        return np.nan_to_num(values, posinf=0, neginf=0)

    def along(self, axis: int, step: int) -> Node:
        """The first unknown's coefficient of its neighbour, or for a step of 0 its row sum."""
        offset = offset_along(axis, step, len(self.grid))
        return self.coefficients.get(Coupling(0, 0, offset), constant(0))

    @cached_property
    def sample(self) -> list[NDArray[np.int64]]:
        """Along each axis, the indices at which trials look."""
        spans = np.array([each.span for each in self.unknowns])
        common = zip(spans[..., 0].max(0).tolist(), spans[..., 1].min(0).tolist(), strict=True)
        return telling_indices(self.grid, self.graphs, [(a, max(a, b)) for a, b in common])

    @property
    def random_trials(self) -> list[Trial]:
        """Trials in which each quantity has about its declared size."""
        return [RandomTrial(self.grid, seed) for seed in (0, 1)]

    @property
    def extreme_trials(self) -> list[Trial]:
        """Trials in which each quantity is far larger or smaller than that."""
        return [RandomTrial(self.grid, seed, spread) for seed in (2, 3, 4) for spread in (1, -1)]
