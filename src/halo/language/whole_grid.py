"""The functions that see more than a point's neighbours: noise, and sets of points."""

from __future__ import annotations

import functools
import math
import operator
from dataclasses import replace

from ..grid.fold import fold_axes, fold_sign
from ..grid.grid import Grid, Location, describe_axes
from ..grid.measures import Measure, cell_volume, coordinate_volume, size, spacing
from ..grid.metrics import as_graph
from ..kernel.graph import Constant, Node, Read, apply, constant, in_order, interned, shift
from ..syntax.parser import Term
from .call import Call, with_own_coordinates
from .movable import MovablePoints
from .opaque import Injected, Reduced, Sampled, Uniform, WetWeight, leaves, replaced
from .operand import Operand, centres, fixed
from .points import PointSet
from .reductions import axes_remedy

_EXTREME = 1e30


def noise(call: Call) -> Operand:
    keys = tuple(_key(call, term) for term in call.bind("seed", "...").values())
    axes = frozenset(range(len(call.grid)))

    def build(at: Location) -> Node:
        location = at if fold_axes(call.grid) else None
        radius, turn = (interned(Uniform(keys, axes, stream, location)) for stream in (0, 1))
        # Box and Muller's transform, in the kernel so that it has the same bits on any split.
        return apply("sqrt", apply("log", radius) * -2) * apply("cos", turn * math.tau)

    return Operand(None, build)


def _key(call: Call, term: Term) -> Node:
    key = call.on_grid(term).at_own_location(call.grid)
    is_bad_number = isinstance(key, Constant) and not (
        key.value.is_integer() and 0 <= key.value < 2**32
    )
    if key.axes or is_bad_number:
        raise term.error(
            f"noise cannot take {term.text} as a seed",
            "A seed is a whole number from 0 to 2**32 - 1, or a parameter that holds one.",
        )
    return key


def with_noise_along(axes: frozenset[int], root: Node, term: Term, what: str) -> Node:
    """The value for `what`, which has only these axes, so that its noise has no others."""
    draws = (leaf for leaf in leaves([root]) if isinstance(leaf, Uniform) and leaf.axes != axes)
    fewer: dict[Node, Node] = {each: interned(replace(each, axes=axes)) for each in draws}
    return _on_fewer_axes(root, fewer, term, what)


def _on_fewer_axes(root: Node, fewer: dict[Node, Node], term: Term, what: str) -> Node:
    """The graph with some noise or sources replaced, unless a reduction would see the originals."""
    if not fewer:
        return root
    beneath = in_order(operand for leaf in leaves([root]) for operand in leaf.operands)
    if twice := next((node for node in beneath if node in fewer), None):
        name = "noise" if isinstance(twice, Uniform) else "inject"
        raise term.error(
            f"this has {name} along the axes of {what}, and along others within a function",
            f"Assign the {name} alone to a field with the same `axes`, and read that field here.",
        )
    return replaced([root], fewer)[0]


def inject(call: Call) -> Operand:
    bound = call.bind("points", optional="amplitude")
    points = call.point_set(bound["points"])
    amplitude: Node = constant(1)
    if term := bound.get("amplitude"):
        amplitude = call.at_points(term, call.check(term), points.name)
    amplitude, integral = _without_extreme_factor(amplitude)

    def build(at: Location) -> Node:
        sign = fold_sign(call.grid, at)
        deltas = Injected((amplitude,), points.axes, points, at, integral, (), sign)
        return interned(deltas) * as_graph(call.grid, _per_size(call.grid, at, points.axes), at)

    return Operand(None, build).along(points.axes)


def _per_size(grid: Grid, at: Location, axes: frozenset[int]) -> Measure:
    """Turns a density per unit of these axes into one per volume, or per area or length."""
    if len(axes) == len(grid):
        return coordinate_volume(grid, at) / cell_volume(grid, at)
    spacings = (spacing(grid, axis, at[axis]) for axis in sorted(axes))
    return functools.reduce(operator.mul, spacings, Measure()) / size(grid, at, sorted(axes))


def with_sources_along(axes: frozenset[int], root: Node, term: Term, what: str) -> Node:
    """The value for `what`, which has only these axes, so that its sources have no others."""
    fewer: dict[Node, Node] = {}
    for source in (leaf for leaf in leaves([root]) if isinstance(leaf, Injected)):
        points, grid, at = source.points, source.points.grid, source.location
        if lacking := axes - points.axes:
            names = describe_axes(grid, lacking)
            raise term.error(
                f"the points {points.name} have no {names}, which a source needs in {what}",
                f"Give {points.name} a coordinate along {names}, "
                f"or inject into a field whose `axes` lack {names}.",
            )
        if axes == points.axes:
            continue
        if axes:
            deltas: Node = interned(replace(source, axes=axes, points=points.along(axes)))
        else:
            deltas = interned(Reduced(source.operands, axes, "sum", points)) * source.integral
        change = _per_size(grid, at, axes) / _per_size(grid, at, points.axes)
        fewer[source] = deltas * as_graph(grid, change, at)
    return _on_fewer_axes(root, fewer, term, what)


def _without_extreme_factor(amplitude: Node) -> tuple[Node, float]:
    """Take out a factor that float32 may not hold, to meet the cell's volume in float64."""
    rest, factor = amplitude.operands if amplitude.applies("multiply") else (constant(1), amplitude)
    if isinstance(factor, Constant):
        size = abs(factor.value)
        if 0 < size < 1 / _EXTREME or _EXTREME < size < math.inf:
            return rest * math.copysign(1, factor.value), size
    return amplitude, 1.0


def sample(call: Call) -> Operand:
    bound = call.bind("a", "points")
    operand, points = call.on_grid(bound["a"]), call.point_set(bound["points"])
    location = operand.nearest(centres(call.grid))
    node = operand.at(location)
    if lacking := node.axes - points.axes:
        names, term = describe_axes(call.grid, lacking), bound["a"]
        raise term.error(
            f"this varies along {names}, and the points {points.name} have no {names}",
            f"{axes_remedy(call.grid, term.text, lacking)} "
            f"Or give {points.name} a coordinate along {names}.",
        )
    if exact := _at_movable_points(operand, points):
        return fixed(None, exact, points.name)
    points = points.along(points.axes & operand.spanned_axes(call.grid))
    if wet := call.coasts.wet(node, location):
        of_water = _sampled(Sampled, apply("where", wet, node, 0), points, location)
        return fixed(None, of_water / wet_weight(wet, points, location), points.name)
    return fixed(None, _sampled(Sampled, node, points, location), points.name)


def _at_movable_points(operand: Operand, points: PointSet) -> Node | None:
    """A coordinate, or any formula at points that move. Interpolation would fail at a seam."""
    if not isinstance(points, MovablePoints) or operand.place:
        return None
    node = operand.at_own_location(points.grid)
    if not (points.move or isinstance(node, Read)):
        return None
    at_points = with_own_coordinates(node, points)
    return None if at_points.axes else at_points


def _sampled(kind: type[Sampled], node: Node, points: PointSet, location: Location) -> Node:
    offsets = points.offsets(node, location)
    shifted = tuple(shift(node, by) for by in offsets)
    return interned(kind(shifted, frozenset(), points, location, offsets))


def wet_weight(wet: Node, points: PointSet, location: Location) -> Node:
    """For each point of a set, the sum of its weights on wet points, by which to divide."""
    weight = _sampled(WetWeight, apply("sign", wet), points, location)
    if isinstance(points, MovablePoints):  # one that has come ashore then reads and feeds nothing
        return apply("where", weight, weight, 1)
    return weight
