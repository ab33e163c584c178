"""Estimates how many steps on one exchange are quickest."""

from __future__ import annotations

import math

import numpy as np

from ..backends.backend import Costs
from ..kernel.graph import Shift, in_order, reads
from ..parallel.decomposition import Decomposition
from ..program.program import Program
from .depth import blocking_depth

_WORTHWHILE = {2: 1.0, 4: 1.0, 8: 1.0, 16: 1.0, 32: 0.995}
"""For each number of steps, the share of the best time so far that it has to beat."""
_MESSAGES_ALONG_AN_AXIS = 1e5  # nanoseconds, with the waiting for a neighbour
_HALOS_IN_A_BLOCK = 5  # more than this, so that they stay a small part of the memory


def quickest_steps(program: Program, split: Decomposition, costs: Costs) -> int:
    """The number of steps per exchange that the back end's `costs` favour."""
    best, widest = 1, [max(1, sizes.min() // _HALOS_IN_A_BLOCK) for sizes in split.sizes]
    for steps, worthwhile in _WORTHWHILE.items():
        deepest = blocking_depth(program, split, steps).deepest(len(split.counts)).max(axis=1)
        if all(deepest < widest):
            time, best_time = (_time_of_step(program, split, each, costs) for each in (steps, best))
            if time < worthwhile * best_time:
                best = steps
    return best


def _time_of_step(program: Program, split: Decomposition, steps: int, costs: Costs) -> float:
    """An estimate in nanoseconds. A poor one costs speed, but never changes a result."""
    depth, ndim = blocking_depth(program, split, steps), len(split.counts)
    itemsize, cells = np.dtype(program.model.dtype).itemsize, [s.max() for s in split.sizes]
    graphs = [graph for stage in program.step for graph in stage.graphs]

    margins = [margin for of_repeat in depth.margins for margin in of_repeat]
    points = np.mean([math.prod(cells + m.sum(axis=1)) for m in margins] or [math.prod(cells)])
    operations = sum(len(n.axes) == ndim and not isinstance(n, Shift) for n in in_order(graphs))
    arithmetic = points * operations * itemsize / 4 * costs.operation

    size = math.prod(cells) * itemsize * sum(name in program.arrays for name in reads(graphs))
    traffic = size * costs.byte_from_memory if size > costs.cache_bytes else 0
    # The later steps find their rows in the cache, for as long as that holds all that are in use.
    in_use_by_a_step = size / cells[0] * len(program.step) * (1 + sum(program.reach[0]))
    if traffic:
        traffic /= min(steps, 16, max(2, 4 * costs.cache_bytes // in_use_by_a_step))

    exchanges = len(program.step) if steps == 1 else 1 / steps
    latency = costs.call + _MESSAGES_ALONG_AN_AXIS * sum(count > 1 for count in split.counts)
    return float(arithmetic + traffic + latency * exchanges)
