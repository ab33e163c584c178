"""The pointwise operations in JAX, with derivatives that an unused 1/0 cannot poison.

The branch that `where` does not take, a masked cell and a Dirichlet face all get a cotangent of
zero, and zero times infinity is NaN. So where a partial derivative is not finite, it counts as zero.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..kernel.graph import Node

Operation = Callable[..., Array]

_OPERATIONS: dict[str, Operation] = {
    "erf": lax.erf,
    "where": lambda condition, a, b: jnp.where(condition != 0, a, b),
}
_SINGULAR = {"divide", "power", "sqrt", "log", "exp", "tan"}
_PASS_ON_INFINITIES = {"multiply", "sin", "cos", "tanh", "erf"}


def may_overflow(order: Iterable[Node]) -> set[Node]:
    """The nodes that can be infinite or NaN, though all that is read is finite."""
    found: set[Node] = set()
    for node in order:
        has_gaps = node.kind == "read" and node.detail.startswith("?")  # data with missing values
        if has_gaps or _is_singular(node) or found.intersection(node.operands):
            found.add(node)
    return found


def _is_singular(node: Node) -> bool:
    return node.kind in _SINGULAR and not (
        node.kind == "divide" and node.operands[1].kind == "constant"
    )


def operation(node: Node, overflowing: Container[Node]) -> Operation:
    scaling = node.kind == "multiply" and node.operands[1].kind == "constant"
    passes_on = node.kind in _PASS_ON_INFINITIES and node in overflowing and not scaling
    return _guarded(node.kind) if _is_singular(node) or passes_on else plain_operation(node.kind)


def plain_operation(kind: str) -> Operation:
    return _OPERATIONS.get(kind) or getattr(jnp, kind)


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
