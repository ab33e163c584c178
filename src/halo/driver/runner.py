"""The one state of a whole run. Each call takes over its buffers, so there is never a second."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..declare.output import Interval
from ..declare.time import MOST_STEPS, run_length, step_count
from ..interpreter.clock import Clock
from ..jax_support.words import as_words
from ..language.quantities import ELAPSED
from ..model import program_of
from ..output.checkpoint import shares_of
from ..output.shares import Share, region_from
from ..program.program import Program
from ..schedule.schedule import Schedule
from ..stepping.block import Statistics
from ..stepping.reports import blank_reports
from ..stepping.state import Arrays, State, elapsed
from ..stepping.step_length import is_multiple, on_landmarks
from ..stepping.stepper import Halt, Stepper
from .finite import Fault, own_faults
from .periods import Moment, Periods
from .saved import Reader, saved_blocks, saved_whole
from .setup import Setup
from .streams import Windows

_MOST_SAMPLES = 2**14
_MOST_SERIES_VALUES = 2**21
_compiled: weakref.WeakKeyDictionary[Stepper, list[Any]] = weakref.WeakKeyDictionary()


class Samples(NamedTuple):
    """Those of the state before a call, and of that after each of its steps."""

    times: NDArray[np.float64]
    """Empty if the model has no series."""
    series: dict[str, NDArray[Any]]


class Saved(NamedTuple):
    """A state as a checkpoint holds it."""

    step: int
    read: Reader
    numbers: Mapping[str, float]
    first_step: int
    """That of the run's first record."""


