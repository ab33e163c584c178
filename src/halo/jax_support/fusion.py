"""Keeps XLA from fusing a computation into those that use its results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax import lax


def unfused(function: Callable[[Any], Any], argument: Any) -> Any:
    """`function(argument)`, with each result in an array of its own."""
    if jax.__version_info__ >= (0, 12) or jax.default_backend() != "cpu":
        return lax.optimization_barrier(function(argument))
    # Here XLA drops barriers before it fuses, but it does not fuse across a call.
    from jax.experimental.xla_metadata import set_xla_metadata

    return set_xla_metadata(jax.jit(function)(argument), inlineable="false")
