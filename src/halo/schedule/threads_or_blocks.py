"""Shares one process's cores between blocks and the threads within them.

Threads need no messages and no margins, so `blocks: auto` prefers them where they can do the work.
"""

from __future__ import annotations

import math

from ..backends.choice import planned_backend
from ..backends.registry import NATIVE
from ..parallel.decomposition import Decomposition, choose_decomposition
from ..parallel.resources import asked_threads, may_have_accelerators
from ..program.program import Program
from .depth import blocking_depth
from .padding import storage_for
from .rounds import recording_depth
from .temporal_blocking import steps_per_exchange

_MOST_THREADS_OF_A_BLOCK = 4  # more would seldom share one cache
_STENCILS_BETWEEN_THREADS = 6  # along the first axis, on which one thread follows the other


def blocks_beside_threads(program: Program, backend: str, offered: range) -> range:
    """The `offered` numbers of blocks, up to the fewest whose threads keep every core busy."""
    if offered[0] > 1 or may_have_accelerators():
        return offered

    def split_into(most: int) -> Decomposition:
        widths, whole = program.narrowest_blocks, program.line_axes
        return choose_decomposition(program.grid, "auto", widths, lambda: offered[:most], whole)

    cores = offered[-1]
    for most in range(math.ceil(cores / _MOST_THREADS_OF_A_BLOCK), split_into(cores).size):
        split = split_into(most)
        if split.size * _busy_threads(program, split) >= cores:
            return offered[:most] if planned_backend(backend) is NATIVE else offered
    return offered


def _busy_threads(program: Program, split: Decomposition) -> int:
    """How many threads a run has work for in each block. They share the steps of a round."""
    steps = steps_per_exchange(program, split, NATIVE.costs)
    if program.watches_each_step or len(program.grid) == 1:
        return 1
    if program.series and not recording_depth(program, split, steps):
        return 1
    reach = program.stencil_reach
    storage = storage_for(split, reach, NATIVE, blocking_depth(program, split, steps))
    first = storage.in_round_order(range(len(reach)))[0]
    in_a_row = storage.most_cells[first] // (_STENCILS_BETWEEN_THREADS * (1 + sum(reach[first])))
    intervals = [program.checkpoints, *(output.interval for output in program.outputs)]
    in_a_call = min([steps, *(each.steps for each in intervals if each.steps)])
    return max(1, min(in_a_call, in_a_row, asked_threads() or steps))
