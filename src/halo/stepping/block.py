"""Runs a schedule's routines on one block's part of a state, once or in the time loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..backends.passes.trimming import trimmed, untrimmed
from ..declare.time import fixed_step
from ..interpreter.clock import Clock
from ..interpreter.external import weights_of
from ..interpreter.graphs import Graphs
from ..interpreter.interpreter import Interpreter, picked, steps_before
from ..interpreter.records import first_held
from ..jax_support.reordering import each_reordered, inverse
from ..language.quantities import ELAPSED, TIME_STEP, Parameter
from ..parallel.repadding import whole
from ..program.stage import Answer, Query
from ..schedule.routine import Routine
from ..schedule.schedule import Schedule
from .loops import Carry, HaltingLoop, Loop, ReversibleLoop
from .reports import STEP_REPORTS, with_step_report
from .state import Arrays, State
from .statistics import accumulated
from .step_length import ComingStep, coming_step


class Statistics(NamedTuple):
    accumulators: Arrays
    last_records: Sequence[Clock]
    """For each output, the clock at its last record."""


@dataclass(frozen=True)
class OnBlock:
    schedule: Schedule
    graphs: Graphs

    def values(self, state: State) -> dict[str, Any]:
        """The value of each quantity that a routine starts from. A fixed time step is exact."""
        values: dict[str, Any] = state.fields | state.history | state.masks | state.inputs
        values |= state.reports | state.points | state.parameters
        values |= {Parameter(name).rounding.name: each for name, each in state.roundings.items()}
        values |= {weights_of(name): each for name, each in state.weights.items()}
        values |= {first_held(name): each for name, each in state.windows.items()}
        return values | {TIME_STEP.name: fixed_step(self.schedule.program.model._time)}

    def interpreter(self, routine: Routine, state: State) -> Interpreter:
        return Interpreter(routine, self.graphs, self.values(state), state.clock)

    def run(self, routine: Routine, state: State) -> Arrays:
        return self.interpreter(routine, state)({}, state.clock)

    def after(self, routine: Routine, state: State) -> State:
        return updated(state, self.run(routine, state))

    def answers(self, query: Query, values: Arrays) -> Arrays:
        """A query's values, each the same on every block."""

        def shared(answer: Answer) -> Array:
            value = self.graphs.value(answer.quantity, values)
            if answer.place is None:
                return jnp.broadcast_to(value, answer.shape)
            return whole(self.graphs.blocks, value, answer.place)

        return {name: shared(answer) for name, answer in query.answers.items()}

    def coming_step(self, values: Arrays, clock: Clock) -> ComingStep:
        """`values` are those that the schedule's `step_length` has left."""
        program = self.schedule.program
        assert program.step_length
        return coming_step(program, clock, *self.answers(program.step_length, values).values())

    def take_steps(
        self,
        state: State,
        routine: Routine,
        loop: Loop,
        sampled: bool,
        statistics: Statistics | None = None,
    ) -> tuple[State, Carry, Arrays]:
        """The time loop. Returns the state, the last carry and the series."""
        schedule = self.schedule
        if routine.steps > 1:
            state = self.after(schedule.deepen, state)
        body = _Body(self, state, routine, loop, sampled, statistics)
        cut = schedule.trimmed if routine is schedule.step else {}
        arrays = body.with_scratch(state.fields | state.history | state.reports | state.points)
        arrays |= {name: trimmed(kernel, arrays[name]) for name, kernel in cut.items()}
        held = statistics.accumulators if statistics else {}
        carry, first = body.looked_at(arrays, state.clock, held)
        carry, series = loop.run(body, body.for_loop(carry), first)
        carry = body.from_loop(carry)
        if sampled and routine.steps > 1:
            carry, last = body.looked_at(carry.arrays, carry.clock, {})
            series = {name: rows.at[loop.steps].set(last[name]) for name, rows in series.items()}
        arrays = carry.arrays | {
            name: untrimmed(each, carry.arrays[name]) for name, each in cut.items()
        }
        state = replace(updated(state, arrays), clock=carry.clock)
        return self.after(schedule.settle, state), carry, series


