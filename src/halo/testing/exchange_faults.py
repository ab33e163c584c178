"""Compares a user's exchange with the oracle, and names its mistake by which ghosts are wrong."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from . import reference
from .case import Case
from .trial import Stack, round_off
from .user_trial import Fault, Stacks, UserFunction, UserTrial, first_point
from .variants import Variants, blocks_of, is_even


class ExchangeJudge:
    def __init__(self, pad: UserFunction, variants: Variants) -> None:
        self._pad, self._variants = pad, variants

    def fault(self, case: Case) -> Fault | None:
        trial = UserTrial(case, self._pad)
        # Random junk, and not NaN, so that each wrong value shows where it has come from.
        before = trial.given(trial.wholes, junk=2)
        after = trial.run(before)
        for name, dtype in trial.dtypes.items():
            if after[name].dtype != dtype:
                evidence = f"{name} goes in as {dtype}, and comes out as {after[name].dtype}."
                return Fault("a changed dtype", evidence, "Keep the dtype of each array.")
            if fault := _Comparison(trial, name, before, after[name]).fault():
                return fault
        return None

    def explained(self, case: Case, fault: Fault) -> Fault:
        even = None if is_even(case) else self._variants.modest(blocks_of(case))
        if not even or not is_even(even) or self.fault(even):
            return fault
        return Fault(
            "an even split assumed",
            fault.evidence,
            "The exchange is right on an even split. On this one a block ends in slack, and its "
            "high ghosts come after domain.layout(name).size points. "
            "If your splits are always even, pass uneven=False.",
        )


class _Comparison:
    """One field after the user's exchange, beside what it should be."""

    def __init__(self, trial: UserTrial, name: str, before: Stacks, after: Stack) -> None:
        case, points = trial.case, trial.points[name]
        self._trial, self._name, self._before, self._after = trial, name, before[name], after
        whole = reference.filled(
            case.grid, case.fields[name], trial.wholes[name], points.ghosts, case.t, case.parameters
        )
        self._expected, self._layers = trial.windows(whole), trial.layers(name)
        due = points.specified & ~points.kept
        for line, layers in zip(trial.lines, self._layers, strict=True):
            due &= layers <= line.high
        got, wanted = after.astype(complex), self._expected.astype(complex)
        share = round_off(after.dtype) if jnp.issubdtype(after.dtype, jnp.inexact) else 0
        tolerance = trial.spread(points.derived) * share * abs(wanted).max(initial=1)
        self._wrong = trial.spread(due) & ~(abs(got - wanted) <= tolerance)

    def _first(self, where: Stack) -> tuple[int, ...] | None:
        wrong = self._wrong & self._trial.spread(where)
        return first_point(wrong) if wrong.any() else None

    def _fault(self, name: str, point: tuple[int, ...], remedy: str) -> Fault:
        is_old = self._after[point] == self._before[point]
        evidence = (
            f"{self._name}{list(point[1:])} of block {point[0]} is "
            f"{'still ' if is_old else ''}{self._after[point]!s}, and should be "
            f"{self._expected[point]!s}. {self._wrong.sum()} points are wrong."
        )
        return Fault(name, evidence, remedy)

    def fault(self) -> Fault | None:
        """The most basic mistake, since those that follow may be only its effects."""
        trial, points = self._trial, self._trial.points[self._name]
        if point := self._first(points.owned & ~points.pinned):
            return self._fault("changed interior values", point, "Write only to the ghosts.")
        is_side = np.count_nonzero(self._layers, axis=0) == 1
        is_outer, is_at_fold = abs(self._layers).max(axis=0) > 1, self._at_fold()
        if fault := self._at_sides(is_side & ~is_outer & ~points.derived & ~is_at_fold):
            return fault
        if point := self._first(points.pinned & is_at_fold):
            return self._fault("a wrong fold", point, "Its eastern half copies the western.")
        if point := self._first(points.pinned):
            return self._fault("a wrong wall", point, "A Dirichlet condition sets the wall's face.")
        if fault := self._at_sides(is_side & ~is_outer):
            return fault
        if point := self._first(is_side & trial.anywhere_leading(self._after == self._before)):
            remedy = "The first layer is right. Fill as many as the domain's width."
            return self._fault("too few layers", point, remedy)
        if fault := self._at_sides(is_side):
            return fault
        if point := self._first(np.ones_like(is_side)):
            return self._fault(
                "missing or stale corners",
                point,
                "Only diagonal ghosts are wrong. Take the axes in turn, and send strips that span "
                "the ghosts of those before. If no step reads them, give the domain corners=False.",
            )
        return None

    def _at_fold(self) -> Stack:
        """A mask of the points on the fold and beyond it."""
        trial = self._trial
        whole = np.zeros([line.padded for line in trial.lines], bool)
        for number, line in enumerate(trial.lines):
            if trial.case.grid[line.axis].fold:
                np.moveaxis(whole, number, 0)[line.low + line.cells :] = True
        return trial.windows(whole)

    def _dimension(self, axis: str) -> int:
        return self._trial.case.grid.names.index(axis) - len(self._trial.lines)

    def _at_sides(self, where: Stack) -> Fault | None:
        """A mistake in these ghosts: first between blocks, and then at the ends of the grid."""
        trial = self._trial
        along = list(zip(trial.lines, self._layers, trial.beyond_ends(self._name), strict=True))
        for line, layers, is_beyond in along:
            if point := self._first(where & (layers != 0) & ~is_beyond):
                return self._between_blocks(line.axis, point)
        for line, layers, _ in along:
            for side, is_on_side in zip(reference.SIDES, (layers < 0, layers > 0), strict=True):
                if not (point := self._first(where & is_on_side)):
                    continue
                if line.periodic:
                    remedy = f"The {side} ghosts of {line.axis} copy the grid's other end."
                    return self._fault("a wrong periodic wrap", point, remedy)
                if side == "high" and trial.case.grid[line.axis].fold:
                    remedy = "Beyond it lie the rows below, in the other half of x."
                    return self._fault("a wrong fold", point, remedy)
                rule = reference.rule_on(
                    trial.case.fields[self._name], line.axis, reference.SIDES.index(side)
                )
                remedy = f"The condition on the {side} side of {line.axis} is {rule!r}."
                return self._fault("a wrong wall", point, remedy)
        return None

    def _between_blocks(self, axis: str, point: tuple[int, ...]) -> Fault:
        trial, dimension, value = self._trial, self._dimension(axis), self._after[point]
        line = trial.lines[dimension]
        is_low = point[dimension] < line.low
        ghosts = f"The {'low' if is_low else 'high'} ghosts of {axis}"
        if value == self._before[point]:
            return self._fault("a missing exchange", point, f"{ghosts} are not filled.")
        if value == 0:
            remedy = f"{ghosts} get no message. Check who sends to whom."
            return self._fault("a wrong direction", point, remedy)
        if not (self._before == value).any():
            return self._fault("a wrong value", point, f"{ghosts} must be exact copies.")
        source = first_point(self._before == value)
        block, sender = (trial.positions[each[0]][dimension] for each in (point, source))
        origin = f"{ghosts} hold {self._name}{list(source[1:])} of block {source[0]}."
        if source[0] == point[0]:
            remedy = f"{origin} That is the same block, and they need its neighbour's."
            return self._fault("a wall or a wrap between blocks", point, remedy)
        from_low_half = source[dimension] - line.low < (len(line.parts[sender]) - 1) / 2
        from_high_half = source[dimension] - line.low > (len(line.parts[sender]) - 1) / 2
        is_neighbour = sender == block + (-1 if is_low else 1)
        if not is_neighbour or (from_low_half if is_low else from_high_half):
            return self._fault("a wrong direction", point, f"{origin} Check who sends which side.")
        return self._fault("a wrong layer", point, f"{origin} Check which layers are sent.")
