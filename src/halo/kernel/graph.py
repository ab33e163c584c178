"""The one intermediate form of an expression: a graph of pointwise operations and shifts.

Equal nodes are one object, so common subexpressions are shared by construction. Make nodes only
with `constant`, `read`, `shift`, `apply` and `interned`, which see to that.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from .primitives import PRIMITIVES, Primitive

Offset = tuple[int, ...]
N = TypeVar("N", bound="Node")

_HIGHEST_EXPANDED_POWER = 16


@dataclass(frozen=True)
class Quantity:
    """An array or a number that a graph reads. Its class says what it is; its name is a label."""

    name: str
    axes: frozenset[int] = frozenset()
    """The axes along which it varies."""
    points: int = 0
    """If it has a value for each point of a set, how many there are. It then has no axes."""
    may_be_missing: bool = False
    """Whether it can hold NaN at points where its value is not needed."""
    typical: float | None = None
    """For a single number, the value that it is expected to have, if that is known."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A value at each point. Python's arithmetic operators build further nodes."""

    operands: tuple[Node, ...]
    axes: frozenset[int]
    """The axes along which the value varies."""

    @property
    def attributes(self) -> tuple[Hashable, ...]:
        """All that tells it from other nodes of its class with the same operands."""
        return tuple(value for name, value in vars(self).items() if name != "operands")

    def with_operands(self, operands: Sequence[Node]) -> Node:
        """The same operation on other operands."""
        return interned(replace(self, operands=tuple(operands))) if operands else self

    def applies(self, *primitives: str) -> bool:
        """Whether this node is one of the named primitives."""
        return isinstance(self, Apply) and self.primitive.name in primitives

    def __add__(self, other: Node | float) -> Node:
        return apply("add", self, other)

    def __sub__(self, other: Node | float) -> Node:
        return apply("subtract", self, other)

    def __mul__(self, other: Node | float) -> Node:
        return apply("multiply", self, other)

    def __truediv__(self, other: Node | float) -> Node:
        return apply("divide", self, other)

    def __rsub__(self, other: float) -> Node:
        return apply("subtract", other, self)

    def __rtruediv__(self, other: float) -> Node:
        return apply("divide", other, self)

    def __neg__(self) -> Node:
        return apply("negative", self)

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Node):
    value: float

    @property
    def attributes(self) -> tuple[Hashable, ...]:
        return (repr(self.value),)  # as numbers, 0.0 equals -0.0 and NaN equals nothing


@dataclass(frozen=True, eq=False, repr=False)
class Read(Node):
    quantity: Quantity

    @property
    def name(self) -> str:
        return self.quantity.name


@dataclass(frozen=True, eq=False, repr=False)
class Shift(Node):
    """Its operand at index i + offset."""

    offset: Offset

    def with_operands(self, operands: Sequence[Node]) -> Node:
        return self if operands[0] is self.operands[0] else shift(operands[0], self.offset)


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Node):
    """A primitive, applied at each point."""

    primitive: Primitive

    def with_operands(self, operands: Sequence[Node]) -> Node:
        if tuple(operands) == self.operands:
            return self
        return apply(self.primitive.name, *operands)


_interned: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()


def interned(node: N) -> N:
    """The one object that stands for all nodes equal to this one."""
    return _interned.setdefault((type(node), *map(id, node.operands), node.attributes), node)


def constant(value: float) -> Constant:
    return interned(Constant((), frozenset(), float(value)))


def read(quantity: Quantity) -> Read:
    return interned(Read((), quantity.axes, quantity))


def shift(node: Node, offset: Offset) -> Node:
    """`node` at index i + offset."""
    if isinstance(node, Shift):
        return shift(node.operands[0], moved(node.offset, offset))
    offset = along_axes_of(node, offset)
    return interned(Shift((node,), node.axes, offset)) if any(offset) else node


def moved(offset: Offset, by: Offset) -> Offset:
    return tuple(a + b for a, b in zip(offset, by, strict=True))


def offset_along(axis: int, steps: int, ndim: int) -> Offset:
    """The offset of so many steps along one axis, and none along the others."""
    return tuple(steps if other == axis else 0 for other in range(ndim))


def along_axes_of(node: Node, offset: Offset) -> Offset:
    """The offset without its steps along axes where the node does not vary."""
    return tuple(step if axis in node.axes else 0 for axis, step in enumerate(offset))


