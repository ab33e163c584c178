"""The nodes that no back end knows. Each is computed first, and kernels read it as an array.

A value at a set of points has no axes in the graph, like a scalar.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..grid.axes import Location
from ..kernel.graph import Node, in_order, read, rebuild, special

LOCAL = frozenset({"record", "uniform", "spread"})
"""A block computes these over its whole storage, from its operands alone."""
GLOBAL = frozenset({"reduce", "sample"})
"""These read fields, and need every block."""
KINDS = LOCAL | GLOBAL
EVERY_POINT = -1


class Record(NamedTuple):
    """Part of an input. If that varies in time, the operand is the time since the start."""

    input: str
    part: Literal["values", "times"] = "values"
    later: bool = False
    """Of the two records around the time, the second."""
    point: int | None = None
    """Which of its points, if it has any."""
    wall: tuple[int, int] | None = None
    """The axis and side of the wall on which it is taken."""


class PointCoordinate(NamedTuple):
    """Also a "record": one coordinate of each point of a set."""

    points: str
    axis: int

    def node(self) -> Node:
        return special("record", [], self, [])


class Uniform(NamedTuple):
    """One of two independent fields of numbers between 0 and 1. An operand replaces the seed."""

    seed: int
    stream: int


class AtPoints(NamedTuple):
    """For "spread", the operand is the amplitude. For "sample", there is one for each offset."""

    points: str
    location: Location


class Reduce(NamedTuple):
    reduction: Literal["sum", "min", "max"]
    location: Location | None
    points: str | None
    """The operand is either on the grid or at these points."""


def outermost(roots: Iterable[Node]) -> list[Node]:
    """As `in_order`, but without what lies only beneath special nodes."""
    ordered: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, expanded = stack.pop()
        if expanded or node.kind in KINDS:
            ordered[node] = None
        elif node not in ordered:
            stack += [(node, True), *((operand, False) for operand in reversed(node.operands))]
    return list(ordered)


def leaves(roots: Iterable[Node]) -> list[Node]:
    """The reads and special nodes that a kernel of these roots would be given."""
    return [node for node in outermost(roots) if node.kind == "read" or node.kind in KINDS]


def replaced(roots: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The roots with some of their `leaves` replaced."""
    new: dict[Node, Node] = {}
    for node in outermost(roots):
        if node in replacements or node.kind in KINDS:
            new[node] = replacements.get(node, node)
        else:
            new[node] = rebuild(node, [new[operand] for operand in node.operands])
    return [new[root] for root in roots]


def name_of(node: Node) -> str:
    """A name that is the same in every process, and this node's alone."""
    digests: dict[Node, str] = {}
    for each in in_order([node]):
        parts = (each.kind, each.detail, sorted(each.axes), [digests[o] for o in each.operands])
        digests[each] = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    return f"{'?' if node.kind == 'record' else ''}@{node.kind}:{digests[node]}"


def lifted(roots: Sequence[Node]) -> tuple[list[Node], dict[str, Node]]:
    """The roots with plain reads for their outermost special nodes, and those nodes by name."""
    specials = {name_of(node): node for node in leaves(roots) if node.kind in KINDS}
    return replaced(roots, {n: read(name, n.axes) for name, n in specials.items()}), specials
