"""Finite-difference models on JAX. The names in `__all__` are public; the modules are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import ops
from .boundary.condition import Keep
from .boundary.dirichlet import Dirichlet
from .boundary.neumann import Neumann
from .boundary.robin import Robin
from .boundary.slip import FreeSlip, NoSlip
from .declare.field import Definition, Field
from .declare.items import Repeat
from .declare.output import Checkpoint, Output
from .declare.settings import Run
from .declare.time import Time
from .errors import HaloError, InputError, RunError
from .files.data import Data
from .grid.axes import Axis
from .grid.geometry import Geometry
from .grid.grid import Grid
from .grid.tripolar import tripolar
from .model import Model
from .modelfile.loading import load
from .modelfile.saving import save
from .output.reading import open_output, xgcm_grid
from .parallel.job_exit import guard_if_in_job as _guard_if_in_job

if TYPE_CHECKING:
    from . import testing
    from .domain.domain import Domain
    from .simulation.simulation import Simulation
    from .sparse.operator import SparseOperator

__all__ = [
    "Axis",
    "Checkpoint",
    "Data",
    "Definition",
    "Dirichlet",
    "Domain",
    "Field",
    "FreeSlip",
    "Geometry",
    "Grid",
    "HaloError",
    "InputError",
    "Keep",
    "Model",
    "Neumann",
    "NoSlip",
    "Output",
    "Repeat",
    "Robin",
    "Run",
    "RunError",
    "Simulation",
    "SparseOperator",
    "Time",
    "load",
    "open_output",
    "ops",
    "save",
    "testing",
    "tripolar",
    "xgcm_grid",
]

_guard_if_in_job()  # under mpiexec, a failure on this rank must not leave the others waiting

# These import JAX, which takes a second that `halo plan` and a mistyped model need not wait.
_ON_DEMAND = {
    "Domain": ".domain.domain",
    "Simulation": ".simulation.simulation",
    "SparseOperator": ".sparse.operator",
}


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module(".testing", __name__)
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'halo' has no attribute '{name}'")
    return getattr(import_module(_ON_DEMAND[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
