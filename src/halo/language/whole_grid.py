"""The functions that see more than a point's neighbours: noise, points and reductions."""

from __future__ import annotations

import math

from ..grid.axes import Location, shape_at
from ..kernel.graph import Node, apply, constant, shift, special
from . import tables
from .call import Call
from .operand import Operand, centres, fixed
from .points import PointSet
from .specials import (
    EVERY_POINT,
    GLOBAL,
    AtPoints,
    PointCoordinate,
    Record,
    Reduce,
    Uniform,
    leaves,
    replaced,
)
from .stencils import total

# Up to here, a product of tables in the kernel costs less than an array of the block's size.
_FEW_POINTS = 4


def noise(call: Call) -> Operand:
    term = call.bind("seed")["seed"]
    operand = call.on_grid(term)
    seed = operand.at(operand.nearest(centres(call.grid)))
    literal = seed.kind == "constant"
    if seed.axes or (literal and not (seed.detail.is_integer() and 0 <= seed.detail < 2**32)):
        raise term.error(
            f"noise cannot take {term.text} as a seed",
            "A seed is a whole number from 0 to 2**32 - 1, or a parameter that holds one.",
        )
    operands, number = ([], int(seed.detail)) if literal else ([seed], 0)
    radius, turn = (
        special("uniform", operands, Uniform(number, stream), range(len(call.grid)))
        for stream in (0, 1)
    )
    # Box and Muller's transform, in the kernel so that it has the same bits on any split.
    return fixed(None, apply("sqrt", apply("log", radius) * -2) * apply("cos", turn * math.tau))


def inject(call: Call) -> Operand:
    bound = call.bind("points", optional="amplitude")
    points, amplitude = call.point_set(bound["points"]), constant(1)
    if term := bound.get("amplitude"):
        amplitude = call.at_points(term, call.context.check(term), points.name)

    def as_array(location: Location) -> Node:
        return special("spread", [amplitude], AtPoints(points.name, location), range(len(location)))

    def as_tables(location: Location) -> Node:
        return total(
            math.prod(
                (tables.density(points.name, point, *along) for along in enumerate(location)),
                start=_at_one_point(amplitude, points, point),
            )
            for point in range(points.count)
        )

    local = not any(leaf.kind in GLOBAL for leaf in leaves([amplitude]))
    return Operand(None, as_tables if local and points.count <= _FEW_POINTS else as_array)


def _at_one_point(node: Node, points: PointSet, point: int) -> Node:
    picked = {}
    for leaf in leaves([node]):
        if isinstance(leaf.detail, PointCoordinate):
            picked[leaf] = constant(points.coordinates[leaf.detail.axis, point])
        elif isinstance(leaf.detail, Record) and leaf.detail.point == EVERY_POINT:
            picked[leaf] = special("record", leaf.operands, leaf.detail._replace(point=point), [])
    return replaced([node], picked)[0]


def sample(call: Call) -> Operand:
    bound = call.bind("a", "points")
    operand, points = call.on_grid(bound["a"]), call.point_set(bound["points"])
    location = operand.nearest(centres(call.grid))
    shifted = [shift(operand.at(location), by) for by in points.readings(location).by_offset]
    return fixed(None, special("sample", shifted, AtPoints(points.name, location), []), points.name)


def reduction(call: Call) -> Operand:
    grid, name, term = call.grid, call.term.name, call.bind("a")["a"]
    operand = call.context.check(term)
    location = operand.nearest(centres(grid))
    node, count, over = operand.at(location), math.prod(shape_at(grid, location)), None
    if not operand.points:
        over = location
    elif name == "integral":
        raise term.error(f"the points {operand.points} have no volume", "Use sum or mean.")
    else:
        count = call.context.points[operand.points].count
    if name in ("amin", "amax"):
        kind = Reduce("min" if name == "amin" else "max", over, operand.points)
        return fixed(None, special("reduce", [node], kind, []))
    if name == "integral":
        for axis, line in enumerate(grid.axes):
            if location[axis] and not line.periodic:
                node = node * ((tables.is_at(axis, 0) + tables.is_at(axis, line.cells)) * -0.5 + 1)
    summed = special("reduce", [node], Reduce("sum", over, operand.points), [])
    if name == "integral":
        return fixed(None, summed * math.prod(line.spacing for line in grid.axes))
    return fixed(None, summed / count if name == "mean" else summed)
