"""What halo needs to know about JAX's tracing and its asynchronous calls."""

from __future__ import annotations

from typing import Any, TypeVar

import jax

T = TypeVar("T")


def is_traced(tree: Any) -> bool:
    """Whether any array in a pytree is under jit, vmap or a derivative."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_under_trace(arguments: Any) -> bool:
    """Whether a call's results would be traced. Under jit, that holds even of constants."""
    return is_traced((arguments, jax.numpy.zeros(()) + 1))


def awaited(result: T) -> T:
    """The result, which on CPUs is waited for: there a long queue of collectives can deadlock."""
    if jax.default_backend() == "cpu":
        jax.block_until_ready([leaf for leaf in jax.tree.leaves(result) if not is_traced(leaf)])
    return result
