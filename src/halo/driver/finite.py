"""Finds a value that is not finite."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..grid.axes import coordinates_at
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
        along = zip(model.grid.items(), placement.location, self.indices, strict=True)
        place = ", ".join(
            f"{axis} = {coordinates_at(line, on_faces, i):g}" for (axis, line), on_faces, i in along
        )
        return (
            f"{name} is not finite ({self.value}) {when}, at {place} (index {list(self.indices)})"
        )


def own_faults(model: Model, blocks: Blocks, fields: Mapping[str, Array]) -> list[Fault]:
    """The first fault in each field, in each block of this process."""
    faults = []
    for number, (name, placement) in enumerate(program_of(model).fields.items()):
        # The host reads a CPU's arrays where they lie, but would have to copy an accelerator's.
        if jax.default_backend() != "cpu" and jnp.isfinite(fields[name]).all():
            continue
        for _, region, block in blocks.shares(fields[name], placement.location):
            for part in slabs(region):
                values = block[within(part, region)]
                if not (finite := np.isfinite(values)).all():
                    local = np.unravel_index(np.argmin(finite), finite.shape)
                    index = tuple(int(span.start + i) for span, i in zip(part, local, strict=True))
                    faults.append(Fault(number, index, str(values[local])))
                    break
    return faults
