"""Finds a value that is not finite."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..grid.grid import describe_point
from ..language.movable import MovablePoints
from ..model import Model, program_of
from ..output.shares import slabs, within
from ..parallel.blocks import Blocks
from ..program.program import Program
from ..stepping.state import State


class Fault(NamedTuple):
    """A value that is not finite. Faults sort by field and place, so any split finds the same."""

    field: int
    """Its place among the fields, after which come the coordinates of the points that move."""
    indices: tuple[int, ...]
    value: str

    def describe(self, model: Model, when: str) -> str:
        program = program_of(model)
        if self.field >= len(program.fields):
            points, axis = _moving_coordinates(program)[self.field - len(program.fields)]
            name = f"the {model.grid.names[axis]} of {points.name}"
            return f"{name} is not finite ({self.value}) {when}, at point {self.indices[0]}"
        name, placement = list(program.fields.items())[self.field]
        fault = f"{name} is not finite ({self.value}) {when}"
        if not placement.axes:
            return fault
        point = describe_point(model.grid, placement.place, self.indices)
        return f"{fault}, at {point} (index {list(self.indices)})"


def own_faults(model: Model, blocks: Blocks, state: State) -> list[Fault]:
    """The first fault in each field in each of this process's blocks, and in moving points."""
    program, fields, faults = program_of(model), state.fields, []
    for number, (points, axis) in enumerate(_moving_coordinates(program), len(program.fields)):
        values = np.asarray(state.points[points.position(axis).name])[0]
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            faults.append(Fault(number, (int(bad[0]),), str(values[bad[0]])))
    for number, (name, placement) in enumerate(program.fields.items()):
        # The host reads a CPU's arrays where they lie, but would have to copy an accelerator's.
        if jax.default_backend() != "cpu" and jnp.isfinite(fields[name]).all():
            continue
        for _, region, block in blocks.shares(fields[name], placement.place):
            for part in slabs(region):
                values = block[within(part, region)]
                if not (finite := np.isfinite(values)).all():
                    local = np.unravel_index(np.argmin(finite), finite.shape)
                    index = tuple(int(span.start + i) for span, i in zip(part, local, strict=True))
                    faults.append(Fault(number, index, str(values[local])))
                    break
    return faults


def _moving_coordinates(program: Program) -> list[tuple[MovablePoints, int]]:
    moving = (each for each in program.movable.values() if each.move)
    return [(points, axis) for points in moving for axis in sorted(points.axes)]
