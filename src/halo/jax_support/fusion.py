"""Keeps XLA from fusing a computation or a number into the kernels that use it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike


def unfused(function: Callable[[Any], Any], argument: Any) -> Any:
    """`function(argument)`, with each result in an array of its own."""
    if jax.__version_info__ >= (0, 12) or jax.default_backend() != "cpu":
        return lax.optimization_barrier(function(argument))
    # Here XLA drops barriers before it fuses, but it does not fuse across a call.
    from jax.experimental.xla_metadata import set_xla_metadata

    return set_xla_metadata(jax.jit(function)(argument), inlineable="false")


def as_operand(number: float, dtype: DTypeLike) -> Array:
    """A number that XLA passes to its kernels. It compiles those that are then alike only once."""
    # It would build a constant whose elements are all equal into each kernel.
    return lax.optimization_barrier(np.array([number, not number], dtype))[0]
