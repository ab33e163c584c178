"""How the deltas of `inject` enter a kernel."""

from __future__ import annotations

from dataclasses import replace

from ..kernel.graph import Node, Read, constant, interned
from ..language.inputs import Record
from ..language.opaque import Injected, Reduced, Sampled, leaves, replaced
from ..language.points import PointCoordinate
from ..language.stencils import total

# Up to here, a product of profiles in the kernel costs less than an array of the block's size.
_FEW_POINTS = 4


def as_profiles(node: Node) -> Node | None:
    """A few deltas as a sum of products of profiles, which needs no array. None for other nodes."""
    if not isinstance(node, Injected) or node.points.count > _FEW_POINTS:
        return None
    (amplitude,) = node.operands
    if any(isinstance(leaf, Reduced | Sampled) for leaf in leaves([amplitude])):
        return None
    terms = []
    for point in range(node.points.count):
        term = _at_one_point(amplitude, point)
        for factor in node.factors(point):
            term = term * factor
        terms.append(term)
    return total(terms)


def _at_one_point(amplitude: Node, point: int) -> Node:
    picked: dict[Node, Node] = {}
    for leaf in leaves([amplitude]):
        if isinstance(leaf, Read) and isinstance(leaf.quantity, PointCoordinate):
            picked[leaf] = constant(leaf.quantity.values[point])
        elif isinstance(leaf, Record) and leaf.source.points:
            picked[leaf] = interned(replace(leaf, point=point))
    return replaced([amplitude], picked)[0]
