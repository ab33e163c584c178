"""Checksums of the data that a run has loaded, by which a resumed run knows if it has changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..grid.grid import location_of
from ..model import Model, program_of
from ..output.checksums import checksum
from ..output.shares import Region, overlap, region_from, within
from ..parallel.blocks import Blocks
from ..stepping.state import State
from .inputs import ByRank, InputReader

Parts = Iterator[tuple[Region, NDArray[Any]]]


def input_checksum(reader: InputReader, blocks: ByRank, first: int = 0) -> int:
    """Of what these blocks own of some records from the `first` on, and of those records' times."""
    return sum(checksum(*part) for part in _input_parts(reader, blocks, first))


def _input_parts(reader: InputReader, blocks: ByRank, first: int) -> Parts:
    storage, dimensions = reader.blocks.storage, reader.matched.dimensions
    lacking = [axis for axis, on_faces in enumerate(dimensions.place) if on_faces is None]
    for rank, values in blocks.items():
        leading = list(region_from(values.shape[: -len(storage.grid)]))
        if dimensions.times:
            leading[0] = slice(first, first + len(values))
        if rank == 0 and dimensions.times:
            yield (leading[0],), np.array(dimensions.times[leading[0]], np.float64)
        # Along an axis that the input lacks, every block has the same values. The first counts.
        if not any(storage.decomposition.position(rank)[axis] for axis in lacking):
            owned = storage.owned(rank, location_of(dimensions.place))
            stored, whole = list(owned[0]), list(owned[1])
            for axis in lacking:
                stored[axis] = whole[axis] = slice(0, 1)
            yield (*leading, *whole), values[(..., *stored)]


def initial_checksum(model: Model, blocks: Blocks, start: State, name: str) -> int:
    """Of this process's part of a field, but for the walls, which its conditions may have set."""
    place, total = program_of(model).fields[name].place, 0
    inside = tuple(
        slice(1 if on_faces and not axis.periodic else 0, axis.cells)
        for axis, on_faces in zip(model.grid.axes, place, strict=True)
        if on_faces is not None
    )
    for _, region, values in blocks.shares(start.fields[name], place):
        if (part := overlap(region, inside)) is not None:
            total += checksum(part, values[within(part, region)])
    return total
