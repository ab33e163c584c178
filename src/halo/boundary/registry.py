"""The conditions that a model file can name. A new one is added to this list, and nowhere else."""

from __future__ import annotations

from .condition import Condition
from .dirichlet import Dirichlet
from .neumann import Neumann
from .robin import Robin
from .slip import FreeSlip, NoSlip

CONDITIONS: list[type[Condition]] = [Dirichlet, Neumann, Robin, FreeSlip, NoSlip]
