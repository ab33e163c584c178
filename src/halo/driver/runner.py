"""The one state of a whole run. Each call takes over its buffers, so there is never a second."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..grid.grid import Place
from ..model import program_of
from ..output.checkpoint import shares_of
from ..output.shares import Share
from ..program.program import Program
from ..schedule.schedule import Schedule
from ..stepping.reports import blank_reports
from ..stepping.state import State, at_step
from ..stepping.stepper import Stepper
from .finite import Fault, own_faults
from .setup import Setup

Loader = Callable[[str, Place], Array]
"""Gives a saved array, by its name and place."""

_MOST_SAMPLES = 2**14
_MOST_SERIES_VALUES = 2**21
_compiled: weakref.WeakKeyDictionary[Setup, list[Any]] = weakref.WeakKeyDictionary()


def _jitted(stepper: Stepper, capacity: int | None) -> list[Any]:
    def step(state: State, steps: Array) -> tuple[State, dict[str, Array]]:
        if capacity is None:
            return stepper.advance(state, steps), {}
        return stepper.record(state, steps, capacity)

    functions = (step, stepper.diagnose, stepper.refresh)
    options = _compiler_options(stepper.schedule)
    return [jax.jit(each, donate_argnums=0, compiler_options=options) for each in functions]


def _compiler_options(schedule: Schedule) -> dict[str, str]:
    """XLA would share the loops around a solve among threads, whose cores other blocks need."""
    is_split = schedule.storage.decomposition.size > 1
    if is_split and schedule.program.solved and schedule.backend.name == "native":
        return {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
    return {}


def _most_samples(program: Program) -> int:
    """How many samples of the series one call may return."""
    width = sum(
        max(map(len, program.points[points].values())) if points else 1
        for points in program.series.values()
    )
    return max(1, min(_MOST_SAMPLES, _MOST_SERIES_VALUES // width))


class Runner:
    state: State

    def __init__(self, setup: Setup) -> None:
        self._setup, self.step = setup, 0
        self._model, self._blocks = setup.model, setup.blocks
        program, stepper = program_of(self._model), setup.stepper
        saved = (*program.fields, *program.history)
        self._saved = {name: program.placements[name].place for name in saved}
        self._has_definitions = any(name not in program.fields for name in program.recorded)
        self.most_steps = _most_samples(program) if program.series else 2**30
        if setup not in _compiled:
            _compiled[setup] = _jitted(stepper, self.most_steps if program.series else None)
        self._step, self._diagnose, self._refresh = _compiled[setup]

    def start(self) -> None:
        """Make the initial state."""
        self.__dict__.pop("state", None)  # make room first
        self.state, self.step = self._setup.initial_state(), 0

    def restore(self, step: int, load: Loader, reports: Mapping[str, float]) -> None:
        """Put saved arrays in the place of the state's own. Call `start` first."""
        for name, place in self._saved.items():
            arrays = self.state.fields if name in self.state.fields else self.state.history
            del arrays[name]
            arrays[name] = load(name, place)
        restored = {
            name: jnp.asarray(reports.get(name, blank), blank.dtype)
            for name, blank in blank_reports(program_of(self._model)).items()
        }
        self.state, self.step = replace(at_step(self.state, step), reports=restored), step
        self.state = self._refresh(self.state)  # constant fields get their ghosts only here

    def advance(self, steps: int) -> dict[str, NDArray[Any]]:
        """Take steps. Returns each series' sample before the first, and one after each."""
        self.state, series = jax.block_until_ready(self._step(self.state, steps))
        self.step += steps
        return {name: np.asarray(values)[: steps + 1] for name, values in series.items()}

    def recorded(self) -> dict[str, Array]:
        """The fields, and the definitions that the output records."""
        if not self._has_definitions:
            return self.state.fields
        self.state, definitions = self._diagnose(self.state)
        return self.state.fields | definitions

    def shares(self) -> Iterable[Share]:
        """This process's part of a checkpoint."""
        return shares_of(self._blocks, self.state.fields | self.state.history, self._saved)

    def reports(self) -> dict[str, float]:
        """The rest of a checkpoint, which is the same on every process."""
        return {name: float(value) for name, value in self.state.reports.items()}

    def snapshot(self) -> Loader:
        """A copy of the state, on the host."""
        transport, arrays = self._blocks.transport, self.state.fields | self.state.history
        copies = {
            name: {rank: block.copy() for rank, block in transport.fetch(arrays[name]).items()}
            for name in self._saved
        }
        return lambda name, _: transport.place(lambda rank: copies[name][rank].copy())

    def own_faults(self) -> list[Fault]:
        return own_faults(self._model, self._blocks, self.state.fields)
