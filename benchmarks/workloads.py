"""What is timed. Devito's environment imports this too, so it needs only the standard library."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Workload:
    title: str
    equations: str
    shape: tuple[int, ...]
    steps: int
    """In one turn."""

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes_per_cell(self) -> int:
        """The least that a step reads and writes, if it takes each array from memory once."""
        return {"jet": 48, "heat": 8, "acoustic": 16}[self.equations]

    @property
    def reach(self) -> int:
        return 4 if self.equations == "acoustic" else 1

    def load(self) -> Any:
        import halo

        if self.equations != "jet":
            return halo.load(HERE / "models" / f"{self.equations}.yaml")
        rows, columns = self.shape
        settings = {"grid.y.cells": rows, "grid.x.cells": columns, "time.dt": 20 * 180 / rows}
        return halo.load(HERE.parent / "examples/shallow_water.yaml", settings | {"time.steps": 1})


WORKLOADS = {
    "small": Workload("jet, 180x360", "jet", (180, 360), 4000),
    "large": Workload("jet, 1800x3600", "jet", (1800, 3600), 128),
    "heat": Workload("heat, 1800x3600", "heat", (1800, 3600), 400),
    "acoustic": Workload("acoustic, 256³", "acoustic", (256, 256, 256), 48),
    "uneven": Workload("jet, 1801x3600", "jet", (1801, 3600), 128),
    "tenfold": Workload("jet, 5692x11384", "jet", (5692, 11384), 128),
}
