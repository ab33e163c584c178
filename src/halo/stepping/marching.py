"""Steps taken for a caller in Python, who may be under jit, vmap or a derivative."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import jax
from jax import Array

from ..program.program import Program
from .reverse import with_derivatives_of
from .state import State
from .stepper import Stepper

T = TypeVar("T")
Arrays = dict[str, Array]
Changes = tuple[Arrays, Arrays, Array, Arrays]
"""The fields that may differ, the history, the step and the series. The rest is not copied."""


class Marcher:
    def __init__(self, program: Program, stepper: Stepper) -> None:
        def changes(state: State, series: Arrays) -> Changes:
            fields = {n: array for n, array in state.fields.items() if n not in program.steady}
            return fields, state.history, state.step, series

        @functools.partial(jax.jit, static_argnums=2)
        def looped(state: State, steps: Array | int, capacity: int | None) -> Changes:
            if capacity is None:
                return changes(stepper.advance(state, steps), {})
            return changes(*stepper.record(state, steps, capacity))

        @functools.partial(jax.jit, static_argnums=(1, 2))
        def scanned(state: State, steps: int, sampled: bool) -> Changes:
            return changes(*stepper.checkpointed(state, steps, sampled))

        self._looped, self._scanned = looped, scanned

    def __call__(self, state: State, steps: Array | int, sampled: bool) -> tuple[State, Arrays]:
        """Only an int number of steps can be `sampled`, or differentiated in reverse."""

        def looped(state: State) -> Changes:
            if not sampled:
                return self._looped(state, steps, None)
            # In powers of two, so that one compiled loop serves many lengths.
            capacity = 1 << max(int(steps) - 1, 63).bit_length()
            fields, history, step, series = self._looped(state, steps, capacity)
            return fields, history, step, {n: samples[: steps + 1] for n, samples in series.items()}

        march: Callable[[State], Changes] = looped
        if isinstance(steps, int) and any(map(is_traced, jax.tree.leaves(state))):
            march = with_derivatives_of(lambda state: self._scanned(state, steps, sampled), looped)
        fields, history, step, series = awaited(march(state))
        return replace(state, fields=state.fields | fields, history=history, step=step), series


def is_traced(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


def awaited(result: T) -> T:
    """A queue of un-awaited calls that hold a ppermute can deadlock."""
    jax.block_until_ready([leaf for leaf in jax.tree.leaves(result) if not is_traced(leaf)])
    return result
