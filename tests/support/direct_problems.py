"""Nearest-neighbour problems for the direct solvers, and their dense answers."""

from dataclasses import dataclass

import jax
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from halo.backends.registry import NATIVE, XLA
from halo.grid.grid import Grid
from halo.parallel.blocks import Blocks
from halo.parallel.decomposition import Decomposition
from halo.parallel.storage import Storage
from halo.parallel.transport import load_transport
from halo.solvers.matrix import Matrix
from halo.solvers.system import Coupling, System, Unknown
from halo.solvers.transform import Transform
from halo.solvers.tridiagonal import Tridiagonal

TOLERANCES = {"float32": 1e-5, "float64": 1e-12}


def cases(table, quick, turn=0):
    """Each problem and split of a table, with the dtypes in turn. All but one are long."""
    return [
        pytest.param(
            *case,
            list(TOLERANCES)[(n + turn) % 2],
            id=name,
            marks=[] if name == quick else pytest.mark.long,
        )
        for n, (name, case) in enumerate(table.items())
    ]


def offset(ndim, axis, step):
    return tuple(step * (each == axis) for each in range(ndim))


@dataclass
class Problem:
    """Each array covers the points that have an equation, or has length 1 along an axis."""

    shape: tuple
    periodic: tuple
    coefficients: dict
    """By offset, as in `Matrix`."""
    volumes: np.ndarray
    walls: tuple = ()
    """For each axis, None on centres, and on faces whether each wall's face is pinned."""
    wet: np.ndarray | None = None
    separations: tuple = ()
    is_self_adjoint: bool = True
    may_float: bool = True

    def __post_init__(self):
        self.walls = self.walls or (None,) * len(self.shape)
        self.active = np.broadcast_to(True if self.wet is None else self.wet, self.shape)

    def right_side(self, seed=0):
        return np.random.default_rng(seed).normal(1, 1, self.shape) * self.active

    def dense(self):
        numbers = np.arange(self.active.size).reshape(self.shape)
        matrix = np.zeros((numbers.size,) * 2)
        for steps, values in self.coefficients.items():
            np.add.at(
                matrix, (numbers, np.roll(numbers, np.negative(steps), range(len(steps)))), values
            )
            if any(steps):
                np.add.at(matrix, (numbers, numbers), -values)
        return matrix[np.ix_(self.active.ravel(), self.active.ravel())]

    def answers(self, right):
        """The solution, that of the adjoint, and the right side without its means."""
        matrix, zero = self.dense(), (0,) * len(self.shape)
        volumes, sums = (
            np.broadcast_to(each, self.shape)[self.active]
            for each in (self.volumes, self.coefficients[zero])
        )
        count, labels = connected_components(matrix != 0, directed=False)
        means = np.zeros_like(matrix)
        for region in (labels == label for label in range(count)):
            if not sums[region].any():
                means[np.ix_(region, region)] = volumes[region] / volumes[region].sum()
        projection = np.eye(len(matrix)) - means
        results = np.zeros((3, *self.shape))
        projected = results[2][self.active] = projection @ right[self.active]
        for result, each in zip(
            results, [matrix, matrix.T * volumes / volumes[:, None]], strict=False
        ):
            result[self.active] = np.linalg.solve(projection @ each @ projection + means, projected)
        return results

    def solved(self, right, counts=None, backend="native", dtype="float64", transport="serial"):
        """What halo gives for `answers`. A stack of right sides is solved under vmap."""
        ndim, pins = len(self.shape), [each or (0, 0) for each in self.walls]
        location = tuple(each is not None for each in self.walls)
        axes = {
            name: {"cells": n + sum(pinned) - on_faces, "extent": [0, 1], "periodic": periodic}
            for name, n, pinned, on_faces, periodic in zip(
                "zyx"[-ndim:], self.shape, pins, location, self.periodic, strict=True
            )
        }
        split = Decomposition(Grid(**axes), counts or (1,) * ndim)
        blocks = Blocks(
            Storage(split, ((0, 0),) * ndim, location), load_transport(transport)(split.blocks)
        )
        span = tuple((low, low + n - 1) for (low, _), n in zip(pins, self.shape, strict=True))
        system = System(
            split.grid,
            (Unknown("p", location, span, is_masked=self.wet is not None),),
            tuple(Coupling(0, 0, each) for each in self.coefficients),
            "transform" if self.separations else "tridiagonal",
            1e-8,
            1,
            self.is_self_adjoint,
            ((0,),) if self.may_float else (),
            None,
            self.separations,
        )

        def on_block(table, outside=0):
            table = jax.numpy.asarray(table, dtype)
            varies = [n > 1 or whole == 1 for n, whole in zip(table.shape, self.shape, strict=True)]
            for axis in np.flatnonzero(varies):
                local = np.arange(blocks.storage.capacity[axis])
                index = split.offsets[axis][:, None] + local - span[axis][0]
                is_owned = local < blocks.storage.points(axis, location[axis])[:, None]
                is_inside = is_owned & (index >= 0) & (index < self.shape[axis])
                table = jax.numpy.take(table, blocks.look_up(axis, index * is_inside), axis)
                table = jax.numpy.where(blocks.profile(axis, is_inside), table, outside)
            return table

        def run(_, rights):
            matrix = Matrix(
                system,
                blocks,
                {Coupling(0, 0, key): on_block(each) for key, each in self.coefficients.items()},
                (on_block(self.active) != 0,),
                (on_block(self.volumes, outside=1),),
            )
            method = Transform if self.separations else Tridiagonal
            solver = method(matrix, NATIVE if backend == "native" else XLA)

            def results(right):
                vector = (on_block(right),)
                (forward,), _ = (adjoint,), _ = solver.solve(vector, vector, adjoint=False)
                if not self.is_self_adjoint:
                    (adjoint,), _ = solver.solve(vector, vector, adjoint=True)
                return jax.numpy.stack([forward, adjoint, *solver.without_means(vector)])

            return (jax.vmap(results) if rights.ndim > ndim else results)(rights), None

        results, _ = jax.jit(blocks.transport.map(run))(None, right.astype(dtype))
        assert results.dtype == dtype
        return blocks.gather(results, location)[(..., *(slice(a, b + 1) for a, b in span))]


def assert_close(actual, expected, tolerance):
    """Relative to the largest value of each result."""
    for each, known in zip(actual, expected, strict=True):
        np.testing.assert_allclose(each, known, rtol=0, atol=tolerance * abs(known).max())
