"""The ways of repeating the one body of the time loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ..interpreter.clock import Clock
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


Body = Callable[[Carry, Array | int], tuple[Carry, Arrays]]
"""(carry, steps to take) -> the carry after those steps, and the series there."""


@dataclass(frozen=True)
class Loop:
    steps: Array | int

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        """The carry at the end, and the series, whose `first` samples are given."""
        raise NotImplementedError


@dataclass(frozen=True)
class RoundLoop(Loop):
    """Takes a traced number of steps, in rounds of several, and keeps no series."""

    steps_per_round: int
    in_pairs: bool
    """Whether to take two rounds in a turn, over which XLA can swap two buffers with no copy."""

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        def one_round(count: Array, carry: Carry) -> Carry:
            done = count * self.steps_per_round
            return body(carry, jnp.minimum(self.steps_per_round, self.steps - done))[0]

        def two_rounds(count: Array, carry: Carry) -> Carry:
            return one_round(2 * count + 1, one_round(2 * count, carry))

        done, rounds = jnp.zeros_like(self.steps), -(-self.steps // self.steps_per_round)
        if self.in_pairs:
            carry = lax.fori_loop(done, rounds // 2, two_rounds, carry)
            done = jnp.asarray(rounds // 2 * 2)
        return lax.fori_loop(done, rounds, one_round, carry), {}


@dataclass(frozen=True)
class RecordingLoop(Loop):
    """Takes a traced number of single steps, up to `capacity`. The later samples are padding."""

    capacity: int

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        def step(turn: tuple[Array, Carry, Arrays, Array]) -> tuple[Array, Carry, Arrays, Array]:
            done, before, series, _ = turn
            carry, samples = body(before, 1)
            series = {name: series[name].at[done + 1].set(samples[name]) for name in first}
            return done + 1, carry, series, (done + 1 < self.steps) & self._goes_on(before, carry)

        rows = self.capacity + 1
        series = {name: jnp.broadcast_to(each, (rows, *each.shape)) for name, each in first.items()}
        start = (jnp.int32(0), carry, series, jnp.asarray((self.steps > 0) & self._can_step(carry)))
        return lax.while_loop(lambda turn: turn[-1], step, start)[1:3]

    def _can_step(self, carry: Carry) -> Array | bool:
        return True

    def _goes_on(self, before: Carry, after: Carry) -> Array | bool:
        return True


@dataclass(frozen=True)
class HaltingLoop(RecordingLoop):
    """Also halts on a landmark, at `time.until`, and before a step that it cannot take."""

    horizon: Array
    """The time since the start up to which the inputs are at hand, as words."""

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
    """Takes a fixed number of single steps, and keeps checkpoints for reverse mode."""

    def run(self, body: Body, carry: Carry, first: Arrays) -> tuple[Carry, Arrays]:
        numbers = jnp.arange(self.steps, dtype=jnp.int32)
        carry, later = checkpointed_scan(lambda carry, _: body(carry, 1), carry, numbers)
        return carry, {name: jnp.concatenate([first[name][None], later[name]]) for name in first}
