"""How many layers a block stores around its own points."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backends.backend import Backend
from ..grid.topology import HIGH, is_end, wall_sides
from ..kernel.reach import Widths
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Storage
from .depth import Depth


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
    return replace(storage, padding=backend.padding(storage.capacity, storage.padding, reach))


def deepened(storage: Storage, depth: Depth) -> Storage:
    """The same storage, with further room for the margins of a deep halo."""
    margin = np.max([margin for of_repeat in depth.margins for margin in of_repeat], axis=0)
    return replace(storage, padding=tuple(map(tuple, (storage.padding + margin).tolist())))