def apply(name: str, *arguments: Node | float) -> Node:
    """A primitive of these arguments, with what is known beforehand worked out in float64."""
    operands = tuple(each if isinstance(each, Node) else constant(each) for each in arguments)
    known = [each.value if isinstance(each, Constant) else None for each in operands]
    if None not in known:
        return constant(PRIMITIVES[name].compute(*known))
    if name in ("add", "multiply") and known[0] is not None:
        operands, known = operands[::-1], known[::-1]
    if name in ("add", "subtract") and known[1] == 0:
        return operands[0]
    if name in ("multiply", "divide") and known[1] == 1:
        return operands[0]
    if name == "where" and known[0] is not None:
        return operands[1] if known[0] else operands[2]
    if name == "power" and known[1] is not None and (cheap := _power(operands[0], known[1])):
        return cheap
    axes = frozenset[int]().union(*(each.axes for each in operands))
    return interned(Apply(operands, axes, PRIMITIVES[name]))


def combined(primitive: str, nodes: Iterable[Node]) -> Node:
    """One or more nodes, joined from left to right by a primitive that takes two."""
    return functools.reduce(functools.partial(apply, primitive), nodes)


def _power(base: Node, exponent: float) -> Node | None:
    """A square root or a small whole power without a call of `pow`. None for any other."""
    if exponent == 0.5:
        return apply("sqrt", base)
    if not exponent.is_integer() or abs(exponent) > _HIGHEST_EXPANDED_POWER:
        return None
    if exponent < 0:
        return 1 / apply("power", base, -exponent)
    if exponent < 2:
        return base if exponent else constant(1)
    half = apply("power", base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def in_order(
    roots: Iterable[Node],
    skip: Container[Node] = (),
    stop_at: type[Node] | tuple[type[Node], ...] = (),
) -> list[Node]:
    """Every node under the roots, each after its operands.

    The nodes to `skip` are neither listed nor entered. Those of a class to `stop_at` are listed,
    but not entered.
    """
    ordered: dict[Node, None] = {}
    path: list[Node] = []
    unvisited = [iter(roots)]  # the roots, and the operands of each node on the path
    while unvisited:
        for node in unvisited[-1]:
            if node in ordered:
                continue
            if isinstance(node, stop_at):
                ordered[node] = None
            elif node not in skip:
                path.append(node)
                unvisited.append(iter(node.operands))
                break
        else:
            unvisited.pop()
            if path:
                ordered[path.pop()] = None
    return list(ordered)


def reads(roots: Iterable[Node]) -> dict[str, Quantity]:
    """The quantities that the roots read, by name."""
    return {node.name: node.quantity for node in in_order(roots) if isinstance(node, Read)}


def depending_on(order: Iterable[Node], names: Container[str]) -> set[Node]:
    """Those of some nodes, each listed after its operands, that read any of these quantities."""
    found = set[Node]()
    for node in order:
        if found.intersection(node.operands) or (isinstance(node, Read) and node.name in names):
            found.add(node)
    return found


def rewrite(root: Node, replacement: Callable[[Node], Node | None]) -> Node:
    """`root`, with nodes replaced from the leaves up, wherever `replacement` returns one."""
    return rewrite_all([root], replacement)[0]


def rewrite_all(roots: Sequence[Node], replacement: Callable[[Node], Node | None]) -> list[Node]:
    """As `rewrite` for each root. What they share is visited once."""
    new: dict[Node, Node] = {}
    for node in in_order(roots):
        rebuilt = node.with_operands([new[operand] for operand in node.operands])
        new[node] = replacement(rebuilt) or rebuilt
    return [new[root] for root in roots]


def substitute(root: Node, values: Mapping[str, Node]) -> Node:
    """`root`, with these values in place of reading their names."""
    return rewrite(root, lambda node: values.get(node.name) if isinstance(node, Read) else None)


def with_formulas(root: Node) -> Node:
    """`root`, with each primitive that is made of others written out."""

    def written_out(node: Node) -> Node | None:
        if isinstance(node, Apply) and node.primitive.formula:
            return node.primitive.formula(apply, *node.operands)
        return None

    return rewrite(root, written_out)


def typical_value(root: Node) -> float | None:
    """The value that a single number is expected to have, if that of all it reads is known."""
    if isinstance(root, Constant):
        return root.value
    known = {n: constant(q.typical) for n, q in reads([root]).items() if q.typical is not None}
    result = substitute(root, known)
    return result.value if isinstance(result, Constant) else None
