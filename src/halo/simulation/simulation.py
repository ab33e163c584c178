"""A model on a transport and a back end."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from ..backends.choice import choose_backend
from ..declare.display import as_html
from ..declare.model import model_rows
from ..driver.callback import Callback
from ..driver.run import run_in_memory, run_model
from ..driver.setup import Setup
from ..errors import InputError
from ..jax_support.tracing import is_traced, is_under_trace
from ..model import Model, program_of, with_program
from ..output.reading import open_output
from ..parallel.decomposition import BlockRequest
from ..program.lowering import with_movable_points
from ..schedule.split import connect_model
from ..stepping.reports import require_convergence, require_proper_steps
from ..stepping.state import Parameters, State, with_parameters
from ..stepping.stepper import Given
from .arguments import GivenParameters, as_text, checked_parameters, checked_steps, scattered_field
from .engine import Engine
from .from_state import starting_from
from .replacements import (
    GivenPoints,
    checked_functions,
    checked_point_sets,
    checked_weights,
    declared_positions,
    stored_input,
    stored_positions,
)
from .traps import Traps

if TYPE_CHECKING:
    import xarray


class Simulation:
    """`transport`, `blocks` and `backend` replace those of the model's `run` section.

    `external` has a function for each name that the model lists under that key. It is called with
    its weights and then a number for each argument, under `jax.vmap`.
    """

    def __init__(
        self,
        model: Model,
        *,
        transport: str | None = None,
        blocks: BlockRequest | None = None,
        backend: str | None = None,
        external: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"{model!r} is not a model", "Pass halo.load(path) or a halo.Model.")
        if model.dtype == "float64" and jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
            raise InputError(
                "the model is float64, and JAX would silently compute it in float32",
                'Call jax.config.update("jax_enable_x64", True) first, or set JAX_ENABLE_X64=1.',
            )
        self.model = model
        self.transport, transported, decomposition = connect_model(
            model, transport, blocks, backend
        )
        self.blocks = decomposition.blocks
        chosen = choose_backend(backend or model.run.backend, transported.process > 0)
        self.backend = chosen.name
        functions = checked_functions(model, external)
        self._new_engine = functools.partial(
            Engine, split=decomposition, transport=transported, backend=chosen, external=functions
        )
        self._program = program_of(model)
        self._engine = self._new_engine(model)
        self._engines = {frozenset(self._program.movable): self._engine}
        self._is_checked = False
        if not functions:  # else the checks must wait for their weights
            self._check_data({})
        self._traps = Traps(model, self._engine.blocks, None if functions else self._start)

    def __repr__(self) -> str:
        return (
            f"Simulation({self.model.name!r}, transport={self.transport!r}, "
            f"blocks={self.blocks}, backend={self.backend!r})"
        )

    def _repr_html_(self) -> str:
        return as_html(repr(self), model_rows(self.model))

    def run(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        overwrite: bool = False,
        resume: bool = False,
        progress: bool = True,
        state: State | None = None,
        callback: Callback | None = None,
        in_memory: bool = False,
    ) -> xarray.Dataset:
        """Run to the model's end, as `halo run` does, and open the first output.

        It starts from `state`, if there is one. `callback(state)` is called at each record, and
        stops the run by returning True. With `in_memory`, no file is written.
        """
        if in_memory and (output is not None or overwrite or resume):
            raise InputError(
                "in_memory=True writes no file, so it takes no output, overwrite or resume",
                "Leave out either those or in_memory.",
            )
        setup = self._setup_from(state)
        if in_memory:
            return run_in_memory(setup, progress=progress, callback=callback)
        path = run_model(
            setup, output, overwrite=overwrite, resume=resume, progress=progress, callback=callback
        )
        return open_output(path)

    @property
    def _setup(self) -> Setup:
        return self._setup_from(None)

    def _setup_from(self, state: State | None) -> Setup:
        """For a run from this state, or from the model's initial one."""
        engine = self._engine if state is None else self._engine_of(state)
        split = " x ".join(map(str, self.blocks.values()))
        description = f"{self.backend}, {self.transport}, blocks {split}"
        setup = Setup(
            engine.model, engine.blocks, engine.stepper, engine.feed, self._start, description
        )
        return setup if state is None else starting_from(state, setup)

    def initial_state(
        self,
        fields: Mapping[str, ArrayLike] | None = None,
        parameters: GivenParameters = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        points: GivenPoints | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> State:
        """The state at the start. All the arguments may be traced.

        `fields` and `inputs` hold whole arrays that replace the declared values, `points` has
        coordinates by set and by axis, and `weights` a pytree for each external function.
        """
        return self._converged(self._start(fields, parameters, inputs, points, weights))

    def _start(
        self,
        fields: Mapping[str, ArrayLike] | None = None,
        parameters: GivenParameters = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        points: GivenPoints | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> State:
        engine = self._engine_for(checked_point_sets(self.model, points))
        given = self._given(engine, fields, parameters, inputs, points, weights)
        if not self._is_checked and not is_under_trace(given.weights):
            self._check_data(given.weights)
        return _on_water(engine, engine.start(self._completed(engine, given)), points)

    def _check_data(self, weights: Mapping[str, Any]) -> None:
        given = self._given(self._engine, weights=weights)
        self._engine.refuse_bad_data(self._completed(self._engine, given))
        self._is_checked = True

    def _given(
        self,
        engine: Engine,
        fields: Mapping[str, ArrayLike] | None = None,
        parameters: GivenParameters = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        points: GivenPoints | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> Given:
        """The user's arguments, checked and stored as a state of this engine holds them."""
        program, blocks = engine.program, engine.blocks
        fields, inputs = (
            {as_text(self.model, name): whole for name, whole in (each or {}).items()}
            for each in (fields, inputs)
        )
        return Given(
            fields={n: scattered_field(program, blocks, n, whole) for n, whole in fields.items()},
            parameters=checked_parameters(self.model, parameters),
            inputs={n: stored_input(program, blocks, n, whole) for n, whole in inputs.items()},
            windows={},
            points=stored_positions(program, points),
            weights=checked_weights(self.model, weights),
        )

    def _completed(self, engine: Engine, given: Given) -> Given:
        """With the declared parameters and positions, wherever none is given."""
        declared, new = checked_parameters(self.model, self.model.parameters), given.parameters
        return given._replace(
            parameters=Parameters(declared.values | new.values, declared.roundings | new.roundings),
            points=declared_positions(engine.program) | given.points,
        )

    def replace(
        self,
        state: State,
        fields: Mapping[str, ArrayLike] | None = None,
        parameters: GivenParameters = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        points: GivenPoints | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> State:
        """The state with some values replaced, as for `initial_state`. It keeps its clock.

        It keeps the scheme's history too. Masks, walls and constraints apply to the new values.
        """
        old = self._engine_of(state)
        engine = self._engine_for({*old.program.movable, *checked_point_sets(self.model, points)})
        given = self._given(engine, fields, parameters, inputs, points, weights)
        if engine is not old:
            state = engine.adopt(state, old)
        state = dataclasses.replace(
            with_parameters(state, given.parameters),
            fields=state.fields | given.fields,
            inputs=state.inputs | given.inputs,
            points=declared_positions(engine.program) | state.points | given.points,
            weights=state.weights | given.weights,
        )
        changed = [*given.fields, *given.parameters.values, *given.inputs, *given.weights]
        state = engine.mended(state, [*changed, *(points or ())])
        return self._converged(_on_water(engine, state, points))

    def advance(self, state: State, steps: int, parameters: GivenParameters = None) -> State:
        """The state `steps` steps later. It keeps any new `parameters`."""
        engine, state = self._engine_of(state), self._with(state, parameters)
        count = steps if is_traced(steps) else checked_steps(self._program, state, steps)
        return self._converged(engine.take_steps(state, count, sampled=False)[0])

    def record(
        self, state: State, steps: int, parameters: GivenParameters = None
    ) -> tuple[State, dict[str, Array]]:
        """As `advance`, with the output's series: a sample of `state`, and one after each step."""
        if is_traced(steps):
            raise InputError(
                "the number of steps sets the length of the series, so it cannot be traced",
                "Make it a static argument of jit.",
            )
        engine, state = self._engine_of(state), self._with(state, parameters)
        count = checked_steps(self._program, state, steps)
        state, series = engine.take_steps(state, count, sampled=True)
        return self._converged(state), series

    def evaluate(self, expression: Any, state: State, parameters: GivenParameters = None) -> Array:
        """A number, a value for each point of a set, or a whole array. The same on every rank."""
        engine, new = self._engine_of(state), checked_parameters(self.model, parameters)
        self._traps.warn_of_stale_constraints(state.parameters, new.values)
        return engine.evaluate(as_text(self.model, expression), with_parameters(state, new))

    def gather(self, state: State) -> dict[str, NDArray[Any]]:
        """Each field as a whole NumPy array, on every process."""
        blocks = self._engine_of(state).blocks
        if is_traced(state.fields):
            raise InputError(
                "gather gives NumPy arrays, so it cannot be under jit, grad or vmap",
                "Use evaluate(name, state), which gives a whole array too.",
            )
        return {
            name: blocks.gather(state.fields[name], placement.place)
            for name, placement in self._program.fields.items()
        }

    def _converged(self, state: State) -> State:
        """The state, unless a solve or a step is known to have failed. Under jit it is NaN."""
        if not is_traced((state.reports, state.fields)):
            require_convergence(self._program, state)
            require_proper_steps(state)
        return state

    def _engine_for(self, movable: Collection[str]) -> Engine:
        """The one whose states hold the positions of these sets. Fixed points are quicker."""
        if (names := frozenset({*self._program.movable, *movable})) not in self._engines:
            with self.model._source.blame():
                program = with_movable_points(self._program, names)
            self._engines[names] = self._new_engine(with_program(self.model, program))
        return self._engines[names]

    def _engine_of(self, state: object) -> Engine:
        if not isinstance(state, State):
            raise InputError(
                f"a {type(state).__name__} is not a state",
                "Pass what initial_state or advance returns. record returns (state, series).",
            )
        held = {name.partition("@")[0] for name in state.points}
        engine = self._engine_for(held & self.model.points.keys())
        if state.layout != engine.stepper.layout:
            raise InputError(
                "this state belongs to a simulation with other arrays, another split or back end",
                "Move its fields over with initial_state(fields=other.gather(state)).",
            )
        return engine

    def _with(self, state: State, parameters: GivenParameters) -> State:
        """The state with new parameters, which its coasts and constant fields' walls may read."""
        engine, new = self._engine_of(state), checked_parameters(self.model, parameters)
        self._traps.warn_of_moved_masks(state.parameters, new.values)
        self._traps.warn_of_stale_constraints(state.parameters, new.values)
        state = dataclasses.replace(with_parameters(state, new), timing=engine.stepper.timing)
        if self._program.read_by_steady_arrays.isdisjoint(new.values):
            return state
        return engine.refresh(state)


def _on_water(engine: Engine, state: State, points: GivenPoints | None) -> State:
    """The state, unless some of the points that were given are known to be on land."""
    if points and not is_traced(state):
        engine.refuse_dry_points(lambda: state)
    return state
