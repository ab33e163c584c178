"""What every method provides."""

from __future__ import annotations

import abc
from typing import NamedTuple

from jax import Array

from ..backends.backend import Backend
from .matrix import Matrix, Vector


class Progress(NamedTuple):
    """How far an iteration got. Each is the same on every block."""

    iterations: Array
    residual: Array
    """Its norm over that of the right side, both weighed by volume."""
    converged: Array


class Solver(abc.ABC):
    """A method, made ready for one matrix. Making it is traced, and a loop does it only once.

    Nothing here is differentiated, but all of it may run under vmap.
    """

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        self.matrix, self.backend = matrix, backend

    @abc.abstractmethod
    def without_means(self, vector: Vector) -> Vector:
        """The vector less its volume mean, in each region that has a free constant."""

    @abc.abstractmethod
    def solve(self, right: Vector, guess: Vector, adjoint: bool) -> tuple[Vector, Progress | None]:
        """The x for which P A x = P right and P x = x, where P is `without_means`.

        For the `adjoint`, A is the transposed matrix under the product weighed by volume. That is
        never asked of a self-adjoint system. A direct method has no progress to give.
        """
