"""Finds a value that is not finite."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..grid.grid import describe_point
from ..model import Model, program_of
from ..output.shares import slabs, within
from ..parallel.blocks import Blocks


class Fault(NamedTuple):
    """A value that is not finite. Faults sort by field and place, so any split finds the same."""

    field: int
    indices: tuple[int, ...]
    value: str

    def describe(self, model: Model, when: str) -> str:
        name, placement = list(program_of(model).fields.items())[self.field]
        fault = f"{name} is not finite ({self.value}) {when}"
        if not placement.axes:
            return fault
        point = describe_point(model.grid, placement.place, self.indices)
        return f"{fault}, at {point} (index {list(self.indices)})"


def own_faults(model: Model, blocks: Blocks, fields: Mapping[str, Array]) -> list[Fault]:
    """The first fault in each field, in each block of this process."""
    faults = []
    for number, (name, placement) in enumerate(program_of(model).fields.items()):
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
