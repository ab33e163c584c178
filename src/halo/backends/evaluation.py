"""Evaluates a graph in JAX. Kernels, fills and a domain's walls differ only in what they read."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..kernel.derivatives import is_singular, partial_factors
from ..kernel.graph import (
    Apply,
    Constant,
    Node,
    Offset,
    Quantity,
    Shift,
    along_axes_of,
    in_order,
    moved,
    read,
)
from ..kernel.primitives import Primitive


class Span(NamedTuple):
    """The points at which a value is wanted: a region moved by `offset`, with `extra` layers."""

    offset: Offset
    extra: int = 0


Item = tuple[Node, Span]
Fetch = Callable[[Node, Span], Any]
"""Gives the value of a constant, of a read, or of a node that is already known."""
Operate = Callable[[Apply, list[Any]], Any]
"""Gives the value of a primitive, from those of its operands."""


def span_of(operand: Node, user: Node, span: Span) -> Span:
    """Where an operand is needed, for the node that uses it to be computed over `span`."""
    offset = moved(span.offset, user.offset) if isinstance(user, Shift) else span.offset
    return Span(along_axes_of(operand, offset), span.extra if 0 in operand.axes else 0)


def evaluate(
    items: Sequence[Item], fetch: Fetch, operate: Operate, known: Container[Node] = ()
) -> list[Any]:
    """The value of each node over its span. Nothing beneath a `known` node is computed."""
    order = in_order((node for node, _ in items), skip=known)
    spans: dict[Node, set[Span]] = defaultdict(set)
    for node, span in items:
        spans[node].add(span)
    for node in reversed(order):
        for operand in node.operands:
            spans[operand] |= {span_of(operand, node, span) for span in spans[node]}
    values: dict[Item, Any] = {}

    def value(node: Node, span: Span) -> Any:
        return fetch(node, span) if node in known else values[node, span]

    for node in order:
        for span in sorted(spans[node]):
            operands = [value(each, span_of(each, node, span)) for each in node.operands]
            if isinstance(node, Apply):
                values[node, span] = operate(node, operands)
            elif isinstance(node, Shift):
                values[node, span] = operands[0]
            else:
                values[node, span] = fetch(node, span)
    return [value(*item) for item in items]


def in_jax(primitive: Primitive) -> Callable[..., Array]:
    """The primitive as a JAX function, with JAX's own derivatives."""
    if primitive.in_jax:
        return functools.partial(primitive.in_jax, jax)
    return getattr(jnp, primitive.name)


def guarded_functions(roots: Iterable[Node]) -> Callable[[Apply], Callable[..., Array]]:
    """For a graph that JAX differentiates itself, the function to use for each of its primitives.

    As in a kernel, a partial derivative that is not finite counts as zero.
    """
    may_overflow: set[Node] = set()
    for node in in_order(roots):
        if is_singular(node) or may_overflow.intersection(node.operands):
            may_overflow.add(node)

    def function(node: Apply) -> Callable[..., Array]:
        is_scaling = node.applies("multiply") and isinstance(node.operands[1], Constant)
        if node in may_overflow and not is_scaling:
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
