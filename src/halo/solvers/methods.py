"""The solver of each method."""

from __future__ import annotations

from .krylov import Krylov
from .solver import Solver
from .system import Method

SOLVERS: dict[Method, type[Solver]] = {
    "tridiagonal": Krylov,
    "transform": Krylov,
    "multigrid": Krylov,
    "krylov": Krylov,
}
