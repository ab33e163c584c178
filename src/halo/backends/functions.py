"""The primitives as JAX functions, with JAX's own derivatives or with those of the table."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ..kernel.derivatives import may_overflow, partial_factors
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import (
    Apply,
    Constant,
    Node,
    Quantity,
    read,
)
from ..kernel.primitives import PRIMITIVES, Primitive


def in_jax(primitive: Primitive) -> Callable[..., Array]:
    """The primitive as a JAX function, with JAX's own derivatives."""
    if primitive.formula:
        return functools.partial(
            primitive.formula, lambda name, *operands: in_jax(PRIMITIVES[name])(*operands)
        )
    if primitive.in_jax:
        return functools.partial(primitive.in_jax, jax)
    return getattr(jnp, primitive.name)


def guarded_functions() -> Callable[[Apply], Callable[..., Array]]:
    """For a graph that JAX differentiates itself, the function to use for each of its primitives.

    As in a kernel, a partial derivative that is not finite counts as zero.
    """
    verdicts: dict[Node, bool] = {}

    def function(node: Apply) -> Callable[..., Array]:
        is_scaling = node.applies("multiply") and isinstance(node.operands[1], Constant)
        if may_overflow(node, verdicts) and not is_scaling:
            return _guarded(node.primitive)
        return in_jax(node.primitive)

    return function


@functools.cache
def _guarded(primitive: Primitive) -> Callable[..., Array]:
    if primitive.partials is None or primitive.is_piecewise_linear:
        return in_jax(primitive)
    function = jax.custom_jvp(lambda *operands: in_jax(primitive)(*operands))

    def tangent(operands: Any, changes: Any) -> tuple[Array, Array]:
        result = function(*operands)
        given = {read(Quantity(f"value {n}")): v for n, v in enumerate([result, *operands])}

        def fetch(node: Node, _: Span) -> Array:
            if isinstance(node, Constant):
                return jnp.asarray(node.value, result.dtype)
            return given[node]  # type: ignore[index]

        def operate(node: Apply, operands: list[Array]) -> Array:
            return _guarded(node.primitive)(*operands).astype(result.dtype)

        terms = []
        for factors, change in zip(partial_factors(primitive, *given), changes, strict=True):
            if isinstance(change, Array):  # not a symbolic zero
                for factor in evaluate([(each, Span(())) for each in factors], fetch, operate):
                    change = jnp.where(jnp.isfinite(factor), factor, 0) * change
                terms.append(change)
        return result, jnp.broadcast_to(sum(terms[1:], terms[0]), result.shape)

    function.defjvp(tangent, symbolic_zeros=True)
    return function
