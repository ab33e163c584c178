"""A routine: the instructions that the interpreter follows, the same on every block."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..exchange.plan import Halo, Plan
from ..exchange.transfers import Message
from ..kernel.graph import Node, Quantity, read
from ..kernel.sweep import Gather, Scatter, Sweep
from ..parallel.storage import Storage
from ..program.operations import Move, Operation, Solve
from ..program.stage import Nested, Repeated, flattened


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
    axes: frozenset[int]
    """Those of the arrays that it writes."""
    boxes: tuple[NDArray[np.int32], ...]
    """For each axis, the ranges to compute: by block along that axis, by repeat and by pass."""
    new: frozenset[str]
    """The arrays that it makes anew, even if an earlier stage has left one of the same name."""


@dataclass(frozen=True, eq=False)
class PassAtPoints(Operation):
    """An operation that becomes a pass of a sweep, as a `Compute` does."""

    work: Gather | Scatter

    @property
    def graphs(self) -> list[Node]:
        return [read(self.work.array)]

    @property
    def writes(self) -> list[Quantity]:
        return [self.work.array if isinstance(self.work, Scatter) else Quantity(self.work.values)]


@dataclass(frozen=True, eq=False)
class Rounds(Repeated["Instruction"]):
    """A repeat whose items take several of its turns at once, on one exchange of deep halos."""

    turns: tuple[int, ...]
    """How many they take, in each round."""


@dataclass(frozen=True, eq=False)
class Widened(Repeated["Instruction"]):
    """Instructions that work on copies of their arrays, in a storage that has deep halos."""

    storage: Storage
    given: tuple[Quantity, ...]
    """All that they read or write, but for profiles."""
    assigned: frozenset[str]


Instruction = Exchange | RunSweep | Operation
"""A `Compute` or a `PassAtPoints` is never one, since it has become a pass of a sweep."""


@dataclass(frozen=True, eq=False)
class Routine:
    """Three lists of instructions, which are followed in this order."""

    invariant: Nested[Instruction]
    """These give the same result at every step, so they run once, before a loop."""
    timed: Nested[Instruction]
    """These depend on the clock but not on the state, so they can run for several steps at once."""
    body: Nested[Instruction]
    steps: int
    """The most steps that one pass through the body takes."""
    halos: tuple[Mapping[str, Halo], ...]
    """For each stage that needs ghosts, those that it needs of each array."""
    exchange_count: int
    """How often a pass through the body fetches ghosts, whether or not a split needs messages."""

    @property
    def sweeps(self) -> list[Sweep]:
        return [each.sweep for each in flattened(self.body) if isinstance(each, RunSweep)]

    @property
    def exchanges(self) -> list[Exchange]:
        return [each for each in flattened(self.body) if isinstance(each, Exchange)]

    @property
    def messages(self) -> list[Message[Any]]:
        return [message for each in self.exchanges for message in each.plan.messages]

    @property
    def written(self) -> set[str]:
        return written_by(self.body)


def written_by(instructions: Nested[Instruction]) -> set[str]:
    """The names of all that the sweeps, exchanges, solves and moves among these write."""
    names = set[str]()
    for each in instructions:
        if isinstance(each, Widened):
            names.update(each.assigned)
        elif isinstance(each, Repeated):
            names.update(written_by(each.items))
        elif isinstance(each, RunSweep):
            names.update(each.sweep.written)
        elif isinstance(each, Exchange):
            names.update(each.plan.written)
        elif isinstance(each, Solve | Move):
            names.update(quantity.name for quantity in each.writes)
    return names
