"""Spare layers around a block, so that kernels work in whole, aligned vectors and never pad."""

from __future__ import annotations

import math
from dataclasses import replace

from ..parallel.storage import Storage, Widths

_LANES = 16  # the most that any CPU has
_SHORTEST_ALIGNED_ROW = 100


def with_room(storage: Storage, reach: Widths) -> Storage:
    # An adjoint kernel computes the ghosts' cotangents, and so reads twice as far.
    padding = [
        [max(width, 2 * max(widths)) for width in pair]
        for pair, widths in zip(storage.padding, reach, strict=True)
    ]
    if len(padding) > 1 and storage.shape[-1] >= _SHORTEST_ALIGNED_ROW:
        padding[-1][1] += -(storage.capacity[-1] + sum(padding[-1])) % _LANES
    # A kernel starts early by its stencil's span, and its vectors run over the ends of rows.
    layer = math.prod(n + sum(p) for n, p in zip(storage.capacity[1:], padding[1:], strict=True))
    overrun = -(-(_LANES + 4 * max(reach[-1])) // layer) + (len(padding) == 3)
    padding[0][0] += 2 * max(reach[0]) + overrun
    padding[0][1] += overrun + 1
    return replace(storage, padding=tuple((low, high) for low, high in padding))
