"""The clock, which a state carries and a routine reads."""

from __future__ import annotations

from typing import NamedTuple

from jax import Array

from ..language.quantities import EARLIER_STEPS, ELAPSED, STEP, TIME_STEP


class Clock(NamedTuple):
    """Counts whole steps, from which a program works out the time if they are all alike."""

    step: Array
    elapsed: Array | None = None
    """If the step follows the state, the time since the start, as words."""
    lengths: Array | None = None
    """If it does, the lengths of three steps: the one being taken or just taken, and two before."""

    def after(self, steps: Array | int) -> Clock:
        """For steps that are all alike."""
        return self._replace(step=self.step + steps)

    def readings(self) -> dict[str, Array]:
        """The values of the quantities by which graphs read the clock."""
        if self.elapsed is None or self.lengths is None:
            return {STEP.name: self.step}
        lengths = zip((TIME_STEP, *EARLIER_STEPS), self.lengths, strict=True)
        return {STEP.name: self.step, ELAPSED.name: self.elapsed} | {q.name: v for q, v in lengths}
