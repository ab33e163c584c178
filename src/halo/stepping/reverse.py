"""Derivatives of many steps, within a budget of memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

T = TypeVar("T")

_MOST_LEVELS = 4


def checkpointed_scan(
    step: Callable[[T, Array], tuple[T, Any]], carry: T, xs: Array, budget: float
) -> tuple[T, Any]:
    """As `lax.scan`. Reverse mode keeps at most `budget` carries, or else as few as it can.

    If that is not one for each turn, it keeps the carry before each segment, and takes a segment's
    turns again when it comes to them. Segments may have segments of their own.
    """
    fitting = (n for n in range(1, _MOST_LEVELS) if n * len(xs) ** (1 / n) <= budget)
    levels = next(fitting, _MOST_LEVELS)
    return _nested_scan(jax.checkpoint(step, prevent_cse=False), levels, carry, xs)


def _nested_scan(
    step: Callable[[T, Array], tuple[T, Any]], levels: int, carry: T, xs: Array, unroll: int = 1
) -> tuple[T, Any]:
    length = _segment_length(len(xs), levels)
    segments, left_over = divmod(len(xs), length)
    if segments < 2:
        return lax.scan(step, carry, xs, unroll=unroll)

    # Over two steps, XLA lets an array and its replacement trade buffers, with no copy.
    inner = functools.partial(_nested_scan, step, levels - 1, unroll=2)
    segment = jax.checkpoint(inner, prevent_cse=False)
    carry, ys = lax.scan(segment, carry, xs[: segments * length].reshape(segments, length))
    ys = jax.tree.map(lambda y: y.reshape(-1, *y.shape[2:]), ys)
    if left_over:
        carry, rest = _nested_scan(step, levels - 1, carry, xs[-left_over:])
        ys = jax.tree.map(lambda *parts: jnp.concatenate(parts), ys, rest)
    return carry, ys


def _segment_length(turns: int, levels: int) -> int:
    """One that makes the levels alike, and a divisor if one is near: a rest is compiled apart."""
    if levels == 1 or turns <= 16:
        return max(turns, 1)
    ideal = round(turns ** (1 - 1 / levels))
    return next((n for n in range(ideal, ideal // 2, -1) if turns % n == 0), ideal)


def with_derivatives_of(
    differentiable: Callable[[T], Any], function: Callable[[T], Any]
) -> Callable[[T], Any]:
    """`function`, which under a derivative gives way to another that computes the same."""
    wrapped = jax.custom_jvp(lambda argument: function(argument))

    def tangents(primals: tuple[T], directions: tuple[T]) -> Any:
        values, tree = jax.tree.flatten(primals[0])
        # What does not move stays out, or each step would carry a derivative of zeros for it.
        moving = {
            n: direction
            for n, direction in enumerate(jax.tree.leaves(directions[0]))
            if not isinstance(direction, SymbolicZero) and direction.dtype != jax.dtypes.float0
        }

        def of_moving(moved: dict[int, Array]) -> Any:
            return differentiable(
                jax.tree.unflatten(tree, [moved.get(*each) for each in enumerate(values)])
            )

        return jax.jvp(of_moving, ({n: values[n] for n in moving},), (moving,))

    wrapped.defjvp(tangents, symbolic_zeros=True)
    return wrapped
