"""A model on a transport and a back end."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from ..backends.choice import choose_backend
from ..declare.display import as_html
from ..declare.model import model_rows
from ..driver.preflight import preflight
from ..driver.run import run_model
from ..driver.setup import Setup
from ..errors import InputError
from ..jax_support.tracing import awaited, is_traced
from ..language.inputs import inputs_of
from ..model import Model, program_of
from ..output.reading import open_output
from ..parallel.blocks import Blocks
from ..parallel.decomposition import BlockRequest
from ..parallel.transport import load_transport
from ..program.stage import Query, Stage
from ..schedule.schedule import make_schedule, schedule_query
from ..schedule.split import split_model, transport_for
from ..stepping.compiled import CompiledStepper
from ..stepping.reports import require_convergence
from ..stepping.state import State, with_parameters
from ..stepping.stepper import Stepper
from .arguments import GivenParameters, as_text, checked_parameters, checked_steps, scattered_field
from .dry_points import refuse_dry_points
from .inputs import load_inputs
from .metrics import load_metrics
from .missing_data import refuse_needed_gaps
from .traps import Traps

if TYPE_CHECKING:
    import xarray


class Simulation:
    """`transport`, `blocks` and `backend` replace those of the model's `run` section."""

    def __init__(
        self,
        model: Model,
        *,
        transport: str | None = None,
        blocks: BlockRequest | None = None,
        backend: str | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"{model!r} is not a model", "Pass halo.load(path) or a halo.Model.")
        if model.dtype == "float64" and jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
            raise InputError(
                "the model is float64, and JAX would silently compute it in float32",
                'Call jax.config.update("jax_enable_x64", True) first, or set JAX_ENABLE_X64=1.',
            )
        self.model = model
        self.transport = transport_for(model, transport)
        kind = load_transport(self.transport)
        decomposition = split_model(model, blocks, kind.offered_blocks)
        self.blocks = decomposition.blocks
        transported = kind(self.blocks)
        chosen = choose_backend(backend or model.run.backend, transported.process > 0)
        self.backend = chosen.name
        self._program = program_of(model)
        schedule = make_schedule(self._program, decomposition, chosen)
        self._blocks = Blocks(schedule.storage, transported)
        choices = {"the back end": self.backend, "steps_per_exchange": str(schedule.round.steps)}
        preflight(model, self._blocks, choices)
        self._stepper = Stepper(schedule, self._blocks)
        self._compiled = CompiledStepper(self._stepper)
        self._evaluation = functools.lru_cache(maxsize=256)(self._compile_evaluation)
        loaded = load_inputs(model, self._blocks, self._program.inputs)
        self._inputs = {name: each.array for name, each in loaded.items()}
        self._metrics = load_metrics(self._program, self._blocks)
        self._refuse_dry_points([*self._program.running_stages, *self._program.initial_stages()])
        refuse_needed_gaps(model, self._blocks, loaded, self._first_step)
        self._traps = Traps(model, self._blocks, self._start)
        split = " x ".join(map(str, self.blocks.values()))
        description = f"{self.backend}, {self.transport}, blocks {split}"
        self._setup = Setup(model, self._blocks, self._stepper, self._start, description)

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
    ) -> xarray.Dataset:
        """Run the whole model, as `halo run` does, and open what it wrote."""
        return open_output(
            run_model(self._setup, output, overwrite=overwrite, resume=resume, progress=progress)
        )

    def initial_state(
        self, fields: Mapping[str, ArrayLike] | None = None, parameters: GivenParameters = None
    ) -> State:
        """The state at the start. `fields` holds whole arrays that replace initial values."""
        return self._converged(self._start(fields, parameters))

    def _start(
        self, fields: Mapping[str, ArrayLike] | None = None, parameters: GivenParameters = None
    ) -> State:
        named = {as_text(self.model, name): whole for name, whole in (fields or {}).items()}
        given = {n: scattered_field(self._program, self._blocks, n, a) for n, a in named.items()}
        values = checked_parameters(self.model, {**self.model.parameters, **(parameters or {})})
        return self._compiled.start(given, values, self._inputs | self._metrics)

    def advance(self, state: State, steps: int, parameters: GivenParameters = None) -> State:
        """The state `steps` steps later. It keeps any new `parameters`."""
        state = self._with(state, parameters)
        count = steps if is_traced(steps) else checked_steps(self._program, state, steps)
        return self._converged(self._compiled.take_steps(state, count, sampled=False)[0])

    def record(
        self, state: State, steps: int, parameters: GivenParameters = None
    ) -> tuple[State, dict[str, Array]]:
        """As `advance`, with the output's series: a sample of `state`, and one after each step."""
        if is_traced(steps):
            raise InputError(
                "the number of steps sets the length of the series, so it cannot be traced",
                "Make it a static argument of jit.",
            )
        state = self._with(state, parameters)
        count = checked_steps(self._program, state, steps)
        state, series = self._compiled.take_steps(state, count, sampled=True)
        return self._converged(state), series

    def evaluate(self, expression: Any, state: State, parameters: GivenParameters = None) -> Array:
        """A number, a value for each point of a set, or a whole array. The same on every rank."""
        self._require_state(state)
        new = checked_parameters(self.model, parameters)
        self._traps.warn_of_stale_constraints(state.parameters, new.values)
        evaluation = self._evaluation(as_text(self.model, expression))
        return awaited(evaluation(with_parameters(state, new)))

    def gather(self, state: State) -> dict[str, NDArray[Any]]:
        """Each field as a whole NumPy array, on every process."""
        self._require_state(state)
        if is_traced(state.fields):
            raise InputError(
                "gather gives NumPy arrays, so it cannot be under jit, grad or vmap",
                "Use evaluate(name, state), which gives a whole array too.",
            )
        return {
            name: self._blocks.gather(state.fields[name], placement.place)
            for name, placement in self._program.fields.items()
        }

    def _converged(self, state: State) -> State:
        """The state, unless a solve is known to have failed. Under jit, its field is just NaN."""
        if not is_traced((state.reports, state.fields)):
            require_convergence(self._program, state)
        return state

    def _require_state(self, state: object) -> None:
        if not isinstance(state, State):
            raise InputError(
                f"a {type(state).__name__} is not a state",
                "Pass what initial_state or advance returns. record returns (state, series).",
            )
        if state.layout != self._stepper.layout:
            raise InputError(
                "this state belongs to a simulation with other arrays, another split or back end",
                "Move its fields over with initial_state(fields=other.gather(state)).",
            )

    def _with(self, state: State, parameters: GivenParameters) -> State:
        """The state with new parameters, which its coasts and constant fields' walls may read."""
        self._require_state(state)
        new, program = checked_parameters(self.model, parameters), self._program
        self._traps.warn_of_moved_masks(state.parameters, new.values)
        self._traps.warn_of_stale_constraints(state.parameters, new.values)
        state = with_parameters(state, new)
        if program.read_by_steady_arrays.isdisjoint(new.values):
            return state
        return self._compiled.refresh(state)

    def _first_step(self, inputs: dict[str, Array]) -> tuple[State, State, dict[str, Array]]:
        first = self._compiled.start(
            {}, checked_parameters(self.model, self.model.parameters), inputs | self._metrics
        )
        return first, *self._compiled.take_steps(first, 1, sampled=bool(self.model.output.series))

    def _compile_evaluation(self, text: str) -> Callable[[State], Array]:
        query = self._program.query(text)
        self._refuse_dry_points([query.stage])
        return self._compile_query(query)

    def _refuse_dry_points(self, stages: list[Stage]) -> None:
        with self.model._source.blame():
            refuse_dry_points(stages, lambda query: self._compile_query(query)(self._start()))

    def _compile_query(self, query: Query) -> Callable[[State], Array]:
        schedule = self._stepper.schedule
        routine, storage = schedule_query(schedule, query)
        blocks, inputs = Blocks(storage, self._blocks.transport), None
        if storage is not schedule.storage:  # the stencil needs wider copies of the inputs too
            read = sorted(inputs_of(query.stage.graphs) | self._program.wall_inputs)
            loaded = load_inputs(self.model, blocks, read)
            inputs = {name: each.array for name, each in loaded.items()}

        @jax.jit
        def compiled(state: State) -> Array:
            (value,) = self._stepper.evaluate(state, query, routine, blocks).values()
            return value

        return lambda state: compiled(state if inputs is None else replace(state, inputs=inputs))
