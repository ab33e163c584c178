"""Spare layers around a block, so that a compiled kernel can work in whole, aligned vectors."""

from __future__ import annotations

import math
from dataclasses import replace

from ..exchange.storage import Storage

_LANES = 16  # the most that any CPU has
_SHORTEST_ALIGNED_ROW = 100


def with_room_for_vectors(storage: Storage) -> Storage:
    padding, shape = [list(pair) for pair in storage.padding], list(storage.shape)
    if len(shape) > 1 and shape[-1] >= _SHORTEST_ALIGNED_ROW:
        padding[-1][1] += -shape[-1] % _LANES
    # A kernel starts early by its stencil's span, and its vectors run over the ends of rows.
    overrun = -(-(_LANES + sum(storage.padding[-1])) // math.prod(shape[1:]))
    padding[0][0] += sum(storage.padding[0]) + overrun + (len(shape) == 3)
    padding[0][1] += overrun
    return replace(storage, padding=tuple((low, high) for low, high in padding))
