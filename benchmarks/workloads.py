"""What is timed. Devito's environment imports this too, so it needs only NumPy."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples"


@dataclass(frozen=True)
class Workload:
    title: str
    equations: str
    shape: tuple[int, ...]
    steps: int
    """In one turn."""
    bytes_per_cell: int
    """The least that a step reads and writes, if it takes each array from memory once."""
    margin: int = 0
    """How many cells from a wall are affected by it within the checked steps."""
    checked_steps: int = 6
    tolerance: float = 1e-3
    """The share of a field's change by which contenders may differ. A lower order would fail."""

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    def load(self) -> Any:
        import halo

        axes = "zyx"[-len(self.shape) :]
        cells = {f"grid.{axis}.cells": n for axis, n in zip(axes, self.shape, strict=True)}
        if self.equations != "jet":
            return halo.load(HERE / "models" / f"{self.equations}.yaml", cells)
        time = {"time.dt": 20 * 180 / self.shape[0], "time.steps": 1}
        return halo.load(EXAMPLES / "shallow_water.yaml", cells | time)


def coordinates(model: Any) -> dict[str, np.ndarray]:
    """Of each set of a model's points, by point and axis."""
    return {
        name: np.column_stack(np.broadcast_arrays(*(points[axis] for axis in model.grid)))
        for name, points in model.points.items()
    }


def jet(rows: int, columns: int, steps: int) -> Workload:
    # The jet is balanced, so v changes by little more than the rounding of h makes it.
    title = f"jet, {rows}x{columns}"
    return Workload(title, "jet", (rows, columns), steps, 48, margin=12, tolerance=0.02)


COMPARED = {
    "small": jet(180, 360, 2560),
    "large": jet(1800, 3600, 64),
    "heat": Workload("heat, 1800x3600", "heat", (1800, 3600), 192, 8, margin=12),
    "acoustic": Workload("acoustic, 256³", "acoustic", (256,) * 3, 24, 16, margin=48),
    # By then the wave has passed many receivers and entered the sponge, but has not met a wall.
    "shot": Workload("shot, 160³", "shot", (160,) * 3, 96, 16, checked_steps=192),
    "elastic": Workload("elastic, 144³", "elastic", (144,) * 3, 24, 84, margin=36),
    "reaction": Workload("reaction, 512x512", "reaction", (512, 512), 512, 16, margin=12),
}
"""Those that Devito runs too."""

ORDERS = {
    title: Workload(title, "diffusion", tuple(map(int, title.split("x"))), 192, 8)
    for title in ("10x400x400", "400x10x400", "400x400x10")
}
"""One grid, with its axes in each order."""

WORKLOADS = {
    **COMPARED,
    **ORDERS,
    "uneven": jet(1801, 3600, 64),
    "tenfold": jet(5692, 11384, 32),
    "sponge": Workload("shot with a sponge, 340x640", "shot_sponge", (340, 640), 1000, 16),
    "pml": Workload("shot with a PML, 340x640", "shot_pml", (340, 640), 1000, 48),
}
