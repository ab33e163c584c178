"""A stepper's functions, compiled for a caller who may be under jit, vmap or a derivative."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import jax
from jax import Array

from ..interpreter.clock import Clock
from ..jax_support.tracing import awaited, is_traced
from ..jax_support.words import as_words
from ..schedule.schedule import schedule_replacement, schedule_start
from .reverse import with_derivatives_of
from .state import Arrays, State
from .stepper import Given, Halt, Stepper

_LEAST_CAPACITY = 64


class _Changes(NamedTuple):
    """What taking steps can change. Returning the rest of a state from jit would copy it."""

    fields: Arrays
    history: Arrays
    clock: Clock
    reports: Arrays
    points: Arrays
    series: Arrays

    def applied_to(self, state: State) -> State:
        state = replace(state, fields=state.fields | self.fields, history=self.history)
        return replace(state, clock=self.clock, reports=self.reports, points=self.points)


class CompiledStepper:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._start = functools.cache(self._compile_start)
        self._looped = jax.jit(self._loop, static_argnums=2)
        self._checkpointed = jax.jit(self._checkpoint, static_argnums=(1, 2))
        self._halting = jax.jit(self._until_halt, static_argnums=3)
        self._replacement = functools.cache(self._compile_replacement)
        self.refresh = jax.jit(stepper.refresh)

    def start(self, given: Given) -> State:
        """The state at step 0."""
        return awaited(self._start(frozenset(given.fields))(given))

    def mended(self, state: State, changed: Iterable[str]) -> State:
        """The state with its masks, walls and constraints, once these names have been replaced."""
        return awaited(self._replacement(frozenset(changed))(state))

    def take_steps(self, state: State, steps: Array | int, sampled: bool) -> tuple[State, Arrays]:
        """A later state, and the series if `sampled`. That, and reverse mode, need an int."""

        def looped(state: State) -> _Changes:
            if not sampled:
                return self._looped(state, steps, None)
            changes = self._looped(state, steps, _capacity_for(int(steps)))
            series = {name: samples[: steps + 1] for name, samples in changes.series.items()}
            return changes._replace(series=series)

        run: Callable[[State], _Changes] = looped
        if isinstance(steps, int) and is_traced(state):
            run = with_derivatives_of(lambda s: self._checkpointed(s, steps, sampled), looped)
        changes = awaited(run(state))
        return changes.applied_to(state), changes.series

    def until_halt(
        self, state: State, steps: int, horizon: float, sampled: bool
    ) -> tuple[State, Halt]:
        """As `take_steps`, but it may take fewer: none that ends later than the `horizon`."""
        words = as_words(horizon, self._stepper.schedule.program.model.dtype)
        capacity = _capacity_for(steps) if sampled else None
        changes, halt = awaited(self._halting(state, steps, words, capacity))
        return changes.applied_to(state), halt

    def _compile_start(self, given: frozenset[str]) -> Callable[..., State]:
        routine = schedule_start(self._stepper.schedule, given)
        return jax.jit(functools.partial(self._stepper.start, routine))

    def _compile_replacement(self, changed: frozenset[str]) -> Callable[[State], State]:
        routine = schedule_replacement(self._stepper.schedule, changed)
        return jax.jit(functools.partial(self._stepper.mend, routine))

    def _until_halt(
        self, state: State, steps: int, horizon: Array, capacity: int | None
    ) -> tuple[_Changes, Halt]:
        state, _, halt = self._stepper.until_halt(state, steps, horizon, capacity)
        return self._changes(state, {}), halt

    def _loop(self, state: State, steps: Array | int, capacity: int | None) -> _Changes:
        if capacity is None:
            return self._changes(self._stepper.advance(state, steps), {})
        return self._changes(*self._stepper.record(state, steps, capacity))

    def _checkpoint(self, state: State, steps: int, sampled: bool) -> _Changes:
        return self._changes(*self._stepper.checkpointed(state, steps, sampled))

    def _changes(self, state: State, series: Arrays) -> _Changes:
        steady = self._stepper.schedule.program.steady
        fields = {name: array for name, array in state.fields.items() if name not in steady}
        return _Changes(fields, state.history, state.clock, state.reports, state.points, series)


def _capacity_for(steps: int) -> int:
    """A power of two, so that one compiled loop serves many lengths."""
    return 2 ** (max(steps, _LEAST_CAPACITY) - 1).bit_length()
