"""A loop with a traced number of turns, which an accelerator runs with few visits to its host."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")

_BATCHES_ON_AN_ACCELERATOR = (64, 8, 1)


def counted_loop(count: Array | int, turn: Callable[[Array, T], T], carry: T, in_pairs: bool) -> T:
    """As `lax.fori_loop` from zero. `in_pairs`, XLA can swap two buffers with no copy.

    An accelerator asks its host after each turn whether to go on, unless the number of turns is
    fixed. So there the turns go in batches of fixed lengths.
    """
    if jax.default_backend() == "cpu":
        lengths: tuple[int, ...] = (2, 1) if in_pairs else (1,)
    else:
        lengths = _BATCHES_ON_AN_ACCELERATOR

    def counting(counted: tuple[Array, T], _: None = None) -> tuple[tuple[Array, T], None]:
        done, carry = counted
        return (done + 1, turn(done, carry)), None

    def in_batches(length: int, counted: tuple[Array, T]) -> tuple[Array, T]:
        def batch(counted: tuple[Array, T]) -> tuple[Array, T]:
            if length == 1:
                return counting(counted)[0]
            return lax.scan(counting, counted, None, length, unroll=1 + in_pairs)[0]

        return lax.while_loop(lambda counted: count - counted[0] >= length, batch, counted)

    counted = (jnp.int32(0), carry)
    for length in lengths:
        counted = in_batches(length, counted)
    return counted[1]
