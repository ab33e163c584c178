"""The traced side of a simulation: pure functions from state to state."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..backends.choice import Backend
from ..exchange.plan import plan_wall_faces
from ..grid.axes import Location
from ..interpreter.evaluator import Computed, Evaluator
from ..language import names
from ..language.inputs import array_name
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..program.program import Query
from ..program.stage import Stage
from ..program.stepping import field_of
from ..schedule.temporal_blocking import steps_per_exchange
from .layers import repadded, whole, with_harmless_slack
from .loop import Rounds, TimeLoop
from .reverse import checkpointed_scan
from .state import State

Arrays = dict[str, Array]


class _Result(NamedTuple):
    state: State
    per_block: Arrays | None = None
    shared: Arrays | None = None


class Stepper:
    def __init__(self, model: Model, blocks: Blocks, backend: Backend) -> None:
        self._program, self._blocks, self._backend = program_of(model), blocks, backend
        self._dtype, self._dt = np.dtype(model.dtype), model.time.dt
        self._declared_inputs = list(model.inputs)
        places = {name: each.location for name, each in self._program.fields.items()}
        arrays = (places, self._program.history, self._declared_inputs, model.dtype)
        self.layout = repr((arrays, type(blocks.transport).__name__, blocks.storage))
        pace = steps_per_exchange(model, blocks.storage.decomposition, backend.name)
        self._loop = TimeLoop(self._program, blocks, pace)

    def start(self, given: Arrays, parameters: Arrays, inputs: Arrays) -> State:
        """The state at step 0. `given` holds blocks that replace fields' initial values."""

        def on_block(state: State) -> _Result:
            program = self._program
            arrays = {name: self._zeros() for name in program.fields} | state.fields
            for stage in program.initial_stages(given):
                arrays = self._run(stage, arrays, state)
            arrays = self._settled(replace(state, fields=arrays), masked=False).fields
            for name, placement in program.fields.items():
                arrays[name] = with_harmless_slack(self._blocks, arrays[name], placement.location)
            arrays = self._run(program.constants, arrays, state)
            history = {name: self._zeros() for name in program.history}
            return _Result(self._settled(replace(state, fields=arrays, history=history)))

        state = self._on_blocks(on_block, State(given, {}, parameters, jnp.int32(0), inputs)).state
        inputs = {name: inputs[name] for name in self._declared_inputs}
        return replace(state, inputs=inputs, layout=self.layout)

    def reparameterise(self, state: State, parameters: Arrays) -> State:
        """The state with new parameters, which the walls of constant fields may read."""

        def on_block(state: State) -> _Result:
            fields = self._run(self._program.constants, state.fields, state)
            return _Result(self._settled(replace(state, fields=fields)))

        state = replace(state, parameters=state.parameters | parameters)
        return self._on_blocks(on_block, state).state

    def advance(self, state: State, steps: Array | int) -> State:
        def on_block(state: State, steps: Array) -> _Result:
            at = functools.partial(self._evaluator, state)
            arrays = self._loop.advance(at, self._working_arrays(state), state.step, steps)
            return _Result(self._after(state, arrays, steps))

        return self._on_blocks(on_block, state, jnp.asarray(steps, jnp.int32)).state

    def record(
        self, state: State, steps: Array | int, capacity: int | None = None
    ) -> tuple[State, Arrays]:
        """As `advance`, with the series of this state and of each that follows.

        With a `capacity`, `steps` may be traced, and the samples after the last are padding.
        """
        rows = 1 + (int(steps) if capacity is None else capacity)

        def on_block(state: State, steps: Array) -> _Result:
            take_step = self._single_steps(state)

            def step(count: Array, carry: tuple[Arrays, Arrays]) -> tuple[Arrays, Arrays]:
                number = state.step + count
                arrays = take_step(carry[0], number)
                arrays, samples = self._sample(state, arrays, number + 1)
                return arrays, {n: carry[1][n].at[count + 1].set(v) for n, v in samples.items()}

            arrays, first = self._sample(state, self._working_arrays(state), state.step)
            series = {name: jnp.broadcast_to(v, (rows, *v.shape)) for name, v in first.items()}
            arrays, series = lax.fori_loop(
                jnp.int32(0), steps, step, (take_step.enter(arrays), series)
            )
            return _Result(self._after(state, take_step.leave(arrays), steps), shared=series)

        state, _, series = self._on_blocks(on_block, state, jnp.asarray(steps, jnp.int32))
        return state, series or {}

    def checkpointed(self, state: State, steps: int, sampled: bool) -> tuple[State, Arrays]:
        """As `record` or `advance`, in a form that reverse mode can go back through."""
        carried = (*self._program.changing, *self._program.history)

        def on_block(state: State) -> _Result:
            take_step = self._single_steps(state)

            def sample(arrays: Arrays, number: Array) -> Arrays:
                return self._sample(state, arrays, number)[1] if sampled else {}

            def step(changing: Arrays, number: Array) -> tuple[Arrays, Arrays]:
                arrays = take_step(self._working_arrays(state, changing), number)
                return {name: arrays[name] for name in carried}, sample(arrays, number + 1)

            arrays = take_step.enter(state.fields | state.history)
            numbers = state.step + jnp.arange(steps, dtype=state.step.dtype)
            last, later = checkpointed_scan(step, {n: arrays[n] for n in carried}, numbers)
            first = sample(arrays, state.step)
            series = {name: jnp.concatenate([first[name][None], later[name]]) for name in first}
            return _Result(self._after(state, take_step.leave(arrays | last), steps), shared=series)

        state, _, series = self._on_blocks(on_block, state)
        return state, series or {}

    def diagnose(self, state: State) -> tuple[State, Arrays]:
        """The recorded definitions. The state comes back too, so that it need not be copied."""

        def on_block(state: State) -> _Result:
            stage = self._program.diagnostics
            blank = {name: self._zeros() for name in stage.outputs}
            arrays = self._run(stage, state.fields | blank, state)
            fields = {name: arrays.pop(name) for name in state.fields}
            return _Result(self._walls_masked(replace(state, fields=fields)), arrays)

        state, definitions, _ = self._on_blocks(on_block, state)
        return state, definitions or {}

    def evaluate(self, state: State, query: Query, blocks: Blocks) -> Array:
        """The query's one value. `blocks` has room for its halos, and holds the state's inputs."""
        ((name, node),) = query.values.items()
        location: Location | None = query.locations[name]

        def on_block(state: State) -> _Result:
            evaluator = replace(self._evaluator(state, state.step), blocks=blocks)
            arrays = {
                field: repadded(array, self._blocks.storage, blocks.storage)
                for field, array in state.fields.items()
            }
            arrays = evaluator.exchange(
                query.exchange.plan(blocks.storage), arrays, self._program.now
            )
            if location is None:
                value = jnp.broadcast_to(evaluator.off_grid(node, arrays, {}), query.shapes[name])
            else:
                value = whole(blocks, evaluator.on_grid(node, location, arrays, {}), location)
            return _Result(replace(state, fields={}), shared={name: value})

        return (self._on_blocks(on_block, replace(state, history={})).shared or {})[name]

    def _on_blocks(self, function: Callable[..., _Result], state: State, *shared: Any) -> _Result:
        def mapped(own: tuple[Arrays, ...], common: tuple[Any, ...]) -> tuple[Any, Any]:
            (fields, history, inputs), (parameters, step, *others) = own, common
            new = function(State(fields, history, parameters, step, inputs), *others)
            return (new.state.fields, new.state.history, new.per_block), (
                new.state.step,
                new.shared,
            )

        (fields, history, per_block), (step, common) = self._blocks.transport.map(mapped)(
            (state.fields, state.history, state.inputs), (state.parameters, state.step, *shared)
        )
        return _Result(replace(state, fields=fields, history=history, step=step), per_block, common)

    # On one block.

    def _zeros(self) -> Array:
        return jnp.zeros(self._blocks.storage.shape, self._dtype)

    def _evaluator(self, state: State, step: Array) -> Evaluator:
        given = {
            **state.parameters,
            **{array_name(name): array for name, array in state.inputs.items()},
            names.STEP: step.astype(self._dtype),
            names.TIME_STEP: jnp.asarray(self._dt, self._dtype),
        }
        return Evaluator(self._blocks, self._program.scope, self._backend, self._dtype, given)

    def _run(self, stage: Stage, arrays: Mapping[str, Array], state: State) -> Arrays:
        storage, evaluator = self._blocks.storage, self._evaluator(state, state.step)
        arrays = evaluator.exchange(stage.plan(storage), arrays, stage.time)
        return arrays | evaluator.run(stage.kernel(storage), arrays) if stage.outputs else arrays

    def _working_arrays(self, state: State, newer: Arrays | None = None) -> Arrays:
        arrays = state.fields | state.history | (newer or {})
        return arrays | {name: arrays[field_of(name)] for name in self._program.scratch}

    def _single_steps(self, state: State) -> Rounds:
        return self._loop.single_steps(functools.partial(self._evaluator, state), state.fields)

    def _sample(self, state: State, arrays: Arrays, number: Array) -> tuple[Arrays, Arrays]:
        """The arrays with the ghosts that the series read, and the series."""
        query, evaluator = self._program.sampling, self._evaluator(state, number)
        arrays = self._run(query.exchange, arrays, replace(state, step=number))
        computed: Computed = {}
        return arrays, {
            name: jnp.broadcast_to(evaluator.off_grid(node, arrays, computed), query.shapes[name])
            for name, node in query.values.items()
        }

    def _after(self, state: State, arrays: Arrays, steps: Array | int) -> State:
        fields, history = ({n: arrays[n] for n in old} for old in (state.fields, state.history))
        return self._settled(
            replace(state, fields=fields, history=history, step=state.step + steps)
        )

    def _settled(self, state: State, masked: bool = True) -> State:
        """The state with its Dirichlet wall faces at their values, ready to be read."""
        plan = plan_wall_faces(self._blocks.storage, self._program.fields)
        fields = self._evaluator(state, state.step).exchange(plan, state.fields, self._program.now)
        state = replace(state, fields=fields)
        return self._walls_masked(state) if masked else state

    def _walls_masked(self, state: State) -> State:
        return replace(state, fields=self._run(self._program.wall_masks, state.fields, state))
