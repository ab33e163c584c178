"""The solver of each method."""

from __future__ import annotations

from .krylov.solver import Krylov
from .multigrid.cg import MultigridCG
from .solver import Solver
from .system import Method
from .transform import Transform
from .tridiagonal import Tridiagonal

SOLVERS: dict[Method, type[Solver]] = {
    "tridiagonal": Tridiagonal,
    "transform": Transform,
    "multigrid": MultigridCG,
    "krylov": Krylov,
}
