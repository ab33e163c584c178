"""The ways of repeating the one body of the time loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..interpreter.clock import Clock
from ..jax_support.counting import counted_loop, halting_loop
from .reverse import checkpointed_scan
from .state import Arrays
from .step_length import ComingStep


class Carry(NamedTuple):
    """What one turn of the loop hands to the next."""

    arrays: Arrays
    clock: Clock
    coming: ComingStep | None
    """The next step, if its length follows the state."""
    statistics: Arrays
    until: Array | None
    """The value of `time.until`, in a loop that heeds it."""


Counted = tuple[Array, Carry]
"""The steps taken so far, and the carry after them."""


class Body(Protocol):
    """One turn of the time loop."""

    most_steps: int
    """The most steps that it takes at once."""

    def __call__(self, carry: Carry, steps: Array | int) -> tuple[Carry, Arrays]:
        """The carry after so many steps, and `most_steps` rows of each series.

        A single step samples the state after it. A round samples the state before each of its
        steps, in its last rows.
        """


@dataclass(frozen=True)
class Loop:
    steps: Array | int

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        """The carry at the end, and the series, whose `first` samples are given.

        They have a row for each state. Rounds leave that of the last state to the caller.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class CountedLoop(Loop):
    """Takes a traced number of steps. The series hold `capacity` steps, and then padding."""

    capacity: int = 0
    in_pairs: bool = False

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        most = body.most_steps

        def turn(count: Array, before: tuple[Carry, Arrays]) -> tuple[Carry, Arrays]:
            (carry, series), done = before, count * most
            steps = jnp.minimum(most, self.steps - done)
            carry, samples = body(carry, steps)
            if most == 1:
                return carry, _with_rows(series, samples, done + 1)
            samples = {name: jnp.roll(rows, steps, axis=0) for name, rows in samples.items()}
            return carry, _with_rows(series, samples, done)

        start = (carry, _repeated(first, self.capacity + most))
        return counted_loop(-(-self.steps // most), turn, start, self.in_pairs)


@dataclass(frozen=True)
class HaltingLoop(Loop):
    """Takes single steps. It halts on a landmark, at `until`, and before an impossible step."""

    capacity: int
    horizon: Array
    """The time since the start up to which the inputs are at hand, as words."""

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        if carry.coming is None and carry.until is None:
            return CountedLoop(self.steps, self.capacity).run(body, carry, first)

        def turn(counted: Counted, series: Arrays) -> tuple[Array, Counted, Arrays]:
            done, before = counted
            carry, samples = body(before, 1)
            goes_on = (done + 1 < self.steps) & self._goes_on(before, carry)
            return goes_on, (done + 1, carry), _with_rows(series, samples, done + 1)

        starts = jnp.asarray((self.steps > 0) & self._can_step(carry))
        series = _repeated(first, self.capacity + 2)  # a turn after the halt writes a row too
        (_, carry), series = halting_loop(turn, starts, (jnp.int32(0), carry), series)
        return carry, series

    def _can_step(self, carry: Carry) -> Array | bool:
        return True if carry.coming is None else carry.coming.ends_by(self.horizon)

    def _goes_on(self, before: Carry, after: Carry) -> Array | bool:
        goes_on = self._can_step(after)
        if before.coming is not None:
            goes_on &= ~before.coming.lands
        if after.until is not None:
            goes_on &= after.until == 0
        return goes_on


@dataclass(frozen=True)
class ReversibleLoop(Loop):
    """Takes a fixed number of steps, of which reverse mode may keep so many `states`."""

    steps: int
    states: float

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        most = body.most_steps
        skipped = -self.steps % most
        lengths = np.full((self.steps + skipped) // most, most, np.int32)
        lengths[:1] -= skipped
        carry, samples = checkpointed_scan(body, carry, jnp.asarray(lengths), self.states)
        series = {}
        for name, sample in first.items():
            rows = samples[name].reshape(-1, *sample.shape)[skipped:]
            if most == 1:
                series[name] = jnp.concatenate([sample[None], rows])
            else:  # with a row for the caller to fill
                series[name] = jnp.concatenate([rows, jnp.zeros_like(rows[:1])])
        return carry, series


def _repeated(samples: Arrays, rows: int) -> Arrays:
    return {name: jnp.broadcast_to(each, (rows, *each.shape)) for name, each in samples.items()}


def _with_rows(series: Arrays, rows: Arrays, first: Array) -> Arrays:
    return {n: lax.dynamic_update_slice_in_dim(series[n], rows[n], first, 0) for n in series}
