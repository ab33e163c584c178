"""The one intermediate form: a graph of pointwise operations and shifts.

Equal nodes are one object, so common subexpressions are shared by construction.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Offset = tuple[int, ...]

CLOCK = ("@step", "@dt")
"""The names by which kernels read the number of the step, and its length."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    kind: str
    """"constant", "read", "shift", or the name of a pointwise operation."""
    operands: tuple[Node, ...]
    detail: Any
    """A constant's value, the name that is read, or a shift's offset."""
    axes: frozenset[int]
    """The axes along which the value varies."""

    def __add__(self, other: Node | float) -> Node:
        return apply("add", self, other)

    def __sub__(self, other: Node | float) -> Node:
        return apply("subtract", self, other)

    def __mul__(self, other: Node | float) -> Node:
        return apply("multiply", self, other)

    def __truediv__(self, other: Node | float) -> Node:
        return apply("divide", self, other)

    def __neg__(self) -> Node:
        return apply("negative", self)

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True)
class Kernel:
    """Assigns all its outputs at once, within a region of arrays of one `shape`.

    Each output replaces the array of its name, which keeps its values outside the region.
    An array that does not vary along an axis has length 1 there, and a scalar has no dimensions.
    """

    outputs: tuple[tuple[str, Node], ...]
    shape: tuple[int, ...]
    start: tuple[int, ...]
    size: tuple[int, ...]

    @property
    def roots(self) -> list[Node]:
        return [node for _, node in self.outputs]


_interned: weakref.WeakValueDictionary[Any, Node] = weakref.WeakValueDictionary()


def _node(kind: str, operands: tuple[Node, ...], detail: Any, axes: frozenset[int]) -> Node:
    key = (kind, tuple(map(id, operands)), repr(detail), axes)
    return _interned.setdefault(key, Node(kind, operands, detail, axes))


def constant(value: float) -> Node:
    return _node("constant", (), float(value), frozenset())


def read(name: str, axes: Iterable[int] = ()) -> Node:
    return _node("read", (), name, frozenset(axes))


def special(kind: str, operands: Sequence[Node], detail: Any, axes: Iterable[int]) -> Node:
    """A node that no back end knows, to be computed before a kernel runs. It must have a detail."""
    return _node(kind, tuple(operands), detail, frozenset(axes))


def shift(node: Node, offset: Offset) -> Node:
    """`node` at index i + offset."""
    if node.kind == "shift":
        node, offset = node.operands[0], moved(node.detail, offset)
    offset = along_axes_of(node, offset)
    return _node("shift", (node,), offset, node.axes) if any(offset) else node


def moved(offset: Offset, by: Offset) -> Offset:
    return tuple(a + b for a, b in zip(offset, by, strict=True))


def along_axes_of(node: Node, offset: Offset) -> Offset:
    return tuple(step if axis in node.axes else 0 for axis, step in enumerate(offset))


def _fold(kind: str, values: list[float]) -> float:
    if kind == "erf":
        return math.erf(*values)
    with np.errstate(all="ignore"):
        return float(getattr(np, kind)(*values))


def apply(kind: str, *arguments: Node | float) -> Node:
    """A pointwise operation, by its NumPy name. Comparisons and logic give 0 or 1."""
    operands = tuple(each if isinstance(each, Node) else constant(each) for each in arguments)
    known = [each.detail if each.kind == "constant" else None for each in operands]
    if None not in known:
        return constant(_fold(kind, known))  # type: ignore[arg-type]
    if kind in ("add", "multiply") and known[0] is not None:
        operands, known = operands[::-1], known[::-1]
    if (kind in ("add", "subtract") and known[1] == 0) or (
        kind in ("multiply", "divide") and known[1] == 1
    ):
        return operands[0]
    if kind == "where" and known[0] is not None:
        return operands[1 if known[0] else 2]
    if kind == "power" and known[1] is not None and (cheap := _power(operands[0], known[1])):
        return cheap
    return _node(kind, operands, None, frozenset().union(*(each.axes for each in operands)))


def _power(base: Node, exponent: float) -> Node | None:
    if exponent == 0.5:
        return apply("sqrt", base)
    if not exponent.is_integer() or abs(exponent) > 16:
        return None
    if exponent < 0:
        return apply("divide", 1, apply("power", base, -exponent))
    if exponent < 2:
        return base if exponent else constant(1)
    half = apply("power", base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def in_order(roots: Iterable[Node], skip: Container[Node] = ()) -> list[Node]:
    """Every node under the roots, each after its operands, without entering those to `skip`."""
    ordered: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            ordered[node] = None
        elif node not in ordered and node not in skip:
            stack += [(node, True), *((operand, False) for operand in reversed(node.operands))]
    return list(ordered)


def reads(roots: Iterable[Node]) -> dict[str, Node]:
    return {node.detail: node for node in in_order(roots) if node.kind == "read"}


def rebuild(node: Node, operands: Sequence[Node]) -> Node:
    """The same operation, on other operands."""
    if node.kind == "shift":
        return shift(operands[0], node.detail)
    if node.detail is not None and operands:
        return special(node.kind, operands, node.detail, node.axes)
    return apply(node.kind, *operands) if operands else node


def rewrite(root: Node, replacement: Callable[[Node], Node | None]) -> Node:
    """`root`, with nodes replaced wherever `replacement` returns one."""
    new: dict[Node, Node] = {}
    for node in in_order([root]):
        rebuilt = rebuild(node, [new[operand] for operand in node.operands])
        new[node] = replacement(rebuilt) or rebuilt
    return new[root]


def substitute(root: Node, values: Mapping[str, Node]) -> Node:
    """`root`, with these values in place of reading their names."""
    return rewrite(root, lambda node: values.get(node.detail) if node.kind == "read" else None)
