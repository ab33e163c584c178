"""Checksums of the data that a run has loaded, by which a resumed run knows if it has changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..files.data import Data
from ..grid.grid import location_of
from ..model import program_of
from ..output.checksums import Checked, add_up, checksum
from ..output.shares import Region, overlap, region_from, within
from ..stepping.state import State
from .setup import Setup

Parts = Iterator[tuple[Region, NDArray[Any]]]


def data_checksums(
    setup: Setup, start: State, earlier: Mapping[str, Checked] | None = None
) -> dict[str, Checked]:
    """For each input and each field's initial data, by its key. `start` is the initial state.

    Records that an input has gained since the `earlier` checksums are left out.
    """
    model, lengths, own = setup.model, {}, {}
    for name in model.inputs:
        key, times = f"inputs.{name}", program_of(model).inputs[name].dimensions.times
        lengths[key] = len(start.inputs[name]) if times else 0
        if earlier and key in earlier:
            lengths[key] = min(lengths[key], earlier[key]["length"])
        own[key] = sum(checksum(*part) for part in _input_parts(setup, start, name, lengths[key]))
    for name, field in model.fields.items():
        if isinstance(field.initial, Data):
            key = f"fields.{name}.initial"
            lengths[key] = 0
            own[key] = sum(checksum(*part) for part in _initial_parts(setup, start, name))
    totals = add_up(setup.blocks.transport.allgather(own))
    return {key: Checked(length=lengths[key], checksum=totals[key]) for key in own}


def _input_parts(setup: Setup, start: State, name: str, records: int) -> Parts:
    """The values of an input that this process's blocks own, and the times of its records."""
    storage, dimensions = setup.blocks.storage, program_of(setup.model).inputs[name].dimensions
    lacking = [axis for axis, on_faces in enumerate(dimensions.place) if on_faces is None]
    for rank, block in setup.blocks.transport.fetch(start.inputs[name]).items():
        if rank == 0:
            yield (slice(0, records),), np.array(dimensions.times[:records], np.float64)
        # Along an axis that the input lacks, every block has the same values. The first counts.
        if not any(storage.decomposition.position(rank)[axis] for axis in lacking):
            owned = storage.owned(rank, location_of(dimensions.place))
            stored, whole = list(owned[0]), list(owned[1])
            for axis in lacking:
                stored[axis] = whole[axis] = slice(0, 1)
            values = block[:records] if dimensions.times else block
            leading = region_from(values.shape[: -len(whole)])
            yield (*leading, *whole), values[(*leading, *stored)]


def _initial_parts(setup: Setup, start: State, name: str) -> Parts:
    """A field's values, but for those on the walls, which its conditions may have replaced."""
    place = program_of(setup.model).fields[name].place
    inside = tuple(
        slice(1 if on_faces and not axis.periodic else 0, axis.cells)
        for axis, on_faces in zip(setup.model.grid.axes, place, strict=True)
        if on_faces is not None
    )
    for _, region, values in setup.blocks.shares(start.fields[name], place):
        if (part := overlap(region, inside)) is not None:
            yield part, values[within(part, region)]
