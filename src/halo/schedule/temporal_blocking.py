"""Settles `run.steps_per_exchange`, and the storage that it needs."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..errors import InputError, under
from ..kernel.graph import in_order, reads
from ..language import names
from ..model import Model, program_of
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Storage
from ..program.program import Program
from .depth import Depth, depth_of, too_narrow
from .loop_invariants import hoisted
from .padding import with_room

# Rough costs in nanoseconds. Only their ratios matter, and a poor choice is still a right result.
_OPERATION = 0.01
_BYTE_FROM_MEMORY = 0.05
_CALL = 1e3
_MESSAGES_ALONG_AN_AXIS = 1e5
_CACHE_BYTES = 4e6
_CANDIDATES = (2, 4, 8, 16)
_WORTHWHILE = 0.96
_HALOS_IN_A_BLOCK = 5  # more than this, so that they stay a small part of the memory


def steps_per_exchange(model: Model, split: Decomposition, backend: str) -> int:
    program, asked = program_of(model), model.run.steps_per_exchange
    if asked != "auto":
        with model._source.blame(), under("run", "steps_per_exchange"):
            _require_possible(program, split, asked)
        return asked
    if backend != "native" or _reduces(program) or _streams_whole_inputs(program):
        return 1
    best, itemsize = 1, np.dtype(model.dtype).itemsize
    for steps in _CANDIDATES:
        deepest = _depth(program, split, steps).deepest(len(split.counts)).max(axis=1)
        if all(deepest < [max(1, sizes.min() // _HALOS_IN_A_BLOCK) for sizes in split.sizes]):
            cost, to_beat = (_cost(program, split, each, itemsize) for each in (steps, best))
            best = steps if cost < _WORTHWHILE * to_beat else best
    return best


def storage_for(model: Model, split: Decomposition, backend: str) -> Storage:
    program = program_of(model)
    storage = program.storage(split)
    depth = _depth(program, split, steps_per_exchange(model, split, backend))
    margins = [margin for own in depth.margins for margin in own]
    padding = np.add(storage.padding, np.max(margins, axis=0) if margins else 0)
    deep = replace(storage, padding=tuple(map(tuple, padding.tolist())))
    return with_room(deep, program.padding)


def _depth(program: Program, split: Decomposition, steps: int) -> Depth:
    return depth_of(program.step if steps > 1 else [], steps, split, program.placements)


def _require_possible(program: Program, split: Decomposition, steps: int) -> None:
    if steps > 1 and _reduces(program):
        raise InputError(
            "these equations reduce over the whole grid, which takes an exchange in every step",
            "Set steps_per_exchange to 1 or auto.",
        )
    depth = _depth(program, split, steps)
    if (axis := too_narrow(depth, split)) is not None:
        name, layers = split.grid.names[axis], depth.deepest(len(split.counts))[axis].max()
        raise InputError(
            f"{steps} steps on one exchange need a halo of {layers} along {name}, "
            f"which is too wide for blocks of {split.sizes[axis].min()} cells",
            f"Lower steps_per_exchange, set it to auto, or use fewer blocks along {name}.",
        )


def _computed_before(program: Program) -> list[tuple[set[str], int]]:
    """For each value that no sweep computes, what it reads and how many axes it has."""
    evolving = {name for stage in program.step for name in (*stage.outputs, *stage.halos)}
    roots = [root for stage in program.step for root in stage.outputs.values()]
    return [(set(reads([node])), len(node.axes)) for node in hoisted(roots, evolving)[1].values()]


def _reduces(program: Program) -> bool:
    evolving = {name for stage in program.step for name in (*stage.outputs, *stage.halos)}
    return any(read & evolving for read, _ in _computed_before(program))


def _streams_whole_inputs(program: Program) -> bool:
    """A round would hold one copy of such an array for each of its steps."""
    whole = max(2, len(program.grid))
    return any(names.STEP in read and axes >= whole for read, axes in _computed_before(program))


def _cost(program: Program, split: Decomposition, steps: int, itemsize: int) -> float:
    """Of one step."""
    depth, ndim = _depth(program, split, steps), len(split.counts)
    cells = np.array([sizes.max() for sizes in split.sizes])
    computed = [math.prod(cells + m.sum(axis=1)) for own in depth.margins for m in own]
    nodes = in_order(root for stage in program.step for root in stage.outputs.values())
    operations = sum(len(node.axes) == ndim and node.kind != "shift" for node in nodes)
    work = np.mean(computed or [math.prod(cells)]) * operations * itemsize / 4 * _OPERATION

    size = math.prod(cells) * itemsize * sum(name in program.placements for name in reads(nodes))
    layers = len(program.step) * steps * (1 + sum(program.reach[0]))
    stays_in_cache = steps <= 2 or size / cells[0] * layers < 4 * _CACHE_BYTES
    traffic = size * _BYTE_FROM_MEMORY * (size > _CACHE_BYTES) / (steps if stays_in_cache else 1)

    exchanges = len(program.step) if steps == 1 else 1 / steps
    latency = _CALL + _MESSAGES_ALONG_AN_AXIS * sum(count > 1 for count in split.counts)
    return float(work + traffic + latency * exchanges)
