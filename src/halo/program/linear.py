"""Takes an equation apart into the coefficients of its unknowns and a rest, all as graphs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..kernel.graph import (
    Node,
    Offset,
    Quantity,
    Read,
    Shift,
    apply,
    constant,
    in_order,
    moved,
    read,
    shift,
)
from ..language.opaque import Opaque
from ..language.quantities import Old
from ..language.walled import Walled

_ZERO, _ONE = constant(0), constant(1)


@dataclass(frozen=True)
class UnknownValue(Quantity):
    """A field's value after a solve. The field itself stands for its value before."""


def unknown_value(field: Quantity) -> Node:
    return read(UnknownValue(field.name, field.axes))


class Part(NamedTuple):
    """An unknown at an offset. With no offset, it is all of the unknown's offsets together."""

    unknown: str
    offset: Offset | None


Form = dict[Part | None, Node]
"""The coefficient of each part that is not always zero. Under None is the rest."""


class NotLinear(Exception):
    """`node` is the first that is not linear in the unknowns, or that is not local."""

    def __init__(self, node: Node) -> None:
        self.node = node


def with_unknowns(root: Node, unknowns: Mapping[str, Node]) -> Node:
    """The graph with these in place of their fields, other than under `old`, which is removed."""
    before: dict[Node, Node] = {}
    after: dict[Node, Node] = {}
    for node in in_order([root]):
        if isinstance(node, Old):
            before[node] = after[node] = before[node.operands[0]]
        else:
            before[node] = node.with_operands([before[each] for each in node.operands])
    for node in in_order([root], skip=after):
        after[node] = node.with_operands([after[each] for each in node.operands])
        if isinstance(node, Read):
            after[node] = unknowns.get(node.name, node)
        if isinstance(node, Opaque) and after[node] is not before[node]:
            raise NotLinear(node)
    return after[root]


def without_old(root: Node) -> Node:
    """Outside a solve, `old` in a boundary value changes nothing."""
    return with_unknowns(root, {})


def linear_form(root: Node, ndim: int) -> Form:
    """A graph as a sum of coefficients times unknowns.

    A row sum is worked out in the graph's own order, so the differences in it cancel exactly.
    """
    forms: dict[Node, Form] = {}
    for node in in_order([root], stop_at=Opaque):
        if isinstance(node, Read) and isinstance(node.quantity, UnknownValue):
            forms[node] = {Part(node.name, (0,) * ndim): _ONE, Part(node.name, None): _ONE}
        elif any(each in forms for each in node.operands):
            form = _form_of(node, [forms.get(each, {None: each}) for each in node.operands], forms)
            forms[node] = {part: value for part, value in form.items() if not _is_zero(value)}
    return forms.get(root, {None: root})


def _form_of(node: Node, operands: list[Form], forms: Mapping[Node, Form]) -> Form:
    first, last = node.operands[0], node.operands[-1]
    if isinstance(node, Shift):
        return {
            _moved(part, node.offset): shift(value, node.offset)
            for part, value in operands[0].items()
        }
    if isinstance(node, Walled) or node.applies("rounded"):
        return operands[0]
    if node.applies("negative"):
        return _each(negative, *operands)
    if node.applies("add"):
        return _each(_sum, *operands)
    if node.applies("subtract"):
        return _each(_difference, *operands)
    if node.applies("multiply") and first not in forms:
        return _each(lambda value: product(first, value), operands[1])
    if node.applies("multiply") and last not in forms:
        return _each(lambda value: product(value, last), operands[0])
    if node.applies("divide") and last not in forms:
        return _each(lambda value: _quotient(value, last), operands[0])
    if node.applies("where") and first not in forms:
        return _each(lambda a, b: a if a is b else apply("where", first, a, b), *operands[1:])
    raise NotLinear(node)


def _each(operation: Callable[..., Node], *forms: Form) -> Form:
    parts = dict.fromkeys(part for form in forms for part in form)
    return {part: operation(*(form.get(part, _ZERO) for form in forms)) for part in parts}


def _moved(part: Part | None, by: Offset) -> Part | None:
    return part._replace(offset=moved(part.offset, by)) if part and part.offset else part


def _is_zero(node: Node) -> bool:
    return node is _ZERO or node is constant(-0.0)


def negative(node: Node) -> Node:
    return node.operands[0] if node.applies("negative") else -node


def _sum(a: Node, b: Node) -> Node:
    return _ZERO if a is negative(b) else a + b


def _difference(a: Node, b: Node) -> Node:
    if _is_zero(a):
        return negative(b)
    return _ZERO if a is b else a - b


def product(a: Node, b: Node) -> Node:
    return _ZERO if _is_zero(a) or _is_zero(b) else a * b


def _quotient(a: Node, b: Node) -> Node:
    return _ZERO if _is_zero(a) else a / b
