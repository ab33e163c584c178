"""The ways of repeating the one body of the time loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax

from .reverse import checkpointed_scan
from .state import Arrays

Body = Callable[[Arrays, Array, Array | int], tuple[Arrays, Arrays]]
"""(arrays, steps done, steps to take) -> the arrays after those steps, and the series there."""


@dataclass(frozen=True)
class Loop:
    steps: Array | int

    def run(self, body: Body, arrays: Arrays, first: Arrays) -> tuple[Arrays, Arrays]:
        """The arrays at the end, and the series, whose `first` samples are given."""
        raise NotImplementedError


@dataclass(frozen=True)
class RoundLoop(Loop):
    """Takes a traced number of steps, in rounds of several, and keeps no series."""

    steps_per_round: int
    in_pairs: bool
    """Whether to take two rounds in a turn, over which XLA can swap two buffers with no copy."""

    def run(self, body: Body, arrays: Arrays, first: Arrays) -> tuple[Arrays, Arrays]:
        def one_round(count: Array, arrays: Arrays) -> Arrays:
            done = count * self.steps_per_round
            return body(arrays, done, jnp.minimum(self.steps_per_round, self.steps - done))[0]

        def two_rounds(count: Array, arrays: Arrays) -> Arrays:
            return one_round(2 * count + 1, one_round(2 * count, arrays))

        done, rounds = jnp.zeros_like(self.steps), -(-self.steps // self.steps_per_round)
        if self.in_pairs:
            arrays = lax.fori_loop(done, rounds // 2, two_rounds, arrays)
            done = jnp.asarray(rounds // 2 * 2)
        return lax.fori_loop(done, rounds, one_round, arrays), {}


@dataclass(frozen=True)
class RecordingLoop(Loop):
    """Takes a traced number of single steps, up to `capacity`. The later samples are padding."""

    capacity: int

    def run(self, body: Body, arrays: Arrays, first: Arrays) -> tuple[Arrays, Arrays]:
        def step(done: Array, carry: tuple[Arrays, Arrays]) -> tuple[Arrays, Arrays]:
            arrays, samples = body(carry[0], done, 1)
            return arrays, {name: carry[1][name].at[done + 1].set(samples[name]) for name in first}

        rows = self.capacity + 1
        series = {name: jnp.broadcast_to(each, (rows, *each.shape)) for name, each in first.items()}
        return lax.fori_loop(jnp.int32(0), self.steps, step, (arrays, series))


@dataclass(frozen=True)
class ReversibleLoop(Loop):
    """Takes a fixed number of single steps, and keeps checkpoints for reverse mode."""

    def run(self, body: Body, arrays: Arrays, first: Arrays) -> tuple[Arrays, Arrays]:
        numbers = jnp.arange(self.steps, dtype=jnp.int32)
        arrays, later = checkpointed_scan(lambda a, done: body(a, done, 1), arrays, numbers)
        return arrays, {name: jnp.concatenate([first[name][None], later[name]]) for name in first}
