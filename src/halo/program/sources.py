"""How the deltas of `inject` enter a field's equation, and then a kernel."""

from __future__ import annotations

from dataclasses import replace

from ..boundary.placement import Placement
from ..grid.fold import fold_axes
from ..kernel.graph import Node, Read, apply, constant, interned
from ..language.coasts import Coasts
from ..language.inputs import Record
from ..language.movable import MovablePoints
from ..language.opaque import Injected, Reduced, Sampled, leaves, replaced
from ..language.points import PointCoordinate
from ..language.quantities import GridArray
from ..language.shifts import total
from ..language.whole_grid import wet_weight

# Up to here, a product of profiles in the kernel costs less than an array of the block's size.
_FEW_POINTS = 4


def with_wet_sources(coasts: Coasts, root: Node, mask: GridArray) -> Node:
    """The equation of a field with a coast, in which each source puts all its weight on water."""
    moved: dict[Node, Node] = {}
    for leaf in leaves([root]):
        if isinstance(leaf, Injected):
            # Not on the coast's own faces, from which a stencil would pass weight on to the land.
            wet = apply("equal", coasts.spread(mask, leaf.location), 1)
            amplitude = leaf.operands[0] / wet_weight(wet, leaf.points, leaf.location)
            moved[leaf] = apply("where", wet, leaf.with_operands([amplitude]), 0)
    return replaced([root], moved)[0]


def with_fold_sign(root: Node, field: Placement) -> Node:
    """The equation of a field, whose terms with a source cross a fold as the field does."""
    signed: dict[Node, Node] = {}
    for leaf in leaves([root]):
        if isinstance(leaf, Injected):
            sign = -field.fold_sign if leaf.is_turned else field.fold_sign
            signed[leaf] = interned(replace(leaf, fold_sign=sign))
    return replaced([root], signed)[0]


def as_profiles(node: Node) -> Node | None:
    """A few deltas as a sum of products of profiles, which needs no array. None for other nodes."""
    if not isinstance(node, Injected) or node.points.count > _FEW_POINTS:
        return None
    if isinstance(node.points, MovablePoints):
        return None
    if fold_axes(node.points.grid):  # a delta and its image are no product of profiles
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
