"""The walls whose values read fields, or are otherwise not local.

No exchange fills their ghosts. Each stencil that reaches one computes the ghost itself, so what
the value reads is simply part of that stencil: on any split, in a deep halo, and in a solve.
"""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..boundary.condition import WallValues
from ..boundary.dirichlet import Dirichlet
from ..boundary.neumann import MIRROR, MIRROR_VALUES
from ..boundary.placement import Placement
from ..errors import InputError
from ..grid.grid import Grid, shape_at
from ..grid.metrics import Wall, edge_index
from ..grid.topology import HIGH, LOW, SIDE_NAMES
from ..kernel.graph import Node, apply, read, substitute
from ..language.index_ranges import needed_ranges, reaches_wall
from ..language.quantities import TIME, grid_array, wall_time
from ..language.wall_values import ValuesByWall, is_local
from ..language.walled import with_wall


class _FieldWall(NamedTuple):
    field: str
    wall: Wall


def as_exchanged(placement: Placement, walls: ValuesByWall) -> tuple[Placement, ValuesByWall]:
    """What an exchange applies. On a coupled wall that is a mirror, or a face held at zero."""
    rules, walls = [list(pair) for pair in placement.rules], dict(walls)
    for (axis, side), values in walls.items():
        if not is_local(values):
            rules[axis][side] = Dirichlet() if placement.pins_wall_face(axis, side) else MIRROR
            walls[axis, side] = MIRROR_VALUES
    return replace(placement, rules=tuple((pair[LOW], pair[HIGH]) for pair in rules)), walls


def field_readings(
    grid: Grid,
    fields: Mapping[str, Placement],
    walls: Mapping[str, ValuesByWall],
    open_faces: Mapping[str, Node],
) -> dict[str, Node]:
    """How to read each field whose stored values are not final on its walls or beyond.

    `open_faces` has, for some masked fields, where a condition may put a value on a wall face.
    """
    coupled = {
        _FieldWall(name, wall): values
        for name, own in walls.items()
        for wall, values in own.items()
        if not is_local(values)
    }
    names = dict.fromkeys([*(each.field for each in coupled), *open_faces])

    def reading(name: str, among: Collection[_FieldWall]) -> Node:
        node: Node = read(grid_array(name, fields[name].place))
        for wall in (wall for wall in walls[name] if (name, wall) in among):
            node = with_wall(
                grid, node, fields[name].closure(*wall), coupled[_FieldWall(name, wall)]
            )
        return apply("where", open_faces[name], node, 0) if name in open_faces else node

    needs = {each: [*_reached(grid, fields, each.field, v, coupled)] for each, v in coupled.items()}
    for each in _in_dependency_order(grid, needs):
        within = {name: reading(name, needs[each]) for name in names}
        within[TIME.name] = read(wall_time(each.field))
        coupled[each] = {role: substitute(value, within) for role, value in coupled[each].items()}
    return {name: reading(name, coupled) for name in names}


def _reached(
    grid: Grid,
    fields: Mapping[str, Placement],
    field: str,
    values: WallValues,
    coupled: Collection[_FieldWall],
) -> Iterator[_FieldWall]:
    """The coupled walls whose faces or ghosts the values on one of a field's walls read."""
    span = tuple((0, count - 1) for count in shape_at(grid, fields[field].location))
    for value in values.values():
        needed = needed_ranges(grid, value, span)
        for other in coupled:
            placement, (axis, side) = fields[other.field], other.wall
            if ranges := needed.get(read(grid_array(other.field, placement.place))):
                edge = edge_index(grid, axis, side, placement.location[axis])
                if reaches_wall(placement.closure(axis, side), edge, *ranges[axis]):
                    yield other


def _in_dependency_order(
    grid: Grid, needs: Mapping[_FieldWall, list[_FieldWall]]
) -> list[_FieldWall]:
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = [(name, grid.names[axis], SIDE_NAMES[side]) for name, (axis, side) in error.args[1]]
        steps = (f"{name} on the {side} side of {axis}" for name, axis, side in reversed(cycle))
        name, axis, side = cycle[0]
        raise InputError(
            f"these boundary values form a cycle: {' -> '.join(steps)}",
            "Let one of them read only points inside. For a wall face that remembers its own "
            f"value, keep that in a field that lacks the axis {axis}, and read it here.",
            path=("fields", name, "boundary", axis, side),
        ) from None
