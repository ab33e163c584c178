"""Finds the names of points, and their coordinates along the grid's axes, in a table."""

from __future__ import annotations

from collections.abc import Collection

from ..errors import InputError
from ..files.directions import (
    counts_backwards,
    direction_of,
    is_angle,
    is_longitude,
    points_down,
    usual_units,
)
from ..files.tables import NAME_TITLES, Column, Table
from ..grid.grid import Grid


def name_column(table: Table) -> Column | None:
    """That called `name`, or else the one that CF marks or that is called `station`."""
    marked = (each for each in table.columns if each.attrs.get("cf_role", "").endswith("_id"))
    titled = filter(None, map(table.column, NAME_TITLES))
    return table.column("name") or next(marked, None) or next(titled, None)


def table_coordinates(
    grid: Grid, table: Table, given: Collection[str]
) -> dict[str, tuple[float, ...]]:
    """Along each axis but those that are `given` beside the table. A vertical one may be absent."""
    found = {}
    for name in (name for name in grid if name not in given):
        if column := table.column(name) or _by_convention(grid, table, name):
            found[name] = _coordinates(grid, name, table, column)
        elif direction_of(name, {}) != "z" or len(grid) == 1:
            listed = ", ".join(each.name for each in table.columns if each.name)
            raise InputError(
                f"{table.file} has no column for {name}. Its columns are {listed:.200}",
                f"Call one of them {name}, or give all points one coordinate, as in `{name}: 0`.",
            )
    return found


def _by_convention(grid: Grid, table: Table, name: str) -> Column | None:
    direction = direction_of(name, {"units": grid[name].units or ""})
    found = [c for c in table.columns if direction and direction_of(c.name, c.attrs) == direction]
    if grid.geometry.longitude not in (None, *grid):  # then the axes are not those angles
        found = [each for each in found if not is_angle(each.name, each.attrs)]
    if len(found) > 1:
        cause = f"in {table.file}, {name} could be {' or '.join(each.name for each in found)}"
        raise InputError(cause, f"Call the right one {name}.")
    return found[0] if found else None


def _coordinates(grid: Grid, name: str, table: Table, column: Column) -> tuple[float, ...]:
    axis, is_on_sphere = grid[name], grid.geometry.sphere and name in ("x", "y")
    is_in_degrees = is_angle(column.name, column.attrs)
    theirs = "degrees" if is_in_degrees else usual_units(column.attrs.get("units"))
    ours = "degrees" if is_on_sphere else usual_units(axis.units)
    if theirs and ours and theirs != ours:
        cause = f"in {table.file}, {column.name} is in {theirs}, and the grid's {name} in {ours}"
        raise InputError(cause, "Give both the same units.")
    values, (low, high) = table.numbers(column), axis.extent
    stated = {"units": axis.units}
    is_opposite = counts_backwards(column.name, column.attrs) != counts_backwards(name, stated)
    is_as_axis = column.name == name and not column.attrs.get("units")
    if is_in_degrees and is_opposite and not is_as_axis:
        values = tuple(0 - each for each in values)
    is_depth = points_down(column.name, column.attrs)
    if column.name != name and is_depth is not None and is_depth != bool(points_down(name, {})):
        return tuple(0 - each for each in values)
    if is_longitude(column.name, column.attrs) or (is_on_sphere and name == "x"):
        turned = (low + (each - low) % 360 for each in values)
        pairs = zip(values, turned, strict=True)
        return tuple(own if low <= own <= high or other > high else other for own, other in pairs)
    return values
