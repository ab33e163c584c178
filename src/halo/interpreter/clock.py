"""The clock, which a state carries and a routine reads."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import jax
from jax import Array

from ..language.quantities import STEP, TIME_STEP


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Clock:
    """Counts whole steps, from which a program works out the time without drift."""

    step: Array
    dt: float = field(metadata={"static": True})

    def after(self, steps: Array | int) -> Clock:
        return replace(self, step=self.step + steps)

    def readings(self) -> dict[str, Any]:
        """The exact values of the quantities by which graphs read the clock."""
        return {STEP.name: self.step, TIME_STEP.name: self.dt}
