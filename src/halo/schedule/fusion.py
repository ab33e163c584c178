"""Gives each pass its boxes, and fuses the passes between two other instructions into a sweep."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..grid.topology import HIGH, LOW, is_end
from ..kernel.graph import Node, reads
from ..kernel.sweep import AtPoints, Fill, Gather, Kernel, Pass, Scatter, Sweep
from ..parallel.storage import Storage
from ..program.stage import Nested, Repeated
from .depth import Layers
from .loop_invariants import Dependence, Varies
from .routine import Instruction, RunSweep


class BoxedPass(NamedTuple):
    work: Pass
    boxes: list[NDArray[np.int64]]
    """For each axis, the first index and the end: by block along that axis, and by repeat."""
    axes: frozenset[int]
    """Those of the arrays that it writes."""
    temporaries: frozenset[str] = frozenset()
    """The arrays that it writes, and whose values outside its boxes are of no use."""


def boxed_kernel(
    storage: Storage,
    outputs: Mapping[str, Node],
    axes: frozenset[int],
    high_faces: Sequence[bool],
    margins: Sequence[Layers],
    beyond_walls: bool = False,
) -> BoxedPass:
    """A kernel over each block's own points, and in each repeat over a margin of ghosts."""
    boxes = []
    for axis, sizes in enumerate(storage.decomposition.sizes):
        if axis not in axes:
            boxes.append(np.tile([0, 1], (len(sizes), len(margins), 1)))
            continue
        line = storage.grid.axes[axis]
        beyond = np.tile([margin[axis] for margin in margins], (len(sizes), 1, 1))
        if is_end(line, LOW):
            beyond[0, :, LOW] *= beyond_walls
        if is_end(line, HIGH):
            beyond[-1, :, HIGH] = beyond[-1, :, HIGH] * beyond_walls + high_faces[axis]
        ends = [-beyond[..., LOW], sizes[:, None] + beyond[..., HIGH]]
        boxes.append(storage.start[axis] + np.stack(ends, axis=-1))
    start = tuple(int(each.min()) for each in boxes)
    size = tuple(int(each.max() - each.min()) for each in boxes)
    kernel = Kernel(tuple(outputs.items()), storage.shape_along(axes), start, size)
    return BoxedPass(kernel, boxes, axes)


def boxed_fill(
    storage: Storage, fill: Fill, axes: frozenset[int], repeats: int, wall: int | None = None
) -> BoxedPass:
    """A fill on every block, or only on those that touch the `wall` on one side of its axis."""
    boxes = _whole_region(storage, fill, repeats)
    if wall is not None:
        other_blocks = slice(1, None) if wall == LOW else slice(-1)
        boxes[fill.axis][other_blocks] = fill.start[fill.axis]  # an empty range
    return BoxedPass(fill, boxes, axes)


def boxed_at_points(storage: Storage, work: Gather | Scatter, repeats: int) -> BoxedPass:
    """A gather or a scatter, over all of its region on every block."""
    boxes = _whole_region(storage, work, repeats)
    return BoxedPass(work, boxes, work.array.axes, frozenset(work.written))


def _whole_region(storage: Storage, work: Pass, repeats: int) -> list[NDArray[np.int64]]:
    along = zip(work.start, work.size, storage.decomposition.counts, strict=True)
    return [np.tile([start, start + size], (count, repeats, 1)) for start, size, count in along]


class Fuser:
    """Collects instructions, in which consecutive passes along the same axes become one sweep."""

    def __init__(self, dependence: Dependence, repeats: int = 1) -> None:
        self._dependence, self._repeats = dependence, repeats
        self._instructions: list[Instruction | Repeated[Instruction]] = []
        self._passes: list[BoxedPass] = []

    def add(self, item: Instruction | Repeated[Instruction] | BoxedPass) -> None:
        if isinstance(item, BoxedPass):
            if self._passes and self._passes[-1].axes != item.axes:
                self._end_sweep()
            self._passes.append(item)
        else:
            self._end_sweep()
            self._instructions.append(item)

    def finish(self) -> Nested[Instruction]:
        self._end_sweep()
        return tuple(self._instructions)

    def _end_sweep(self) -> None:
        if not self._passes:
            return
        passes, boxes, axes, _ = zip(*self._passes, strict=True)
        clipped = tuple(
            frozenset(axis for axis, along in enumerate(own) if (along != along[0, 0]).any())
            for own in boxes
        )
        stacked: frozenset[str] = frozenset()
        if self._repeats > 1:
            names = reads(root for each in passes for root in each.roots)
            stacked = frozenset(n for n in names if self._dependence.of(n) is Varies.WITH_TIME)
            stacked |= {each.values for each in passes if isinstance(each, AtPoints)}
        by_axis = (np.stack(along, axis=2).astype(np.int32) for along in zip(*boxes, strict=True))
        sweep = Sweep(passes, clipped, self._repeats, stacked)
        self._instructions.append(RunSweep(sweep, axes[0], tuple(by_axis), _new(self._passes)))
        self._passes = []


def _new(passes: Sequence[BoxedPass]) -> frozenset[str]:
    """The temporaries that some passes write before they read them."""
    new, seen = set[str](), set[str]()
    for each in passes:
        seen.update(reads(each.work.roots))
        new |= each.temporaries - seen
    return frozenset(new)
