"""How many layers a block stores around its own points, and in which order of the axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..backends.backend import Backend
from ..grid.topology import HIGH, is_end, wall_sides
from ..kernel.reach import Widths
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Storage
from .depth import Depth

_LONG_ROW = 64  # cells
_WORTH_REORDERING = 2  # times as long


def storage_for(
    split: Decomposition, reach: Widths, backend: Backend, depth: Depth | None = None
) -> Storage:
    """Room for the stencils, for the margins of temporal blocking, and for the back end."""
    padding = np.array(reach)
    for axis, line in enumerate(split.grid.axes):
        if wall_sides(line) and padding[axis].any():  # a wall may mirror the first far ghost
            padding[axis] = np.maximum(padding[axis], 1)
    margins = [margin for of_repeat in depth.margins for margin in of_repeat] if depth else []
    if margins:
        # A round's adjoint computes the cotangents of its deepest ghosts, and so reads further.
        deepest = np.max(margins, axis=0)
        padding += deepest + np.where(deepest, np.max(reach, axis=1, keepdims=True), 0)
    wall_face = tuple(is_end(line, HIGH) for line in split.grid.axes)
    storage = Storage(split, tuple(map(tuple, padding.tolist())), wall_face)
    storage = replace(storage, padding=backend.padding(storage.capacity, storage.padding, reach))
    if margins and (order := _round_order(storage.most_cells)):
        storage = replace(storage, round_order=order)
        ordered = storage.in_round_order
        widths = backend.padding(
            ordered(storage.capacity), ordered(storage.padding), ordered(reach)
        )
        storage = replace(storage, padding=tuple(widths[place] for place in np.argsort(order)))
    return storage


def _round_order(cells: Sequence[int]) -> tuple[int, ...] | None:
    """The axes with the longest last, if the grid's last is too short to fill vectors well."""
    longest = max(reversed(range(len(cells))), key=cells.__getitem__)
    if cells[-1] >= _LONG_ROW or cells[longest] < _WORTH_REORDERING * cells[-1]:
        return None
    return (*(axis for axis in range(len(cells)) if axis != longest), longest)


def deepened(storage: Storage, depth: Depth) -> Storage:
    """The same storage, with further room for the margins of a deep halo."""
    margin = np.max([margin for of_repeat in depth.margins for margin in of_repeat], axis=0)
    return replace(storage, padding=tuple(map(tuple, (storage.padding + margin).tolist())))
