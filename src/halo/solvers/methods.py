"""The solver of each method."""

from __future__ import annotations

from .krylov import Krylov
from .solver import Solver
from .system import Method
from .transform import Transform
from .tridiagonal import Tridiagonal

SOLVERS: dict[Method, type[Solver]] = {
    "tridiagonal": Tridiagonal,
    "transform": Transform,
    "multigrid": Krylov,
    "krylov": Krylov,
}
