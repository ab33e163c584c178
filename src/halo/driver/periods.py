"""The means and extremes of a whole run, and the period that each output's next record covers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..grid.grid import axes_at
from ..interpreter.clock import Clock
from ..jax_support.words import as_words
from ..output.shares import Share
from ..parallel.blocks import Blocks
from ..program.program import Program
from ..stepping.state import Arrays
from ..stepping.statistics import Accumulator, accumulators
from .saved import Reader, saved_blocks


class Moment(NamedTuple):
    step: int
    elapsed: float
    """The time since the start."""


class Periods:
    def __init__(self, program: Program, blocks: Blocks, first: Moment) -> None:
        self._program, self._blocks = program, blocks
        self._accumulators = list(accumulators(program))
        self.held: Arrays = {each.name: self._blank(each) for each in self._accumulators}
        self.starts = [first] * len(program.outputs)
        """For each output, its last record before the present step."""
        self._just_recorded: dict[int, Moment] = {}

    def _blank(self, accumulator: Accumulator) -> Array:
        shape = self._blocks.storage.shape_along(axes_at(accumulator.place))
        zeros = accumulator.as_held(np.zeros(shape, accumulator.dtype))
        return self._blocks.transport.place(lambda _: zeros.copy())

    def note_record(self, output: int, now: Moment) -> None:
        """A new period begins with the next step. Until then a checkpoint holds the old one."""
        self._just_recorded[output] = now

    def clocks(self, takes_steps: bool) -> list[Clock]:
        """When the periods began that the next call adds to."""
        if takes_steps:
            self.starts = [self._just_recorded.pop(*each) for each in enumerate(self.starts)]
        return list(map(self._clock, self.starts)) if self.held else []

    def _clock(self, moment: Moment) -> Clock:
        words = as_words(moment.elapsed, self._program.model.dtype)
        return Clock(
            jnp.int32(moment.step), jnp.asarray(words) if self._program.step_length else None
        )

    def recorded(self, output: int, now: Moment) -> Arrays:
        """An output's variables, in the model's dtype. They are NaN if no step has been taken."""
        transport, dtype, found = self._blocks.transport, self._program.model.dtype, {}
        for each in (each for each in self._accumulators if each.output == output):
            blocks = {
                rank: each.as_values(block).astype(dtype)
                for rank, block in transport.fetch(self.held[each.name]).items()
            }
            if now.step == self.starts[output].step:
                blocks = {rank: np.full_like(block, np.nan) for rank, block in blocks.items()}
            found[each.variable] = transport.place(blocks.__getitem__)
        return found

    def shares(self) -> Iterator[Share]:
        """This process's part of a checkpoint."""
        storage = self._blocks.storage
        for each in self._accumulators:
            for rank, block in self._blocks.transport.fetch(self.held[each.name]).items():
                if storage.is_first_copy(rank, each.place):
                    stored, whole = storage.owned(rank, each.place)
                    yield each.name, rank, whole, each.as_values(block)[(..., *stored)]

    def numbers(self) -> dict[str, float]:
        """The rest of a checkpoint."""
        outputs = sorted({each.output for each in self._accumulators})
        return {
            _key(output, key): value
            for output in outputs
            for key, value in self.starts[output]._asdict().items()
        }

    def restore(self, read: Reader, numbers: Mapping[str, float]) -> None:
        self._just_recorded = {}
        for each in self._accumulators:
            del self.held[each.name]
            arguments = each.name, each.place, each.dtype, each.as_held
            self.held[each.name] = saved_blocks(self._blocks, read, *arguments)
            step, elapsed = (numbers[_key(each.output, key)] for key in Moment._fields)
            self.starts[each.output] = Moment(int(step), elapsed)


def _key(output: int, part: str) -> str:
    return f"{part} of the last record of output {output}"
