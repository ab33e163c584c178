"""A loop of unknown length that may send messages, inside a function that is differentiated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array, lax

T = TypeVar("T")


def constant_while_loop(goes_on: Callable[[T], Array], body: Callable[[T], T], start: T) -> T:
    """As `lax.while_loop`, for a result that no derivative depends on.

    `jax.checkpoint` fails to take apart a loop that has effects, as mpi4jax's messages are.
    It leaves a function with derivatives of its own in one piece.
    """
    traced, shapes = jax.make_jaxpr(
        lambda: lax.while_loop(goes_on, body, start), return_shape=True
    )()

    @jax.custom_jvp
    def loop(*given: Array) -> list[Array]:
        return jax.core.eval_jaxpr(traced.jaxpr, given)

    @loop.defjvp
    def with_tangents(given: Sequence[Array], _: Any) -> tuple[list[Array], list[Any]]:
        results = loop(*given)
        tangents = (jax.typeof(each).to_tangent_aval() for each in results)
        return results, [np.zeros(each.shape, each.dtype) for each in tangents]

    result: T = jax.tree.unflatten(jax.tree.structure(shapes), loop(*traced.consts))
    return result
