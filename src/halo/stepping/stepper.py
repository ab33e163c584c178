"""The traced side of a simulation: pure functions from one state to another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..backends.passes.trimming import trimmed, untrimmed
from ..interpreter.clock import Clock
from ..interpreter.graphs import Graphs
from ..interpreter.interpreter import Interpreter, picked
from ..language.quantities import TIME_STEP, Parameter
from ..parallel.blocks import Blocks
from ..parallel.repadding import repadded, whole
from ..program.stage import Answer, Query
from ..schedule.routine import Routine
from ..schedule.schedule import Schedule
from .loops import Loop, RecordingLoop, ReversibleLoop, RoundLoop
from .reports import blank_reports
from .state import Arrays, Parameters, State


class _Result(NamedTuple):
    """What a function on one block returns."""

    state: State
    per_block: Arrays = {}  # noqa: RUF012
    shared: Arrays = {}  # noqa: RUF012


class Stepper:
    """Runs a schedule's routines on all blocks. Its methods are for `jax.jit`."""

    def __init__(self, schedule: Schedule, blocks: Blocks) -> None:
        self.schedule, self._program, self._blocks = schedule, schedule.program, blocks
        model = self._program.model
        self._graphs = Graphs(blocks, schedule.backend, np.dtype(model.dtype))
        places = {name: each.place for name, each in self._program.fields.items()}
        carried = (
            self._program.history,
            self._program.stored_masks,
            list(model.inputs),
            self._program.reports,
        )
        arrays = (places, carried, model.dtype)
        self.layout = repr((arrays, type(blocks.transport).__name__, blocks.storage))

    def start(
        self, routine: Routine, given: Arrays, parameters: Parameters, inputs: Arrays
    ) -> State:
        """The state at step 0, by the routine from `schedule_start` for the fields `given`."""
        program = self._program

        def zeros(names: Iterable[str]) -> Arrays:
            shapes = {n: self._blocks.storage.shape_along(program.arrays[n].axes) for n in names}
            return {name: jnp.zeros(shape, self._graphs.dtype) for name, shape in shapes.items()}

        def on_block(state: State) -> _Result:
            fields = zeros(program.fields) | state.fields
            history, masks = zeros(program.history), zeros(program.stored_masks)
            state = replace(state, fields=fields, history=history, masks=masks)
            return _Result(_updated(state, self._run(routine, state)))

        state = State(
            fields=given,
            history={},
            masks={},
            parameters=parameters.values,
            clock=Clock(jnp.int32(0)),
            inputs=inputs,
            roundings=parameters.roundings,
            reports=blank_reports(program),
            layout=self.layout,
        )
        state = self._on_blocks(on_block, state).state
        kept = [*program.model.inputs, *(metric.name for metric in program.metrics)]
        return replace(state, inputs=picked(inputs, kept))

    def refresh(self, state: State) -> State:
        """The state with its walls filled anew, after a restart or a change of parameters."""

        def on_block(state: State) -> _Result:
            return _Result(_updated(state, self._run(self.schedule.refresh, state)))

        return self._on_blocks(on_block, state).state

    def advance(self, state: State, steps: Array | int) -> State:
        """The state a traced number of steps later."""
        routine = self.schedule.round
        in_pairs = routine.steps == 1 and bool(self.schedule.trimmed) and not routine.messages

        def on_block(state: State, steps: Array) -> _Result:
            return self._take_steps(state, RoundLoop(steps, routine.steps, in_pairs), False)

        return self._on_blocks(on_block, state, jnp.asarray(steps, jnp.int32)).state

    def record(self, state: State, steps: Array | int, capacity: int) -> tuple[State, Arrays]:
        """As `advance`, with the series of this state and of up to `capacity` that follow."""

        def on_block(state: State, steps: Array) -> _Result:
            return self._take_steps(state, RecordingLoop(steps, capacity), True)

        state, _, series = self._on_blocks(on_block, state, jnp.asarray(steps, jnp.int32))
        return state, series

    def checkpointed(self, state: State, steps: int, sampled: bool) -> tuple[State, Arrays]:
        """As `record` or `advance`, in a form that reverse mode can go back through."""

        def on_block(state: State) -> _Result:
            return self._take_steps(state, ReversibleLoop(steps), sampled)

        state, _, series = self._on_blocks(on_block, state)
        return state, series

    def diagnose(self, state: State) -> tuple[State, Arrays]:
        """The recorded definitions. The state comes back too, so that it need not be copied."""

        def on_block(state: State) -> _Result:
            values = self._run(self.schedule.diagnose, state)
            definitions = picked(values, self._program.diagnostics.assigned)
            return _Result(_updated(state, values), per_block=definitions)

        state, definitions, _ = self._on_blocks(on_block, state)
        return state, definitions

    def evaluate(self, state: State, query: Query, routine: Routine, blocks: Blocks) -> Arrays:
        """A query's values, by its routine. The state's inputs must be stored as `blocks` are."""
        graphs = replace(self._graphs, blocks=blocks)

        def on_block(state: State) -> _Result:
            old, new = self._blocks.storage, blocks.storage
            arrays = {
                name: repadded(array, self._program.arrays[name].axes, old, new)
                for name, array in (state.fields | state.masks).items()
            }
            values = self._values(state) | arrays
            values = Interpreter(routine, graphs, values, state.clock)({}, state.clock)
            return _Result(
                replace(state, fields={}, masks={}), shared=_answers(query, graphs, values)
            )

        return self._on_blocks(on_block, replace(state, history={})).shared

    def _on_blocks(self, function: Callable[..., _Result], state: State, *shared: Any) -> _Result:
        """Call a function with each block's part of the state."""

        def mapped(own: tuple[Arrays, ...], common: tuple[Any, ...]) -> tuple[Any, Any]:
            (fields, history, masks, inputs), (rest, *others) = own, common
            part = replace(rest, fields=fields, history=history, masks=masks, inputs=inputs)
            new, per_block, shared = function(part, *others)
            return (new.fields, new.history, new.masks, per_block), (new.clock, new.reports, shared)

        rest = replace(state, fields={}, history={}, masks={}, inputs={})
        own = (state.fields, state.history, state.masks, state.inputs)
        own, (clock, reports, common) = self._blocks.transport.map(mapped)(own, (rest, *shared))
        fields, history, masks, per_block = own
        state = replace(
            state, fields=fields, history=history, masks=masks, clock=clock, reports=reports
        )
        return _Result(state, per_block, common)

    # On one block.

    def _values(self, state: State) -> dict[str, Any]:
        """The value of each quantity that a routine starts from. The time step is exact."""
        roundings = {Parameter(name).rounding.name: each for name, each in state.roundings.items()}
        arrays = state.fields | state.history | state.masks | state.inputs | state.reports
        return (
            arrays | state.parameters | roundings | {TIME_STEP.name: self._program.model._time.dt}
        )

    def _interpreter(self, routine: Routine, state: State) -> Interpreter:
        return Interpreter(routine, self._graphs, self._values(state), state.clock)

    def _run(self, routine: Routine, state: State) -> Arrays:
        return self._interpreter(routine, state)({}, state.clock)

    def _take_steps(self, state: State, loop: Loop, sampled: bool) -> _Result:
        """The time loop. Every kind of loop repeats the same body."""
        schedule, program = self.schedule, self._program
        routine = schedule.round if isinstance(loop, RoundLoop) else schedule.step
        if routine.steps > 1:
            state = _updated(state, self._run(schedule.deepen, state))
        take_steps = self._interpreter(routine, state)
        sample = self._interpreter(schedule.sample, state) if sampled else None

        def with_scratch(arrays: Arrays) -> Arrays:
            # A scheme's arrays start as copies of their fields, whose ghosts are harmless.
            return {each.name: arrays[each.field] for each in program.scratch} | arrays

        def sampled_at(arrays: Arrays, clock: Clock) -> tuple[Arrays, Arrays]:
            if sample is None:
                return picked(arrays, carried), {}
            values = sample(arrays, clock)
            return picked(values, carried), _answers(program.sampling, self._graphs, values)

        def body(arrays: Arrays, done: Array, steps: Array | int) -> tuple[Arrays, Arrays]:
            clock = state.clock.after(done)
            values = take_steps(with_scratch(arrays), clock, steps)
            return sampled_at(values, clock.after(steps))

        if isinstance(loop, ReversibleLoop):  # it keeps many copies of all that it carries
            carried = [*program.equations.changing, *program.history]
        else:
            written = routine.written | schedule.sample.written if sampled else routine.written
            carried = [name for name in program.arrays if name in written]
        carried += program.reports
        cut = schedule.trimmed if routine is schedule.step else {}
        arrays = with_scratch(state.fields | state.history | state.reports)
        arrays |= {name: trimmed(kernel, arrays[name]) for name, kernel in cut.items()}
        arrays, series = loop.run(body, *sampled_at(arrays, state.clock))
        arrays |= {name: untrimmed(kernel, arrays[name]) for name, kernel in cut.items()}

        state = replace(_updated(state, arrays), clock=state.clock.after(loop.steps))
        return _Result(_updated(state, self._run(schedule.settle, state)), shared=series)


def _updated(state: State, values: Mapping[str, Array]) -> State:
    """The state with those of its arrays that `values` has replaced."""
    fields, history, masks, reports = (
        {name: values.get(name, old) for name, old in arrays.items()}
        for arrays in (state.fields, state.history, state.masks, state.reports)
    )
    return replace(state, fields=fields, history=history, masks=masks, reports=reports)


def _answers(query: Query, graphs: Graphs, values: Arrays) -> Arrays:
    """A query's values, each the same on every block."""

    def shared(answer: Answer) -> Array:
        value = graphs.value(answer.quantity, values)
        if answer.place is None:
            return jnp.broadcast_to(value, answer.shape)
        return whole(graphs.blocks, value, answer.place)

    return {name: shared(answer) for name, answer in query.answers.items()}
