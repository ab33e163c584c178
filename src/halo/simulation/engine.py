"""A program that is ready to step: its schedule, blocks, data and compiled functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ..backends.backend import Backend
from ..driver.feed import Feed
from ..driver.preflight import preflight, require_memory
from ..driver.streams import Windows
from ..jax_support.tracing import awaited, is_traced, is_under_trace
from ..language.quantities import ELAPSED
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.decomposition import Decomposition
from ..parallel.transport import Transport
from ..program.stage import Query, Stage
from ..schedule.schedule import make_schedule, schedule_query
from ..stepping.compiled import CompiledStepper
from ..stepping.state import Arrays, State, elapsed
from ..stepping.stepper import Given, Stepper
from .dry_points import refuse_dry_points
from .metrics import load_metrics
from .missing_data import refuse_needed_gaps

_MOST_SAMPLES = 2**10
_NOT_UNDER_JIT = "Under jit, grad or vmap all records are held. Use fewer, or call advance outside."


class Engine:
    """A simulation has one for each choice of the point sets whose positions a state holds."""

    def __init__(
        self,
        model: Model,
        split: Decomposition,
        transport: Transport,
        backend: Backend,
        external: Mapping[str, Callable[..., Any]],
    ) -> None:
        self.model, self.program = model, program_of(model)
        schedule = make_schedule(self.program, split, backend)
        self.blocks = Blocks(schedule.storage, transport)
        self.feed = Feed(model, self.blocks)
        choices = {"the back end": backend.name, "steps_per_exchange": str(schedule.round.steps)}
        preflight(model, self.blocks, choices, self.feed.bytes_held)
        self.stepper = Stepper(schedule, self.blocks, external)
        self._compiled = CompiledStepper(self.stepper)
        self._evaluation = functools.lru_cache(maxsize=256)(self._compile_evaluation)
        self._wet_weights: dict[str, Callable[[State], Array]] = {}
        self._found_wet: set[str] = set()
        self._loaded = self.feed.load()
        streamed = self.feed.streams.by_name
        self._held = {
            name: each.array for name, each in self._loaded.items() if name not in streamed
        }
        self._metrics = load_metrics(self.program, self.blocks)

    def refuse_bad_data(self, given: Given) -> None:
        """Refuse points on land, and gaps that matter, in a state made from what is `given`."""
        self.refuse_dry_points(lambda: self.start(given))

        def first_step(inputs: Arrays) -> tuple[State, State, Arrays]:
            firsts = {name: jnp.int32(0) for name in self.feed.streams.by_name}
            own = given._replace(inputs=inputs | self._metrics, windows=firsts)
            first = self._compiled.start(own)
            return first, *self._compiled.take_steps(first, 1, sampled=bool(self.program.series))

        loaded, self._loaded = self._loaded, {}
        refuse_needed_gaps(self.model, self.blocks, loaded, first_step)

    def refuse_dry_points(self, state: Callable[[], State]) -> None:
        self._refuse_dry_points(self._every_stage, state)

    @functools.cached_property
    def _every_stage(self) -> list[Stage]:
        return [*self.program.running_stages, *self.program.initial_stages()]

    def start(self, given: Given) -> State:
        """The state at step 0. `given` has only those inputs that replace the model's."""
        windows, _ = self.feed.streams.cover(given.inputs, 0, 0)
        inputs = self._held | self._metrics | windows.inputs | given.inputs
        state = self._compiled.start(given._replace(inputs=inputs, windows=windows.firsts))
        return windows.taken_from(state)

    def adopt(self, state: State, other: Engine) -> State:
        """Another engine's state, stored as this one's are. It must then be `mended`."""
        state = jax.jit(functools.partial(self.stepper.adopt, old=other.blocks))(state)
        return replace(state, inputs=state.inputs | self._metrics)

    def mended(self, state: State, changed: Iterable[str]) -> State:
        """The state with its masks, walls and constraints, once these names have been replaced."""
        windows = self._windows_at(state)
        return windows.taken_from(self._compiled.mended(windows.added_to(state), changed))

    def refresh(self, state: State) -> State:
        windows = self._windows_at(state)
        return windows.taken_from(self._compiled.refresh(windows.added_to(state)))

    def evaluate(self, text: str, state: State) -> Array:
        stage, evaluation = self._evaluation(text)
        if text not in self._found_wet and not is_under_trace(state):
            self._refuse_dry_points([stage], lambda: state)
            self._found_wet.add(text)
        return awaited(evaluation(self._windows_at(state).added_to(state)))

    def take_steps(self, state: State, steps: Array | int, sampled: bool) -> tuple[State, Arrays]:
        """A later state, and the series if `sampled`."""
        is_streamed = bool(self.feed.streams.lacked_by(state.inputs))
        may_run_out = self.program.step_length and self.feed.ends(state)
        if (is_streamed or may_run_out) and not is_under_trace((state, steps)) and steps:
            return self._window_by_window(state, int(steps), sampled)
        windows = self._windows_at(state) if _is_zero(steps) else self._whole(state)
        later, series = self._compiled.take_steps(windows.added_to(state), steps, sampled)
        return windows.taken_from(later), series

    def _window_by_window(self, state: State, steps: int, sampled: bool) -> tuple[State, Arrays]:
        last, parts, end = int(state.step) + steps, list[Arrays](), None
        while (first := int(state.step)) < last:
            supply = self.feed.supply(state, end)
            count = int(min(last - first, supply.steps, _MOST_SAMPLES if sampled else math.inf))
            held = supply.windows.added_to(state)
            with self.feed.streams.reading_ahead(state.inputs, supply.step_length):
                if self.program.step_length:
                    held, (series, coming, _) = self._compiled.until_halt(
                        held, count, supply.horizon, sampled
                    )
                else:
                    (held, series), coming = self._compiled.take_steps(held, count, sampled), None
            state, end = supply.windows.taken_from(held), None
            if (taken := int(state.step) - first) or not coming:
                rows = slice(1 if parts else 0, taken + 1)
                parts.append({n: each[rows] for n, each in series.items() if n != ELAPSED.name})
            else:
                end = self.feed.end_of(coming, state)
        return state, {name: jnp.concatenate([each[name] for each in parts]) for name in parts[0]}

    def _windows_at(self, state: State) -> Windows:
        if not self.feed.streams.lacked_by(state.inputs) or is_traced(state.clock):
            return self._whole(state)
        return self.feed.streams.cover(state.inputs, elapsed(state), elapsed(state))[0]

    def _whole(self, state: State) -> Windows:
        streams = self.feed.streams.lacked_by(state.inputs).values()
        if size := sum(each.bytes_to_load for each in streams):
            with self.model._source.blame():
                require_memory(self.model, self.blocks, self.feed.bytes_held + size, _NOT_UNDER_JIT)
        return self.feed.streams.whole(state.inputs)

    def _compile_evaluation(self, text: str) -> tuple[Stage, Callable[[State], Array]]:
        query = self.program.query(text)
        return query.stage, self._compile_query(query)

    def _refuse_dry_points(self, stages: list[Stage], state: Callable[[], State]) -> None:
        def evaluate(query: Query) -> Array:
            (name,), own = query.answers, state()
            if name not in self._wet_weights:
                self._wet_weights[name] = self._compile_query(query)
            return self._wet_weights[name](self._windows_at(own).added_to(own))

        with self.model._source.blame():
            refuse_dry_points(self.model, stages, evaluate)

    def _compile_query(self, query: Query) -> Callable[[State], Array]:
        routine, storage = schedule_query(self.stepper.schedule, query)
        blocks = Blocks(storage, self.blocks.transport)

        @jax.jit
        def compiled(state: State) -> Array:
            (value,) = self.stepper.evaluate(state, query, routine, blocks).values()
            return value

        return compiled


def _is_zero(steps: Array | int) -> bool:
    return isinstance(steps, int) and steps == 0