def _jitted(stepper: Stepper, capacity: int | None) -> list[Any]:
    program, weak = stepper.schedule.program, weakref.proxy(stepper)

    def step(
        own: tuple[State, Arrays],
        starts: list[Clock],
        windows: Windows,
        steps: Array,
        horizon: Array,
    ) -> tuple[State, Arrays, Halt]:
        state, statistics = windows.added_to(own[0]), Statistics(own[1], starts) if own[1] else None
        if program.watches_each_step:
            state, held, halt = weak.until_halt(state, steps, horizon, capacity, statistics)
        elif capacity:
            state, series = weak.record(state, steps, capacity)
            held, halt = {}, Halt(series, None, None)
        else:
            state, held, halt = weak.advance(state, steps), {}, Halt({}, None, None)
        return windows.taken_from(state), held, halt

    def diagnose(state: State, windows: Windows) -> tuple[State, Arrays]:
        state, definitions = weak.diagnose(windows.added_to(state))
        return windows.taken_from(state), definitions

    def refresh(state: State, windows: Windows) -> State:
        return windows.taken_from(weak.refresh(windows.added_to(state)))

    options = _compiler_options(stepper.schedule)
    return [
        jax.jit(f, donate_argnums=0, compiler_options=options) for f in (step, diagnose, refresh)
    ]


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
    now: Moment
    periods: Periods

    def __init__(self, setup: Setup) -> None:
        self._setup, self._model, self._blocks = setup, setup.model, setup.blocks
        self._program, stepper = program_of(self._model), setup.stepper
        program = self._program
        saved = (*program.fields, *program.history)
        self._saved = {name: program.placements[name].place for name in saved}
        self.most_steps = _most_samples(program) if program.series else 2**30
        if stepper not in _compiled:
            _compiled[stepper] = _jitted(stepper, self.most_steps if program.series else None)
        self._step, self._diagnose, self._refresh = _compiled[stepper]
        self.first_step, self._until = 0, 0.0

    @property
    def step(self) -> int:
        return self.now.step

    @property
    def time(self) -> float:
        return self._model._time.start + self.now.elapsed

    @property
    def steps_left(self) -> int:
        """At most."""
        last = step_count(self._model._time)
        return (MOST_STEPS if last is None else last) - self.step

    @property
    def is_at_end(self) -> bool:
        """Whether the run has reached its last step or time, or `time.until` has ended it."""
        length = run_length(self._model._time)
        has_arrived = self._program.step_length and self.now.elapsed >= length
        return bool(self.steps_left <= 0 or has_arrived or self.has_met_until)

    @property
    def has_met_until(self) -> bool:
        return abs(self._until) > 0 and self.step > self.first_step

    @property
    def is_until_nan(self) -> bool:
        return math.isnan(self._until)

    def is_at(self, interval: Interval) -> bool:
        """Whether the present step is on one of its multiples."""
        if interval.duration:
            return is_multiple(self.now.elapsed, interval.duration)
        return bool(interval.steps and self.step % interval.steps == 0)

    def steps_to(self, interval: Interval) -> int:
        """How many steps a call may be asked for. On a duration's multiple it halts by itself."""
        return interval.steps - self.step % interval.steps if interval.steps else MOST_STEPS

    def start(self) -> None:
        """Make the state that the run starts from."""
        self.__dict__.pop("state", None)  # make room first
        self._take(self._setup.initial_state())
        self.first_step, self._until = self.step, 0.0
        self.periods = Periods(self._program, self._blocks, self.now)

    def _take(self, state: State) -> None:
        since_start = elapsed(state)
        if self._program.step_length:
            since_start = float(on_landmarks(self._program, since_start))
        self.state, self.now = state, Moment(int(state.step), since_start)

    def advance(self, steps: int) -> Samples:
        """Take up to so many steps, and at least one unless that is none.

        It halts early on a landmark, at `time.until`, and where a window of inputs ends.
        """
        first, feed, end = self.step, self._setup.feed, None
        while True:
            halt = self._call(steps, end)
            if self.step > first or not steps:
                break
            assert halt.coming
            end = feed.end_of(halt.coming, self.state)
        series = {
            name: np.asarray(each)[: self.step - first + 1] for name, each in halt.series.items()
        }
        if ELAPSED.name in series:
            since_start = on_landmarks(self._program, np.float64(series.pop(ELAPSED.name)).sum(1))
        else:
            count = self.step - first + 1 if series else 0
            since_start = (first + np.arange(count, dtype=np.float64)) * (self.state.timing[1] or 0)
        return Samples(self._model._time.start + since_start, series)

    def _call(self, steps: int, end: float | None) -> Halt:
        feed = self._setup.feed
        supply = feed.supply(self.state, end)
        own, starts = (self.state, self.periods.held), self.periods.clocks(takes_steps=steps > 0)
        horizon, count = as_words(supply.horizon, self._model.dtype), int(min(steps, supply.steps))
        with feed.streams.reading_ahead(
            self.state.inputs if steps else feed.readers, supply.step_length
        ):
            results = jax.block_until_ready(self._step(own, starts, supply.windows, count, horizon))
        state, self.periods.held, halt = results
        self._take(state)
        self._until = 0.0 if halt.until is None else float(halt.until)
        return halt

    def _windows(self) -> Windows:
        return self._setup.feed.streams.cover(
            self.state.inputs, self.now.elapsed, self.now.elapsed
        )[0]

    def recorded(self, output: int) -> Arrays:
        """The arrays for an output's record of this step, which ends the period of its means."""
        arrays = self.state.fields
        if not set(self._program.outputs[output].fields) <= arrays.keys():
            self.state, definitions = self._diagnose(self.state, self._windows())
            arrays = self.state.fields | definitions
        self.periods.note_record(output, self.now)
        return arrays | self.periods.recorded(output, self.now)

    def period_start(self, output: int) -> float:
        """The time from which the means in an output's record of the present step are taken."""
        return self._model._time.start + self.periods.starts[output].elapsed

    def copy_of_state(self) -> State:
        """One that stays whole when the run goes on."""
        return jax.tree.map(jnp.copy, self.state)

    # Checkpoints.

    def shares(self) -> Iterator[Share]:
        """This process's part of a checkpoint."""
        yield from shares_of(self._blocks, self.state.fields | self.state.history, self._saved)
        yield from self.periods.shares()
        if self._blocks.transport.process == 0:
            for name, array in self._moving_points().items():
                yield name, 0, region_from(array.shape), np.asarray(array)

    def _moving_points(self) -> Arrays:
        return {
            name: each for name, each in self.state.points.items() if name in self._program.moved
        }

    def numbers(self) -> dict[str, float]:
        """The rest of a checkpoint, which is the same on every process."""
        numbers = {name: float(value) for name, value in self.state.reports.items()}
        for key in ("elapsed", "lengths"):
            if (values := getattr(self.state.clock, key)) is not None:
                numbers |= {
                    f"clock {key} {n}": float(each) for n, each in enumerate(np.asarray(values))
                }
        return numbers | self.periods.numbers()

    def restore_copy(self, state: State) -> None:
        """Go back to a `copy_of_state`, to find the step of a fault. Means are not restored."""
        self._take(jax.tree.map(jnp.copy, state))

    def restore(self, saved: Saved) -> None:
        """Put saved arrays in the place of the state's own. Call `start` first."""
        state, blocks = self.state, self._blocks
        for name, place in self._saved.items():
            arrays = state.fields if name in state.fields else state.history
            del arrays[name]
            arrays[name] = saved_blocks(blocks, saved.read, name, place, self._model.dtype)
        points = {
            name: _like(each, saved_whole(blocks, saved.read, name, each))
            for name, each in self._moving_points().items()
        }
        reports = {
            name: jnp.asarray(saved.numbers.get(name, blank), blank.dtype)
            for name, blank in blank_reports(self._program).items()
        }
        clock = _saved_clock(state.clock, saved)
        self._take(replace(state, clock=clock, reports=reports, points=state.points | points))
        self.periods.restore(saved.read, saved.numbers)
        self.first_step = saved.first_step
        # Constant fields get their ghosts only here.
        self.state, self._until = self._refresh(self.state, self._windows()), 0.0

    def own_faults(self) -> list[Fault]:
        return own_faults(self._model, self._blocks, self.state)


def _like(array: Array, values: Any) -> Array:
    return jax.device_put(np.asarray(values, array.dtype), array.sharding)


def _saved_clock(clock: Clock, saved: Saved) -> Clock:
    restored = {"step": _like(clock.step, saved.step)}
    for key in ("elapsed", "lengths"):
        if (old := getattr(clock, key)) is not None:
            restored[key] = _like(old, [saved.numbers[f"clock {key} {n}"] for n in range(len(old))])
    return Clock(**restored)
