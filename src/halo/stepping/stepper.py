"""The traced side of a simulation: pure functions from one state to another."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..declare.time import fixed_step
from ..interpreter.clock import Clock
from ..interpreter.graphs import Graphs
from ..interpreter.interpreter import picked
from ..jax_support.words import as_words
from ..parallel.blocks import Blocks
from ..program.stage import Query
from ..schedule.routine import Routine
from ..schedule.schedule import Schedule
from .block import OnBlock, Statistics, updated
from .loops import CountedLoop, HaltingLoop, Loop, ReversibleLoop
from .reports import blank_reports
from .restoring import restored
from .state import Arrays, Parameters, State
from .step_length import ComingStep

_STATES_PER_ROOT_OF_STEPS = 3.5


class Given(NamedTuple):
    """What a state is made from, in the form in which it holds that."""

    fields: Arrays
    """Those that replace initial values."""
    parameters: Parameters
    inputs: Arrays
    windows: Arrays
    points: Arrays
    weights: dict[str, Any]


class Halt(NamedTuple):
    """How a halting loop has ended."""

    series: Arrays
    """If the step follows the state, the clock's words are among them, under `ELAPSED`."""
    coming: ComingStep | None
    until: Array | None


class _Result(NamedTuple):
    """What a function on one block returns."""

    state: State
    per_block: Arrays = {}  # noqa: RUF012
    shared: Any = None


