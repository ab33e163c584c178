"""The loop over time steps, on one block."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from jax import Array, lax

from ..backends.choice import Backend
from ..exchange.blocks import Blocks
from ..model.program import Program
from ..model.stage import Stage

Arrays = dict[str, Array]
RunStage = Callable[[Stage, Mapping[str, Array], Array], Arrays]
"""Runs a stage's exchange and kernel, in the step of the given number."""


class TimeLoop:
    def __init__(self, program: Program, blocks: Blocks, backend: Backend) -> None:
        self._program, self._blocks, self._backend = program, blocks, backend

    def __call__(self, run: RunStage, arrays: Arrays, first: Array, steps: Array | int) -> Arrays:
        """The arrays `steps` steps after step `first`. Reverse mode needs `steps` to be an int."""

        def step(count: Array, arrays: Arrays) -> Arrays:
            for stage in self._program.step:
                arrays = run(stage, arrays, first + count.astype(first.dtype))
            return arrays

        return lax.fori_loop(0, steps, step, arrays)
