"""A stepper's functions, compiled for a caller who may be under jit, vmap or a derivative."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax
from jax import Array

from ..interpreter.clock import Clock
from ..jax_support.tracing import awaited, is_traced
from ..schedule.schedule import schedule_start
from .reverse import with_derivatives_of
from .state import Arrays, Parameters, State
from .stepper import Stepper

_LEAST_CAPACITY = 64


class _Changes(NamedTuple):
    """What taking steps can change. Returning the rest of a state from jit would copy it."""

    fields: Arrays
    history: Arrays
    clock: Clock
    reports: Arrays
    series: Arrays


class CompiledStepper:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._start = functools.cache(self._compile_start)
        self._looped = jax.jit(self._loop, static_argnums=2)
        self._checkpointed = jax.jit(self._checkpoint, static_argnums=(1, 2))
        self.refresh = jax.jit(stepper.refresh)

    def start(self, given: Arrays, parameters: Parameters, inputs: Arrays) -> State:
        """The state at step 0. `given` holds blocks that replace fields' initial values."""
        return awaited(self._start(frozenset(given))(given, parameters, inputs))

    def take_steps(self, state: State, steps: Array | int, sampled: bool) -> tuple[State, Arrays]:
        """A later state, and the series if `sampled`. That, and reverse mode, need an int."""

        def looped(state: State) -> _Changes:
            if not sampled:
                return self._looped(state, steps, None)
            # In powers of two, so that one compiled loop serves many lengths.
            capacity = 2 ** (max(int(steps), _LEAST_CAPACITY) - 1).bit_length()
            changes = self._looped(state, steps, capacity)
            series = {name: samples[: steps + 1] for name, samples in changes.series.items()}
            return changes._replace(series=series)

        run: Callable[[State], _Changes] = looped
        if isinstance(steps, int) and is_traced(state):
            run = with_derivatives_of(lambda s: self._checkpointed(s, steps, sampled), looped)
        fields, history, clock, reports, series = awaited(run(state))
        fields = state.fields | fields
        return replace(state, fields=fields, history=history, clock=clock, reports=reports), series

    def _compile_start(self, given: frozenset[str]) -> Callable[..., State]:
        routine = schedule_start(self._stepper.schedule, given)
        return jax.jit(functools.partial(self._stepper.start, routine))

    def _loop(self, state: State, steps: Array | int, capacity: int | None) -> _Changes:
        if capacity is None:
            return self._changes(self._stepper.advance(state, steps), {})
        return self._changes(*self._stepper.record(state, steps, capacity))

    def _checkpoint(self, state: State, steps: int, sampled: bool) -> _Changes:
        return self._changes(*self._stepper.checkpointed(state, steps, sampled))

    def _changes(self, state: State, series: Arrays) -> _Changes:
        steady = self._stepper.schedule.program.steady
        fields = {name: array for name, array in state.fields.items() if name not in steady}
        return _Changes(fields, state.history, state.clock, state.reports, series)