class Stepper:
    """Runs a schedule's routines on all blocks. Its methods are for `jax.jit`."""

    def __init__(
        self, schedule: Schedule, blocks: Blocks, external: Mapping[str, Callable[..., Any]]
    ) -> None:
        self.schedule, self._program, self._blocks = schedule, schedule.program, blocks
        program, model = self._program, self._program.model
        self._dtype = np.dtype(model.dtype)
        self._block = OnBlock(schedule, Graphs(blocks, schedule.backend, self._dtype, external))
        places = {name: each.place for name, each in program.fields.items()}
        points = {name: each.count for name, each in program.movable.items()}
        carried = (program.history, program.stored_masks, list(model.inputs), points)
        arrays = (places, carried, program.reports, bool(program.step_length), model.dtype)
        self.timing = model._time.start, fixed_step(model._time)
        self.layout = repr((arrays, type(blocks.transport).__name__, blocks.storage))

    def start(self, routine: Routine, given: Given) -> State:
        """The state at step 0, by the routine from `schedule_start` for the fields given."""
        program = self._program

        def zeros(names: Iterable[str]) -> Arrays:
            shapes = {n: self._blocks.storage.shape_along(program.arrays[n].axes) for n in names}
            return {name: jnp.zeros(shape, self._dtype) for name, shape in shapes.items()}

        def on_block(state: State) -> _Result:
            fields = zeros(program.fields) | state.fields
            history, masks = zeros(program.history), zeros(program.stored_masks)
            blank = replace(state, fields=fields, history=history, masks=masks)
            state = self._block.after(routine, blank)
            return _Result(self._with_first_step(routine, blank, state))

        clock = Clock(jnp.int32(0))
        if program.step_length:
            clock = Clock(
                clock.step, jnp.asarray(as_words(0, self._dtype)), jnp.ones(3, self._dtype)
            )
        velocities = {
            each.name: jnp.zeros(each.points, self._dtype) for each in program.point_history
        }
        state = State(
            fields=given.fields,
            history={},
            masks={},
            parameters=given.parameters.values,
            clock=clock,
            inputs=given.inputs,
            roundings=given.parameters.roundings,
            reports=blank_reports(program),
            points=given.points | velocities,
            weights=given.weights,
            windows=given.windows,
            timing=self.timing,
            layout=self.layout,
        )
        state = self._on_blocks(on_block, state).state
        kept = [*program.model.inputs, *(metric.name for metric in program.metrics)]
        return replace(state, inputs=picked(given.inputs, kept))

    def _with_first_step(self, routine: Routine, blank: State, state: State) -> State:
        """If the step follows the state, `dt` at the start is the length of the first."""
        if not self.schedule.step_length:
            return state
        values = self._block.run(self.schedule.step_length, state)
        length = self._block.coming_step(values, state.clock).length
        is_first = (state.step == 0) & (length > 0)
        assert state.clock.lengths is not None
        clock = state.clock._replace(lengths=jnp.where(is_first, length, state.clock.lengths))
        if self._program.start_reads_dt:  # it has just been made with another length
            return self._block.after(routine, replace(blank, clock=clock))
        return replace(state, clock=clock)

    def mend(self, routine: Routine, state: State) -> State:
        """The state after the routine from `schedule_replacement`."""

        def on_block(own: State) -> _Result:
            return _Result(self._with_first_step(routine, own, self._block.after(routine, own)))

        return self._on_blocks(on_block, state).state

    def refresh(self, state: State) -> State:
        """The state with its walls filled anew, after a restart or a change of parameters."""

        def on_block(own: State) -> _Result:
            return _Result(self._block.after(self.schedule.refresh, own))

        return self._on_blocks(on_block, state).state

    def adopt(self, state: State, old: Blocks) -> State:
        """A state of the same model on other blocks, stored on these. Its ghosts are not filled."""

        def on_block(own: State) -> _Result:
            own = restored(self._program, own, old, self._blocks)
            return _Result(own, per_block=own.inputs)

        state, inputs, _ = self._on_blocks(on_block, state)
        return replace(state, inputs=inputs, layout=self.layout)

    def advance(self, state: State, steps: Array | int) -> State:
        """The state a traced number of steps later."""
        routine = self.schedule.round
        in_pairs = routine.steps == 1 and bool(self.schedule.trimmed) and not routine.messages
        loop = functools.partial(CountedLoop, in_pairs=in_pairs)
        return self._looped(state, routine, loop, steps, False)[0]

    def record(self, state: State, steps: Array | int, capacity: int) -> tuple[State, Arrays]:
        """As `advance`, with the series of this state and of up to `capacity` that follow."""
        loop = functools.partial(CountedLoop, capacity=capacity)
        return self._looped(state, self.schedule.steps_for(sampled=True), loop, steps, True)

    def checkpointed(self, state: State, steps: int, sampled: bool) -> tuple[State, Arrays]:
        """As `record` or `advance`, in a form that reverse mode can go back through."""
        routine, states = self.schedule.steps_for(sampled), self._states_to_keep(steps)
        # Going back takes up to a state for each step of a round, besides those between rounds.
        if routine.steps > min(steps, states - 2 * math.sqrt(steps / routine.steps)):
            routine = self.schedule.step
        loop = ReversibleLoop(steps, states - routine.steps)
        return self._looped(state, routine, lambda _: loop, steps, sampled)

    def _states_to_keep(self, steps: int) -> float:
        """How many states a gradient through so many steps may hold."""
        program, megabytes = self._program, self._program.model.run.gradient_memory
        if megabytes == "auto":
            return _STATES_PER_ROOT_OF_STEPS * math.sqrt(steps)
        arrays = (program.arrays[name] for name in (*program.equations.changing, *program.history))
        numbers = sum(math.prod(self._blocks.storage.shape_along(each.axes)) for each in arrays)
        return megabytes * 1e6 / max(1, numbers * self._dtype.itemsize)

    def _looped(
        self,
        state: State,
        routine: Routine,
        loop: Callable[[Array], Loop],
        steps: Array | int,
        sampled: bool,
    ) -> tuple[State, Arrays]:
        def on_block(own: State, steps: Array) -> _Result:
            own, _, series = self._block.take_steps(own, routine, loop(steps), sampled)
            return _Result(own, shared=series)

        state, _, series = self._on_blocks(on_block, state, jnp.asarray(steps, jnp.int32))
        return state, series

    def until_halt(
        self,
        state: State,
        steps: Array | int,
        horizon: Array,
        capacity: int | None,
        statistics: Statistics | None = None,
    ) -> tuple[State, Arrays, Halt]:
        """Takes up to so many steps in a `HaltingLoop`. Also returns the new accumulators."""

        def on_block(
            own: State, held: Arrays, steps: Array, horizon: Array, records: Any
        ) -> _Result:
            loop = HaltingLoop(steps, capacity or 0, horizon)
            kept = Statistics(held, records) if held else None
            step, sampled = self.schedule.step, capacity is not None
            own, carry, series = self._block.take_steps(own, step, loop, sampled, kept)
            return _Result(own, carry.statistics, Halt(series, carry.coming, carry.until))

        held, records = statistics or ({}, ())
        shared = jnp.asarray(steps, jnp.int32), horizon, records
        return self._on_blocks(on_block, state, *shared, per_block=held)

    def diagnose(self, state: State) -> tuple[State, Arrays]:
        """The recorded definitions. The state comes back too, so that it need not be copied."""

        def on_block(state: State) -> _Result:
            values = self._block.run(self.schedule.diagnose, state)
            definitions = picked(values, self._program.diagnostics.assigned)
            return _Result(updated(state, values), per_block=definitions)

        state, definitions, _ = self._on_blocks(on_block, state)
        return state, definitions

    def evaluate(self, state: State, query: Query, routine: Routine, blocks: Blocks) -> Arrays:
        """A query's values, by its routine, which may need the wider storage of other `blocks`."""
        wide = replace(self._block, graphs=replace(self._block.graphs, blocks=blocks))

        def on_block(own: State) -> _Result:
            values = wide.run(routine, restored(self._program, own, self._blocks, blocks))
            return _Result(replace(own, fields={}, masks={}), shared=wide.answers(query, values))

        return self._on_blocks(on_block, replace(state, history={})).shared

    def _on_blocks(
        self,
        function: Callable[..., _Result],
        state: State,
        *shared: Any,
        per_block: Arrays | None = None,
    ) -> _Result:
        """Call a function with each block's state, its part of `per_block`, and what is shared."""

        def mapped(own: tuple[Arrays, ...], common: tuple[Any, ...]) -> tuple[Any, Any]:
            (fields, history, masks, inputs, *further), (rest, *others) = own, common
            part = replace(rest, fields=fields, history=history, masks=masks, inputs=inputs)
            new, per_block, shared = function(part, *further, *others)
            common = (new.clock, new.reports, new.points, shared)
            return (new.fields, new.history, new.masks, per_block), common

        rest = replace(state, fields={}, history={}, masks={}, inputs={})
        own = [state.fields, state.history, state.masks, state.inputs]
        own += [] if per_block is None else [per_block]
        own, common = self._blocks.transport.map(mapped)(own, (rest, *shared))
        (fields, history, masks, results), (clock, reports, points, answer) = own, common
        state = replace(state, fields=fields, history=history, masks=masks)
        return _Result(replace(state, clock=clock, reports=reports, points=points), results, answer)
