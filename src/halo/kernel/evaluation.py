"""The one evaluator of a graph. Its callers say what a read gives, and how to apply a primitive."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

from .graph import Apply, Node, Offset, Shift, along_axes_of, in_order, moved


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
