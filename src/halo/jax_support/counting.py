"""Loops of unknown length that an accelerator runs with few visits to its host.

It asks its host after each turn whether to go on, unless the number of turns is fixed. So there
the turns go in batches of fixed lengths.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")
U = TypeVar("U")

_BATCHES_ON_AN_ACCELERATOR = (64, 8, 1)
_BATCH_THAT_MAY_HALT = 8


def counted_loop(count: Array | int, turn: Callable[[Array, T], T], carry: T, in_pairs: bool) -> T:
    """As `lax.fori_loop` from zero. `in_pairs`, XLA can swap two buffers with no copy."""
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


def halting_loop(
    turn: Callable[[T, U], tuple[Array, T, U]], goes_on: Array, carry: T, log: U
) -> tuple[T, U]:
    """Repeats a `turn`, which returns whether to go on, the carry and the log.

    A batch may take further turns after the halt. Their carries are dropped, but not their logs.
    """

    def unless_halted(before: tuple[Array, T, U], _: None) -> tuple[tuple[Array, T, U], None]:
        *after, log = turn(*before[1:])
        goes_on, carry = jax.tree.map(functools.partial(jnp.where, before[0]), after, [*before[:2]])
        return (goes_on, carry, log), None

    def batch(before: tuple[Array, T, U]) -> tuple[Array, T, U]:
        if jax.default_backend() == "cpu":
            return turn(*before[1:])
        return lax.scan(unless_halted, before, None, _BATCH_THAT_MAY_HALT)[0]

    return lax.while_loop(lambda before: before[0], batch, (goes_on, carry, log))[1:]
