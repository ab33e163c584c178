"""The clock, which a state carries and a routine reads."""

from __future__ import annotations

from typing import NamedTuple

from jax import Array

from ..language.quantities import STEP


class Clock(NamedTuple):
    """Counts whole steps, from which a program works out the time without drift."""

    step: Array

    def after(self, steps: Array | int) -> Clock:
        return Clock(self.step + steps)

    def readings(self) -> dict[str, Array]:
        """The values of the quantities by which graphs read the clock."""
        return {STEP.name: self.step}
