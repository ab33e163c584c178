"""A schedule's blocks, halos and messages, as the plain data that `halo plan` prints."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..exchange.plan import Halo
from ..exchange.transfers import FoldParcel
from ..grid.grid import Grid
from ..grid.measures import Measure, size
from ..grid.metrics import at_every_point
from ..grid.topology import SIDE_NAMES
from ..kernel.reach import widest
from ..language.quantities import GridArray, Role
from ..program.operations import AlongAxis
from ..program.program import Program
from ..program.stage import Nested, Repeated, counted
from ..solvers.system import System
from .halos import halos_for, steady_stage
from .routine import Exchange, Instruction, Rounds, Routine, Widened
from .schedule import Schedule


def summarise(schedule: Schedule) -> dict[str, Any]:
    program, grid, split = schedule.program, schedule.program.grid, schedule.storage.decomposition
    in_a_run = schedule.steps_for(sampled=bool(program.series))
    if program.watches_each_step:
        in_a_run = schedule.step
    once = halos_for(program, steady_stage(program))
    halos: dict[str, list[Halo]] = {name: [] for name in program.fields}
    for of_stage in (*schedule.step.halos, once):
        for name, halo in of_stage.items():
            halos.setdefault(_owner(program, program.arrays[name]), []).append(halo)
    axes = {_owner(program, array): array.axes for array in program.arrays.values()}
    step = _traffic(schedule, schedule.step)
    systems = dict.fromkeys(system for each in program.solved.values() for system in each)
    return {
        "model": program.model.name,
        "backend": schedule.backend.name,
        "blocks": split.blocks,
        "block_cells": {
            name: [int(sizes.min()), int(sizes.max())]
            for name, sizes in zip(grid, split.sizes, strict=True)
        },
        "smallest_spacing": {name: _smallest_length(grid, axis) for axis, name in enumerate(grid)},
        "block_shape": list(schedule.storage.shape),
        "widths": {name: _widths(grid, axes[name], each) for name, each in halos.items()},
        "corners": [name for name, each in halos.items() if any(halo.corners for halo in each)],
        "exchanged_once": [_owner(program, program.arrays[name]) for name in once],
        "exchanges_per_step": schedule.step.exchange_count,
        "messages": step.pop("list"),
        **{f"{key}_per_step": value for key, value in step.items()},
        "steps_per_exchange": in_a_run.steps,
        "deep_exchange": _traffic(schedule, in_a_run) if in_a_run.steps > 1 else None,
        "repeats": [_repeat(program, each) for each in _in_rounds(schedule.step.body)],
        "solves": [_solve(system) for system in systems],
        "split_line_axes": [
            grid.names[axis] for axis in sorted(_line_axes(program)) if split.counts[axis] > 1
        ],
    }


def _widths(grid: Grid, axes: frozenset[int], halos: list[Halo]) -> dict[str, list[int]]:
    """An array's widest halo, along each axis that it has."""
    widths = widest((halo.widths for halo in halos), len(grid))
    return {grid.names[axis]: list(widths[axis]) for axis in sorted(axes)}


def _in_rounds(instructions: Nested[Instruction]) -> Iterator[Widened]:
    """The repeats that take several turns on one exchange."""
    for each in instructions:
        if isinstance(each, Widened):
            yield each
        elif isinstance(each, Repeated):
            yield from _in_rounds(each.items)


def _repeat(program: Program, repeat: Widened) -> dict[str, Any]:
    (turns,) = (each.turns for each in repeat.items if isinstance(each, Rounds))
    return {
        "fields": [name for name in program.fields if name in repeat.assigned],
        "turns": sum(turns),
        "turns_per_exchange": max(turns),
    }


def _line_axes(program: Program) -> set[int]:
    """The axes along which a step takes a cumint, an edge or a reduction."""
    operations = (each for stage in program.step for each in stage.operations)
    return {each.axis for each in operations if isinstance(each, AlongAxis)}


def _solve(system: System) -> dict[str, Any]:
    return {
        "fields": [unknown.name for unknown in system.unknowns],
        "method": system.method,
        "axes": [system.grid.names[axis] for axis in system.coupled_axes],
        "tolerance": None if system.is_direct else system.tolerance,
        "max_iterations": None if system.is_direct else system.max_iterations,
    }


def _smallest_length(grid: Grid, axis: int) -> float:
    """The least `dx` or the like at any location, but for the zeros on a pole."""
    smallest = math.inf
    for location in itertools.product((False, True), repeat=len(grid)):
        length = size(grid, location, [axis])
        parts: list[Measure] = [own := length.part_along(grid, axis), length / own]
        if own.axes(grid) & parts[1].axes(grid):  # if not, no table of their product is needed
            parts = [length]
        tables = (at_every_point(grid, part, location) for part in parts)
        smallest = min(smallest, math.prod(float(each[each > 0].min()) for each in tables))
    return smallest


def _traffic(schedule: Schedule, routine: Routine) -> dict[str, Any]:
    """Each message of a routine, and then the totals of the busiest block and of all blocks."""
    program, listed = schedule.program, []
    itemsize = np.dtype(program.model.dtype).itemsize
    sent, sent_bytes = np.zeros((2, schedule.storage.decomposition.size), int)
    for exchange, times in counted(routine.body):
        if not isinstance(exchange, Exchange):
            continue
        for message in exchange.plan.messages:
            senders = message.sources[message.sources >= 0]
            sent[senders] += times
            sent_bytes[senders] += times * message.elements * itemsize
            strips = [parcel.strip for parcel in message.parcels]
            is_fold = isinstance(message.parcels[0], FoldParcel)
            listed.append(
                {
                    "exchange": exchange.number,
                    "axis": program.grid.names[message.axis],
                    "fills": "fold" if is_fold else SIDE_NAMES[message.side],
                    "fields": [*dict.fromkeys(_label(program, s.array) for s in strips)],
                    "layers": max(strip.layers for strip in strips),
                    "bytes": message.elements * itemsize,
                    "senders": len(senders),
                    "times": times,
                }
            )
    return {
        "list": listed,
        "messages": int(sent.max()),
        "bytes": int(sent_bytes.max()),
        "total_messages": int(sent.sum()),
        "total_bytes": int(sent_bytes.sum()),
    }


def _owner(program: Program, array: GridArray) -> str:
    """The field that an array belongs to. A mask is named after the first that has it."""
    if array.role is not Role.MASK:
        return array.field
    return next(f"mask of {name}" for name, mask in program.masks.items() if mask == array)


def _label(program: Program, name: str) -> str:
    if (array := program.arrays.get(name)) is None:
        return name if name in program.model.inputs else "intermediates"
    return "history" if array.role is Role.TENDENCY else _owner(program, array)