class _Body:
    """One turn of the time loop. Every kind of loop repeats it."""

    def __init__(
        self,
        block: OnBlock,
        state: State,
        routine: Routine,
        loop: Loop,
        sampled: bool,
        statistics: Statistics | None,
    ) -> None:
        schedule, is_halting = block.schedule, isinstance(loop, HaltingLoop)
        self._block, self._program, self._statistics = block, schedule.program, statistics
        self.most_steps = routine.steps
        self._samples_clock = sampled and is_halting
        self._recording = schedule.recording if sampled and routine.steps > 1 else None
        routines: list[Routine] = [routine]

        def interpreter(own: Routine | None) -> Interpreter | None:
            if own is None:
                return None
            routines.append(own)
            return block.interpreter(own, state)

        self._step = block.interpreter(routine, state)
        self._observe = interpreter(schedule.observe if statistics else None)
        self._sample = interpreter(schedule.sample if sampled else None)
        self._from_taps = interpreter(self._recording.sample if self._recording else None)
        self._step_length = interpreter(schedule.step_length)
        self._until = interpreter(schedule.until if is_halting else None)
        program = self._program
        if isinstance(loop, ReversibleLoop):  # it keeps many copies of all that it carries
            self._carried = [*program.equations.changing, *program.history]
        else:
            written = {name for each in routines for name in each.written}
            held = [*program.fields, *program.history, *(each.name for each in program.scratch)]
            self._carried = [name for name in (*held, *program.stored_masks) if name in written]
        self._carried += [*state.reports, *(name for name in state.points if name in program.moved)]

    def with_scratch(self, arrays: Arrays) -> Arrays:
        # A scheme's arrays start as copies of their fields, whose ghosts are harmless.
        return {each.name: arrays[each.field] for each in self._program.scratch} | arrays

    def for_loop(self, carry: Carry) -> Carry:
        """The carry as the loop holds it, with its axes in the order in which the steps run."""
        return carry._replace(arrays=each_reordered(carry.arrays, self._step.order))

    def from_loop(self, carry: Carry) -> Carry:
        return carry._replace(arrays=each_reordered(carry.arrays, inverse(self._step.order)))

    def __call__(self, carry: Carry, steps: Array | int) -> tuple[Carry, Arrays]:
        carry, samples = self._turn(self.from_loop(carry), steps)
        return self.for_loop(carry), samples

    def _turn(self, carry: Carry, steps: Array | int) -> tuple[Carry, Arrays]:
        arrays, before, coming, held, _ = carry
        during, after = before, before.after(steps)
        if coming:
            during, after = coming.begun(before), coming.ended(before)
            arrays = arrays | with_step_report(picked(arrays, STEP_REPORTS), before, coming)
        values = self._step(self.with_scratch(arrays), during, steps)
        if self._recording:
            carry = carry._replace(arrays=picked(values, self._carried), clock=after)
            taps = picked(values, self._recording.taps)
            return carry, self._sampled_in_round(taps, before, steps)
        if self._observe and self._statistics:
            values = self._observe(picked(values, self._carried), after)
            last_records = self._statistics.last_records
            held = accumulated(self._block.schedule, held, values, before, after, last_records)
        carry, samples = self.looked_at(values, after, held)
        return carry, {name: each[None] for name, each in samples.items()}

    def _sampled_in_round(self, taps: Arrays, start: Clock, steps: Array | int) -> Arrays:
        """The series before each repeat of a round."""

        def samples(taps: Arrays, done: Array) -> Arrays:
            assert self._from_taps
            values = self._from_taps(taps, start.after(done))
            return self._block.answers(self._program.sampling, values)

        return jax.vmap(samples)(taps, steps_before(self.most_steps, steps))

    def looked_at(self, values: Arrays, clock: Clock, held: Arrays) -> tuple[Carry, Arrays]:
        """The carry and the series' samples, for a state between two steps."""
        block, program = self._block, self._program
        samples, coming, until = dict[str, Array](), None, None
        if self._sample:
            values = self._sample(picked(values, self._carried), clock)
            samples = block.answers(program.sampling, values)
        if self._samples_clock and clock.elapsed is not None:
            samples[ELAPSED.name] = clock.elapsed
        if self._step_length:
            values = self._step_length(picked(values, self._carried), clock)
            coming = block.coming_step(values, clock)
        if self._until and program.until:
            values = self._until(picked(values, self._carried), clock)
            (until,) = block.answers(program.until, values).values()
        return Carry(picked(values, self._carried), clock, coming, held, until), samples


def updated(state: State, values: Mapping[str, Array]) -> State:
    """The state with those of its arrays that `values` has replaced."""
    new: dict[str, Any] = {
        key: {name: values.get(name, old) for name, old in getattr(state, key).items()}
        for key in ("fields", "history", "masks", "reports", "points")
    }
    return replace(state, **new)
