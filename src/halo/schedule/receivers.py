"""Lets a round record series at fixed points, without stopping between its steps.

Before each step it gathers the taps: those values of the changing arrays that the samples read.
The series of all its steps are then computed from the taps together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..kernel.graph import Node, Quantity, reads
from ..kernel.reach import read_reaches
from ..kernel.sweep import Gather, Region
from ..language.movable import MovablePoints
from ..language.points import Indices
from ..parallel.storage import Storage
from ..program.operations import Operation, Sample, Temporary
from ..program.program import Program
from ..program.stage import Stage
from .halos import touched_by
from .loop_invariants import Dependence, Varies
from .routine import PassAtPoints


@dataclass(frozen=True, eq=False)
class LocateTaps(Operation):
    """Finds where a block stores the taps of one array, or would if it held them."""

    array: Quantity
    indices: Indices = field(repr=False)
    """The global ones, by tap and by axis, with both in the order in which a round has them."""
    region: Region
    """Where any block stores the taps of the corners that it owns."""

    @property
    def graphs(self) -> list[Node]:
        return []

    @property
    def writes(self) -> list[Quantity]:
        return [Temporary(f"the indices of {self.gathered}")]

    @property
    def gathered(self) -> str:
        """The name of the list of the taps' values."""
        return f"the taps of {self.array.name}"

    def numbers_of(self, indices: Sequence[Indices]) -> Indices:
        """The places in that list of some taps, from their global indices along each axis."""
        low = self.indices.min(axis=0)
        shape = tuple(self.indices.max(axis=0) - low + 1)

        def flat(along: Iterable[Indices]) -> Indices:
            return np.ravel_multi_index(tuple(map(np.subtract, along, low)), shape)

        return np.searchsorted(flat(self.indices.T), flat(indices))


@dataclass(frozen=True, eq=False)
class SampleTaps(Operation):
    """A sample that reads the taps of some arrays, by their names, in place of those arrays."""

    sample: Sample
    taps: Mapping[str, LocateTaps]

    @property
    def graphs(self) -> list[Node]:
        return self.sample.graphs

    @property
    def writes(self) -> list[Quantity]:
        return self.sample.writes


def changing_while_recording(program: Program) -> set[str]:
    return touched_by(program, [program.sampling.stage, *program.step])


def can_record_in_rounds(program: Program) -> bool:
    """Whether the model has series, and they read the state only by samples at fixed points."""
    stage, changing = program.sampling.stage, changing_while_recording(program)
    if not program.series or stage.margins or any(program.placements[n].absent for n in changing):
        return False
    if any(answer.quantity.name in changing for answer in program.sampling.answers.values()):
        return False
    dependence = Dependence(changing)
    for operation in stage.operations:
        varies = dependence.follow(operation)
        if isinstance(operation, Sample) and not isinstance(operation.points, MovablePoints):
            continue
        if not changing.isdisjoint(reads(operation.graphs)):
            return False
        if varies is not Varies.NEVER and len(operation.writes[0].axes) > 1:
            return False  # a round would hold such an array for each of its steps
    return True


def taps_of(stage: Stage, changing: Collection[str], storage: Storage) -> dict[str, LocateTaps]:
    """The taps of each changing array that the stage samples."""
    taps: dict[Quantity, list[Indices]] = defaultdict(list)
    stored: dict[Quantity, list[Indices]] = defaultdict(list)
    for sample in (each for each in stage.operations if _samples(each, changing)):
        assert isinstance(sample, Sample)
        for operand, group in sample.groups.items():
            quantities, centres = reads([operand]), (group.indices + group.shifts).T
            firsts = _first_indices(storage, group.indices)
            for name, reach in read_reaches([operand], len(storage.grid)).items():
                if name not in changing:
                    continue
                for offset in reach.offsets:
                    taps[quantities[name]].append(centres + offset)
                    stored[quantities[name]].append(centres + offset - firsts)
    axes, found = list(storage.in_round_order(range(len(storage.grid)))), {}
    for array in taps:
        indices, local = np.concatenate(taps[array])[:, axes], np.concatenate(stored[array])
        region = tuple(local.min(axis=0).tolist()), tuple((local.max(axis=0) + 1).tolist())
        found[array.name] = LocateTaps(array, np.unique(indices, axis=0), region)
    return found


def _first_indices(storage: Storage, corners: Indices) -> Indices:
    """By corner and by axis, the global index of the first layer that its owner stores."""
    split = storage.decomposition
    offsets = [split.offsets[axis][split.owners(axis, each)] for axis, each in enumerate(corners)]
    return np.transpose(offsets) - storage.start


def gathering(stage: Stage, taps: Mapping[str, LocateTaps], storage: Storage) -> Stage:
    """A stage that needs the same ghosts, and only gathers the taps."""
    operations: list[Operation] = []
    for each in taps.values():
        indices, count = each.writes[0].name, len(each.indices)
        first, end = each.region
        size = tuple(np.subtract(end, first).tolist())
        gather = Gather(each.array, each.gathered, indices, count, storage.shape, first, size)
        operations += [each, PassAtPoints(gather)]
    return replace(stage, operations=tuple(operations))


def from_taps(stage: Stage, taps: Mapping[str, LocateTaps]) -> list[Operation]:
    """The stage's operations, for values in which the taps stand for the changing arrays."""
    return [
        SampleTaps(each, taps) if isinstance(each, Sample) and _samples(each, taps) else each
        for each in stage.operations
    ]


def _samples(operation: Operation, arrays: Collection[str]) -> bool:
    return isinstance(operation, Sample) and any(n in arrays for n in reads(operation.graphs))
