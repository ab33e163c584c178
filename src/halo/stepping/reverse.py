"""Derivatives of many steps, in memory that grows as the square root of their number."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

T = TypeVar("T")


def checkpointed_scan(
    step: Callable[[T, Array], tuple[T, Any]], carry: T, xs: Array
) -> tuple[T, Any]:
    """As `lax.scan`. Reverse mode keeps the carry before each segment, and those within one."""
    step = jax.checkpoint(step, prevent_cse=False)
    length = _segment_length(len(xs))
    segments, left_over = divmod(len(xs), length)
    if segments < 2:
        return lax.scan(step, carry, xs)

    # Over two steps, XLA lets an array and its replacement trade buffers, with no copy.
    segment = jax.checkpoint(lambda c, xs: lax.scan(step, c, xs, unroll=2), prevent_cse=False)
    carry, ys = lax.scan(segment, carry, xs[: segments * length].reshape(segments, length))
    ys = jax.tree.map(lambda y: y.reshape(-1, *y.shape[2:]), ys)
    if left_over:
        carry, rest = lax.scan(step, carry, xs[-left_over:])
        ys = jax.tree.map(lambda *parts: jnp.concatenate(parts), ys, rest)
    return carry, ys


def _segment_length(steps: int) -> int:
    """Near the square root, and a divisor if one is near, since a rest is compiled apart."""
    if steps <= 16:
        return max(steps, 1)
    root = math.isqrt(steps)
    return next((n for n in range(root, root // 2, -1) if steps % n == 0), root)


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
