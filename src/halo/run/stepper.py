"""The traced side of a simulation: pure functions from state to state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..backends.choice import Backend
from ..evaluation import Evaluator
from ..exchange.blocks import Blocks
from ..exchange.plan import plan_wall_faces
from ..model.model import Model
from ..model.stage import Stage
from ..model.stepping import field_of
from ..stencil import names
from .loop import TimeLoop
from .state import State

Arrays = dict[str, Array]


class Stepper:
    def __init__(self, model: Model, blocks: Blocks, backend: Backend) -> None:
        self._program, self._blocks, self._backend = model._program, blocks, backend
        self._dtype, self._dt = np.dtype(model.dtype), model.time.dt
        self._loop = TimeLoop(self._program, blocks, backend)

    def start(self, given: Arrays, parameters: Arrays) -> State:
        """The state at step 0. `given` holds blocks that replace fields' initial expressions."""

        def on_block(state: State) -> tuple[State, Arrays]:
            program = self._program
            arrays = {name: self._zeros() for name in program.fields} | state.fields
            for stage in (*program.initial_stages(given), program.constants):
                arrays = self._run(stage, arrays, state)
            history = {name: self._zeros() for name in program.history}
            return self._settled(replace(state, fields=arrays, history=history)), {}

        return self._on_blocks(on_block, State(given, {}, parameters, jnp.int32(0)))[0]

    def reparameterise(self, state: State, parameters: Arrays) -> State:
        """The state with new parameters, which the walls of constant fields may read."""

        def on_block(state: State) -> tuple[State, Arrays]:
            return replace(
                state, fields=self._run(self._program.constants, state.fields, state)
            ), {}

        return self._on_blocks(on_block, replace(state, parameters=state.parameters | parameters))[
            0
        ]

    def advance(self, state: State, steps: Array | int) -> State:
        def on_block(state: State, steps: Array) -> tuple[State, Arrays]:
            def run(stage: Stage, arrays: Mapping[str, Array], number: Array) -> Arrays:
                return self._run(stage, arrays, replace(state, step=number))

            scratch = {name: state.fields[field_of(name)] for name in self._program.scratch}
            end = state.step + steps
            arrays = state.fields | state.history | scratch
            arrays = self._loop(run, arrays, state.step, steps)
            fields, history = ({n: arrays[n] for n in old} for old in (state.fields, state.history))
            return self._settled(State(fields, history, state.parameters, end)), {}

        return self._on_blocks(on_block, state, jnp.asarray(steps, jnp.int32))[0]

    def diagnose(self, state: State) -> tuple[State, Arrays]:
        """The recorded definitions. The state comes back too, so that it need not be copied."""

        def on_block(state: State) -> tuple[State, Arrays]:
            stage = self._program.diagnostics
            blank = {name: self._zeros() for name in stage.outputs}
            arrays = self._run(stage, state.fields | blank, state)
            fields = {name: arrays.pop(name) for name in state.fields}
            return replace(state, fields=fields), arrays

        return self._on_blocks(on_block, state)

    def _on_blocks(
        self, function: Callable[..., tuple[State, Arrays]], state: State, *shared: Any
    ) -> tuple[State, Arrays]:
        def mapped(arrays: tuple[Arrays, Arrays], common: tuple[Any, ...]) -> tuple[Any, Array]:
            new, others = function(State(*arrays, *common[:2]), *common[2:])
            return (new.fields, new.history, others), new.step

        (fields, history, others), step = self._blocks.transport.map(mapped)(
            (state.fields, state.history), (state.parameters, state.step, *shared)
        )
        return State(fields, history, state.parameters, step), others

    def _zeros(self) -> Array:
        return jnp.zeros(self._blocks.storage.shape, self._dtype)

    def _evaluator(self, state: State) -> Evaluator:
        clock = {
            names.STEP: state.step.astype(self._dtype),
            names.TIME_STEP: jnp.asarray(self._dt, self._dtype),
        }
        given = state.parameters | clock
        return Evaluator(self._blocks, self._program.scope, self._backend, self._dtype, given)

    def _run(self, stage: Stage, arrays: Mapping[str, Array], state: State) -> Arrays:
        storage, evaluator = self._blocks.storage, self._evaluator(state)
        arrays = evaluator.exchange(stage.plan(storage), arrays, stage.time)
        return arrays | evaluator.run(stage.kernel(storage), arrays) if stage.outputs else arrays

    def _settled(self, state: State) -> State:
        """The state with its Dirichlet wall faces at their values, ready to be read."""
        plan = plan_wall_faces(self._blocks.storage, self._program.fields)
        fields = self._evaluator(state).exchange(plan, state.fields, self._program.now)
        return replace(state, fields=fields)
