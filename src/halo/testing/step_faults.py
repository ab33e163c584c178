"""Finds out whether a user's step is wrong in a case, and then which mistake it has made."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from .case import Case
from .reads import Reads, SilentTrial
from .reference import width_pairs
from .stages import reads_beside_a_stencil
from .step_trial import Difference, Ranges, Sample, StepTrial
from .trial import Stack
from .user_trial import Fault, SilentDomain, Stacks, UserFunction, traced
from .variants import Variants, blocks_of, cells_of, is_even, possible_totals

# These two are only symptoms, which `explained` traces to a mistake.
_READS_SLACK, _DEPENDS_ON_SPLIT = "a read beyond the ghosts", "a result that depends on the split"
_TOO_WIDE = "too wide a read"

_USE_COORDINATES = (
    "The step treats a point by its place in the block, as with jnp.arange or a fixed index. "
    "Use domain.coordinates(name), or add domain.layout(name).offset."
)
_FILL_CORNERS = (
    "The step reads diagonal ghosts that its exchange does not fill afresh. "
    "Take the axes in turn, and send strips that span the ghosts of those before."
)


class StepJudge:
    def __init__(self, step: UserFunction, variants: Variants, values: Ranges) -> None:
        self._step, self._variants, self._values = step, variants, values

    def fault(self, case: Case) -> Fault | None:
        trial = StepTrial(case, self._step)
        other, compared = self._other_split(trial), False
        for sample in trial.samples(self._values):
            compared |= trial.has_finite(sample.result)
            if fault := _forbidden_read(trial, sample):
                return fault
            if other and (difference := trial.difference_from(other, sample)):
                where = f"in blocks {other.case.blocks}" if other.case.blocks else "on one block"
                return Fault(_DEPENDS_ON_SPLIT, trial.describe(difference, where))
        if not compared:
            raise InputError(
                "from random states, the step gives a field no finite value to compare",
                f"Give the ranges that it needs, as in values={{'{next(iter(case.fields))}': "
                "(90, 110)}.",
            )
        return self._wrap_on_whole_axis(case)

    def _wrap_on_whole_axis(self, case: Case) -> Fault | None:
        """Along an axis that is never split, too wide a read is wrong alike on every split."""
        axes = self._variants.unsplit_with_ghosts()
        if not axes or (self._variants.resize and not self._variants.is_roomy(case)):
            return None
        silent = SilentTrial(case, self._step, self._values)
        for axis in axes:
            if (reads := silent.reads(axis)).wraps_round:
                name, remedy = self._too_wide(case, axis, reads)
                evidence = f"Points at one end of {axis} depend on the ghosts at the other end."
                return Fault(name, evidence, remedy)
        return None

    def _other_split(self, trial: StepTrial) -> StepTrial | None:
        """What to compare with: one block, if the step can run on one."""
        case = trial.case
        if not case.blocks:
            return None
        has_own_messages = bool(traced(self._step, SilentDomain(trial.domain), case).effects)
        if not has_own_messages:
            alone = replace(case, blocks={})
            if possible_totals(case)[0] > 1:
                alone = replace(alone, transport="serial", mesh_axes={})
            return StepTrial(alone, self._step)
        splits = (split for split in self._variants.splits() if split != blocks_of(case))
        other = next(filter(None, (self._variants.case(cells_of(case), s) for s in splits)), None)
        return StepTrial(other, self._step) if other else None

    def explained(self, case: Case, fault: Fault) -> Fault:
        """The mistake behind a symptom. It shows in blocks that are larger than any stencil."""
        if fault.name not in (_READS_SLACK, _DEPENDS_ON_SPLIT):
            return fault
        name, remedy = self._mistake(case, self._variants.roomy_like(case))
        return Fault(name, fault.evidence, remedy)

    def _mistake(self, case: Case, roomy: Case) -> tuple[str, str]:
        silent = SilentTrial(roomy, self._step, self._values)
        along = {axis: silent.reads(axis) for axis in case.blocks or case.grid}
        for axis, reads in along.items():
            if reads.is_whole_block:
                return "a local sum", (
                    f"A point depends on its whole block along {axis}, and on no other block, as "
                    "with a.sum(), a.max() or a cumulative sum. Use domain.sum, min or max. "
                    f"If you never split {axis}, pass whole=['{axis}']."
                )
            if reads.wraps_round:
                return self._too_wide(roomy, axis, reads)
        depth = self._depth_of_errors(roomy)
        if depth is None and not is_even(case):
            return "a read of slack", (
                "The step is right on an even split. On this one a block ends in slack, so take "
                "its own points from domain.layout(name).size or domain.owned(name). "
                "If your splits are always even, pass uneven=False."
            )
        axis, reads = max(along.items(), key=lambda pair: (pair[1].is_too_far, pair[1].reach))
        cells = roomy.grid[axis].cells // blocks_of(roomy)[axis]
        edge = cells // 4 if reads.is_whole_grid else max(reads.reach, 1)
        if depth is not None and depth > edge:
            return "local coordinates", _USE_COORDINATES
        if depth is None or reads.is_too_far or reads.is_whole_grid:
            return self._too_wide(roomy, axis, reads)
        return "local coordinates, or a missing exchange", (
            f"Only the blocks' edges are wrong. {_USE_COORDINATES} Or else it changes a field, "
            "and reads its ghosts before they are exchanged again."
        )

    def _too_wide(self, case: Case, axis: str, reads: Reads) -> tuple[str, str]:
        low, high = width_pairs(case.grid, case.width)[axis]
        width = low if low == high else (low, high)
        cause = f"Along {axis}, the step reads further than the width of {width}."
        if reads.is_too_far:
            cause += f" Through all its stages, its reach is {reads.reach}."
        if reads_beside_a_stencil(traced(self._step, SilentDomain(case.domain()), case)):
            return f"a missing exchange, or {_TOO_WIDE}", (
                f"{cause} It reads the neighbours of a value that it has computed from neighbours. "
                "Exchange that value first, as between two stages. "
                "Or give the domain a larger width, and compute the value in the ghosts too."
            )
        return _TOO_WIDE, f"{cause} Give the domain a larger width."

    def _depth_of_errors(self, case: Case) -> int | None:
        """How many points from the edge of a block the innermost wrong one lies, if any is."""
        trial = StepTrial(case, self._step)
        if not (other := self._other_split(trial)):
            return None
        for sample in trial.samples(self._values):
            if difference := trial.difference_from(other, sample):
                points = np.argwhere(trial.anywhere_leading(difference.wrong))[:, 1:]
                depths = [
                    np.minimum(along - line.low + 1, line.low + len(line.parts[0]) - along)
                    for line, along in zip(trial.lines, points.T, strict=True)
                    if line.axis in case.blocks or line.axis in other.case.blocks
                ]
                return int(np.min(depths, axis=0).max())
        return None


def _forbidden_read(trial: StepTrial, sample: Sample) -> Fault | None:
    """Poison all that holds no promised value, and see whether the result changes."""

    def effect(masks: Stacks, in_exchanges: bool = False) -> Difference | None:
        if not any(mask.any() for mask in masks.values()):
            return None
        results = trial.poisoned(sample, masks, in_exchanges=in_exchanges)
        return trial.first_change(results, sample.result)

    slack = {name: points.slack for name, points in trial.each_field()}
    if difference := effect(slack, in_exchanges=True):
        return Fault(_READS_SLACK, trial.describe(difference, "without poison beyond the ghosts"))
    for name, points in trial.each_field():
        if difference := effect({name: ~points.specified & ~points.slack}, in_exchanges=True):
            return Fault(
                "stale corners",
                trial.describe(difference, f"without poison in the corners of {name}"),
                "The step reads ghosts that lie diagonally from a block. Pass corners=True.",
            )

    # A step may exchange first or last. What it leaves stale, the next one must not read.
    stale = trial.stale(sample.result)
    if not effect(stale):
        return None
    for name, mask in stale.items():
        if difference := effect({name: mask}):
            evidence = trial.describe(difference, f"with fresh ghosts of {name}")
            if (middles := _middles_of_sides(trial, name)) is not None and not effect(
                {name: mask & middles}
            ):
                return Fault("stale corners", evidence, _FILL_CORNERS)
            remedy = (
                f"The step reads ghosts of {name} that the step before has left stale. "
                "Call domain.exchange first, and use what it returns."
            )
            return Fault("a missing exchange", evidence, remedy)
    return None


def _middles_of_sides(trial: StepTrial, name: str) -> Stack | None:
    """The ghosts from which no exchange would copy a corner. None if the blocks are too small."""
    is_clear = []
    for line in trial.lines:
        width, own = max(line.low, line.high), np.arange(line.stored) - line.low
        is_clear.append((own >= width) & (own < len(line.parts[-1]) - width))
    if not all(along.any() for along in is_clear):
        return None
    clear_axes = sum(along.astype(int) for along in np.meshgrid(*is_clear, indexing="ij"))
    return (trial.layers(name) != 0).any(axis=0) & (clear_axes >= len(is_clear) - 1)
