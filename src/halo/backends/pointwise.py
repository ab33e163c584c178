"""The pointwise operations in JAX: plain, and for walls with the guarded derivatives of kernels.

Where a partial derivative is not finite it counts as zero, so an unused 1/0 poisons nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..kernel.derivatives import is_singular
from ..kernel.graph import Node

Operation = Callable[..., Array]

_OPERATIONS: dict[str, Operation] = {
    "erf": lax.erf,
    "where": lambda condition, a, b: jnp.where(condition != 0, a, b),
}
_PASS_ON_INFINITIES = {"multiply", "sin", "cos", "tanh", "erf"}


def may_overflow(order: Iterable[Node]) -> set[Node]:
    """The nodes that can be infinite or NaN."""
    found: set[Node] = set()
    for node in order:
        if is_singular(node) or found.intersection(node.operands):
            found.add(node)
    return found


def operation(node: Node, overflowing: Container[Node]) -> Operation:
    scaling = node.kind == "multiply" and node.operands[1].kind == "constant"
    passes_on = node.kind in _PASS_ON_INFINITIES and node in overflowing and not scaling
    return _guarded(node.kind) if is_singular(node) or passes_on else plain_operation(node.kind)


def plain_operation(kind: str) -> Operation:
    return _OPERATIONS.get(kind) or getattr(jnp, kind)


@functools.cache
def _guarded(kind: str) -> Operation:
    function = jax.custom_jvp(lambda *operands: plain_operation(kind)(*operands))

    def tangent(operands: Any, directions: Any) -> tuple[Array, Array]:
        result, terms = function(*operands), []
        for partial, direction in zip(_PARTIALS[kind](result, *operands), directions, strict=True):
            if isinstance(direction, Array):  # not a symbolic zero
                slope = partial()
                terms.append(jnp.where(jnp.isfinite(slope), slope, 0) * direction)
        return result, jnp.broadcast_to(sum(terms[1:], terms[0]), result.shape)

    function.defjvp(tangent, symbolic_zeros=True)
    return function


_multiply, _divide = _guarded("multiply"), _guarded("divide")

_PARTIALS: dict[str, Callable[..., list[Callable[[], Any]]]] = {
    "multiply": lambda y, a, b: [lambda: b, lambda: a],
    "divide": lambda y, a, b: [lambda: _divide(jnp.ones_like(b), b), lambda: -_divide(y, b)],
    "power": lambda y, a, b: [
        lambda: _multiply(b, _guarded("power")(a, b - 1)),
        lambda: _multiply(y, _guarded("log")(a)),
    ],
    "sqrt": lambda y, a: [lambda: _divide(jnp.full_like(y, 0.5), y)],
    "log": lambda y, a: [lambda: _divide(jnp.ones_like(a), a)],
    "exp": lambda y, a: [lambda: y],
    "tan": lambda y, a: [lambda: 1 + _multiply(y, y)],
    "sin": lambda y, a: [lambda: _guarded("cos")(a)],
    "cos": lambda y, a: [lambda: -_guarded("sin")(a)],
    "tanh": lambda y, a: [lambda: 1 - _multiply(y, y)],
    "erf": lambda y, a: [lambda: 2 / jnp.pi**0.5 * _guarded("exp")(-_multiply(a, a))],
}
