"""A routine: the instructions that the interpreter follows, the same on every block."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..exchange.plan import Halo, Plan
from ..exchange.transfers import Message
from ..kernel.sweep import Sweep
from ..program.operations import Operation


@dataclass(frozen=True, eq=False)
class Exchange:
    """Sends the messages of a plan, and makes its copies. Walls are filled by sweeps."""

    plan: Plan
    number: int
    """Which of the routine's `halos` it fills, from 1. Very narrow blocks take several plans."""


@dataclass(frozen=True, eq=False)
class RunSweep:
    """Has the back end run a sweep."""

    sweep: Sweep
    boxes: tuple[NDArray[np.int32], ...]
    """For each axis, the ranges to compute: by block along that axis, by repeat and by pass."""


Instruction = Exchange | RunSweep | Operation
"""A `Compute` is never one, since it has become a pass of a sweep."""


@dataclass(frozen=True, eq=False)
class Routine:
    """Three lists of instructions, which are followed in this order."""

    invariant: tuple[Instruction, ...]
    """These give the same result at every step, so they run once, before a loop."""
    timed: tuple[Instruction, ...]
    """These depend on the clock but not on the state, so they can run for several steps at once."""
    body: tuple[Instruction, ...]
    steps: int
    """The most steps that one pass through the body takes."""
    halos: tuple[Mapping[str, Halo], ...]
    """For each stage that needs ghosts, those that it needs of each array."""

    @property
    def sweeps(self) -> list[Sweep]:
        return [each.sweep for each in self.body if isinstance(each, RunSweep)]

    @property
    def exchanges(self) -> list[Exchange]:
        return [each for each in self.body if isinstance(each, Exchange)]

    @property
    def messages(self) -> list[Message[Any]]:
        return [message for each in self.exchanges for message in each.plan.messages]

    @property
    def written(self) -> set[str]:
        """The names of all that the body's sweeps and exchanges write."""
        swept = {name for sweep in self.sweeps for name in sweep.written}
        return swept.union(*(each.plan.written for each in self.exchanges))
