"""The functions that work along whole axes: sums, means and extremes, `cumint` and `edge`."""

from __future__ import annotations

import math
from collections.abc import Collection

from ..grid.grid import (
    Grid,
    Location,
    Place,
    axes_at,
    flipped,
    is_uniform_box,
    place_on,
    shape_at,
)
from ..grid.measures import size
from ..grid.metrics import as_graph, in_two_parts, volume
from ..grid.topology import SIDE_NAMES, is_wall, wall_sides
from ..kernel.graph import Node, interned
from ..parallel.transport import Reduction
from ..syntax.parser import Term
from .call import Call
from .opaque import Accumulated, Reduced, edge_of, reduced_along
from .operand import LocationError, Operand, abridged, centres, fixed
from .points import PointSet

REDUCTIONS = ("sum", "mean", "integral", "amin", "amax")
ALONG_AXES = (*REDUCTIONS, "cumint", "edge")

_PLAIN: dict[str, Reduction] = {"sum": "sum", "amin": "min", "amax": "max"}
_NEUTRAL = {"sum": 0.0, "min": math.inf, "max": -math.inf}


def reduction(call: Call) -> Operand:
    grid, has_axes = call.grid, len(call.term.arguments or ()) > 1
    bound = call.bind("a", "axis", "...") if has_axes else call.bind("a")
    term = bound.pop("a")
    operand = call.on_grid(term) if has_axes else call.check(term)
    location = operand.nearest(centres(grid))
    if operand.points:
        points = call.context.points[operand.points]
        return fixed(None, _over_points(call, term, operand.at(location), points))

    axes = frozenset(map(call.axis, bound.values()))
    if len(axes) < len(bound):
        raise call.term.error(f"{call.term.name} names an axis twice", "Name each once.")
    spanned = operand.spanned_axes(grid)
    axes = axes or spanned
    if not axes:  # the wall of a line is one point
        return operand.along(axes)

    def build(at: Location) -> Node:
        own = operand.nearest(_at_centres_along(at, axes))
        return _over_axes(call, operand.at(own), own, axes)

    return Operand(without_axes(operand.place, axes), build).along(spanned - axes)


def _over_points(call: Call, term: Term, node: Node, points: PointSet) -> Node:
    name = call.term.name
    if name == "integral":
        raise term.error(f"the points {points.name} have no volume", "Use sum or mean.")
    reduced = interned(Reduced((node,), frozenset(), _PLAIN.get(name, "sum"), points))
    return reduced / points.count if name == "mean" else reduced


def _over_axes(call: Call, node: Node, location: Location, axes: frozenset[int]) -> Node:
    grid, coasts, name = call.grid, call.coasts, call.term.name
    wet = coasts.wet(node, location, whole=set(range(len(grid))) - axes)

    def reduced(kind: Reduction, node: Node) -> Node:
        node = coasts.on_water(node, wet, _NEUTRAL[kind]) if wet else node
        if node.axes <= axes:
            return interned(Reduced((node,), frozenset(), kind, place_on(location, axes)))
        at = location
        for axis in sorted(axes):
            node, at = reduced_along(node, at, axis, kind), _at_centres_along(at, [axis])
        return node

    def unless_dry(result: Node) -> Node:
        """A line with no water gives zero, as a masked field has on land."""
        has_water = coasts.wet(result, _at_centres_along(location, axes))
        return coasts.on_water(result, has_water, 0) if has_water else result

    if name == "sum":
        return reduced("sum", node)
    if name in _PLAIN:
        return unless_dry(reduced(_PLAIN[name], node))
    if name == "mean" and is_uniform_box(grid) and not wet:
        return reduced("sum", node) / math.prod(shape_at(grid, place_on(location, axes)))
    varying, uniform = volume(
        grid, location, axes, lambda m: coasts.metric(m, location, node), as_weight=name == "mean"
    )
    if wet and any(location[axis] for axis in axes):
        varying = varying * wet
    if name == "mean":
        return unless_dry(reduced("sum", node * varying) / reduced("sum", varying))
    return reduced("sum", node * varying) * uniform


def cumint(call: Call) -> Operand:
    term, operand, axis, side = _towards_a_wall(call)
    grid, name = call.grid, call.grid.names[axis]
    if operand.place and operand.place[axis]:
        raise LocationError(
            f"cumint adds up cells, and {abridged(term.text)} is on the faces of {name}",
            f"Write avg({abridged(term.text)}, {name}).",
            term=term,
        )

    def build(to: Location) -> Node:
        at = flipped(to, axis)
        node = operand.at(at)
        if wet := call.coasts.wet(node, at):
            node = call.coasts.on_water(node, wet, 0)
        lengths = in_two_parts(grid, size(grid, at, [axis]), lambda m: as_graph(grid, m, at))
        parts = node * lengths.varying
        sums = interned(Accumulated((parts,), parts.axes | {axis}, axis, at, side))
        return sums * lengths.uniform

    own = operand.place or (None,) * len(grid)
    on_faces = Operand((*own[:axis], True, *own[axis + 1 :]), build)
    return on_faces.along(operand.spanned_axes(grid) | {axis})


def edge(call: Call) -> Operand:
    _, operand, axis, side = _towards_a_wall(call)
    return edge_operand(call.grid, operand, axis, side)


def edge_operand(grid: Grid, operand: Operand, axis: int, side: int) -> Operand:
    """The outermost layer. A formula, which has no location, is taken on the wall."""

    def build(at: Location) -> Node:
        own = operand.nearest((*at[:axis], True, *at[axis + 1 :]))
        return edge_of(grid, operand.at(own), own, axis, side)

    layer = Operand(without_axes(operand.place, [axis]), build)
    return layer.along(operand.spanned_axes(grid) - {axis})


def _towards_a_wall(call: Call) -> tuple[Term, Operand, int, int]:
    """The first argument, as written and checked, and then the axis and the side."""
    bound = call.bind("a", "axis", "side")
    axis, side = call.axis(bound["axis"]), bound["side"]
    if side.text not in SIDE_NAMES:
        raise side.error(f"{side.text} is not a side", "Write low or high.")
    line, name = call.grid.axes[axis], call.grid.names[axis]
    if not is_wall(line, SIDE_NAMES.index(side.text)):
        kind = "periodic" if line.periodic else "a fold"
        raise call.term.error(
            f"{call.term.name} starts from a wall, and the {side.text} side of {name} is {kind}",
            f"Use integral or mean along {name}, or give {name} a wall there.",
        )
    return bound["a"], call.on_grid(bound["a"]), axis, SIDE_NAMES.index(side.text)


def without_axes(place: Place | None, axes: Collection[int]) -> Place | None:
    """The place without these axes. None if that leaves it none."""
    if place is None or axes_at(place).issubset(axes):
        return None
    return place_on(place, axes_at(place).difference(axes))


def _at_centres_along(location: Location, axes: Collection[int]) -> Location:
    return tuple(on_faces and axis not in axes for axis, on_faces in enumerate(location))


def axes_remedy(grid: Grid, text: str, extra: Collection[int]) -> str:
    """How to take these axes from an expression that has too many."""
    text, names = abridged(text), [grid.names[axis] for axis in sorted(extra)]
    choices = [f"{function}({text}, {', '.join(names)})" for function in ("integral", "mean")]
    if all(wall_sides(grid.axes[axis]) for axis in extra):
        for axis in sorted(extra):
            side = SIDE_NAMES[wall_sides(grid.axes[axis])[-1]]
            text = f"edge({text}, {grid.names[axis]}, {side})"
        choices.append(text)
    return f"Write {', '.join(choices[:-1])} or {choices[-1]}."
