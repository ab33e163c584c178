"""Builds the routines that take several steps on one exchange."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..kernel.reach import Reach
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Storage
from ..program.program import Program
from ..program.stage import Stage
from .builder import RoutineBuilder
from .depth import Depth, depth_of, too_narrow
from .halos import steady_stage, touched_by
from .receivers import can_record_in_rounds, changing_while_recording, from_taps, gathering, taps_of
from .routine import Routine
from .sources import scattered_sources, with_scatters


class RecordingRound(NamedTuple):
    """How a round records the series of the states before each of its steps."""

    round: Routine
    """Takes the steps, and gathers the `taps` before each."""
    taps: tuple[str, ...]
    sample: Routine
    """Computes the series from one step's taps."""


def recording_depth(program: Program, split: Decomposition, steps: int) -> Depth | None:
    """The halos for a round that records. None if the series need an exchange in every step."""
    if steps == 1 or not can_record_in_rounds(program):
        return None
    depth = depth_of([program.sampling.stage, *program.step], steps, split)
    return depth if too_narrow(depth, split) is None else None


def round_of(
    program: Program, storage: Storage, steps: int, first: Sequence[Stage] = ()
) -> Routine:
    """A round of up to so many steps, each of which begins with the stages that come `first`."""
    sources = scattered_sources(program)
    stages = [*first, *(with_scatters(stage, sources, storage) for stage in program.step)]
    builder = RoutineBuilder(program, storage, touched_by(program, stages) | sources, steps)
    builder.add_stages(stages, program.steady)
    return builder.finish()


def recording_of(program: Program, storage: Storage, steps: int) -> RecordingRound:
    stage, changing = program.sampling.stage, changing_while_recording(program)
    taps = taps_of(stage, changing, storage)
    sample = RoutineBuilder(program, storage, changing)
    for operation in from_taps(stage, taps):
        sample.add_operation(operation)
    return RecordingRound(
        round_of(program, storage, steps, [gathering(stage, taps, storage)]),
        tuple(each.gathered for each in taps.values()),
        sample.finish(),
    )


def deepening_stage(program: Program, depth: Depth, changing: Collection[str]) -> Stage:
    """A stage that only fills the ghosts that a round reads of the arrays that never change."""
    usual, reads = steady_stage(program).reads, {}
    for name in sorted(depth.ghosts.keys() - changing):
        if depth.ghosts[name].any():
            widths = np.maximum(depth.ghosts[name], usual[name].widths if name in usual else 0)
            corners = itertools.product(*((-low, high) for low, high in widths.tolist()))
            reads[name] = Reach(frozenset(corners))
    return Stage(program.equations.now, (), reads)
