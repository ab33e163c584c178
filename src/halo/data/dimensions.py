"""Says what each of the data's dimensions is to the model: an axis, a set of points, or time."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError
from ..files.data import Data
from ..files.directions import direction_of, is_angle, is_longitude, usual_units
from ..files.opening import Opened, raw_count
from ..grid.axes import point_count
from ..grid.grid import Grid, Place, axes_at, shape_at
from .coordinates import has_scalar_coordinate
from .time_coordinates import TIME_NAMES
from .timeline import holds_dates

TIME, POINTS = -2, -1
"""The roles of a dimension that is no axis. An axis's role is its number in the grid.

An input's dimensions are stored in the order of their roles.
"""
PARTS_OF_A_YEAR = ("month", "dayofyear")
"""What xarray calls the records of a climatology."""


@dataclass(frozen=True)
class Dimensions:
    """Those of a model, as one input or initial value sees them."""

    grid: Grid
    points: Mapping[str, int]
    """The size of each set."""
    field: Place | None
    """The place of the field whose initial value this is."""
    curved: tuple[int, ...]
    """The axes that stand for latitude and longitude together, on a curvilinear grid."""

    def axis_named(self, dim: str) -> int | None:
        for name in (dim, dim.removesuffix("_f")):
            if name in self.grid:
                return self.grid.names.index(name)
        return None

    def roles(
        self, source: Opened, dims: Sequence[str], picked: Collection[int], is_cyclic: bool
    ) -> list[int | None]:
        """None for a dimension of which only one index is used."""
        roles: list[int | None] = [None] * len(dims)
        unknown = []
        for n, (dim, length) in enumerate(zip(dims, source.values.shape, strict=True)):
            if n in picked:
                continue
            if (axis := self.axis_named(dim)) is not None:
                is_one_layer = length == 1 and self.field is not None and self.field[axis] is None
                roles[n] = None if is_one_layer else axis
            elif dim in self.points:
                if length != (count := self.points[dim]):
                    cause = f"the data has {length} values for the {count} points of {dim}"
                    raise InputError(cause, "Give one for each.")
                roles[n] = POINTS
            elif dim in TIME_NAMES or (is_cyclic and dim in PARTS_OF_A_YEAR):
                roles[n] = TIME
            else:
                unknown.append(n)
        for n in unknown:
            role = self._by_convention(source, n, dims[n])
            if source.values.shape[n] > 1:
                if role is None or (role != TIME and role in roles):
                    raise self._unknown(source, n, dims[n])
                roles[n] = role
            elif self.field and role in axes_at(self.field) and role not in roles:
                roles[n] = role  # an input is repeated along such an axis, but a field needs it
        self._check(source, dims, roles)
        return roles

    def _by_convention(self, source: Opened, n: int, dim: str) -> int | None:
        coordinate = source.coordinate(n)
        attrs = getattr(coordinate, "attrs", {})
        direction = direction_of(dim, attrs)
        if direction == "t" or (coordinate is not None and holds_dates(coordinate)):
            return TIME
        if self.curved and is_angle(dim, attrs):
            return self.curved[is_longitude(dim, attrs)] if len(self.curved) == 2 else None
        for number, (name, axis) in enumerate(self.grid.items()):
            is_along = direction and direction == direction_of(name, {"units": axis.units or ""})
            if is_along or name.lower() == dim.lower():
                return number
        return None

    def require_same_units(self, source: Opened, n: int, dim: str, axis: int) -> None:
        """For a dimension that is taken for an axis of another name."""
        name, attrs = self.grid.names[axis], getattr(source.coordinate(n), "attrs", {})
        theirs, ours = usual_units(attrs.get("units")), usual_units(self.grid[name].units)
        if self.grid.geometry.sphere and name in ("x", "y"):
            ours = "degrees"
        if source.values.shape[n] > 1 and theirs and ours and theirs != ours:
            raise InputError(
                f"the data's {dim} is in {theirs}, and the grid's {name} in {ours}",
                f"Give both the same units, or call it {name} in `dims` to ignore them.",
            )

    def _unknown(self, source: Opened, n: int, dim: str) -> InputError:
        known = [*self.grid, *(f"{name}_f" for name in self.grid), *self.points, "time"]
        coordinate = source.coordinate(n)
        first = 0 if coordinate is None else coordinate.values[0]
        remedy = f"Pick one with `select: {{{dim}: {first}}}`, or rename it with `dims: [...]`."
        if dim in PARTS_OF_A_YEAR:
            remedy += " To repeat its records, add `cycle: 1 year`."
        cause = f"the data has a dimension '{dim}', and the model has {', '.join(known)}"
        return InputError(cause, remedy)

    def _check(self, source: Opened, dims: Sequence[str], roles: Sequence[int | None]) -> None:
        used, listed = [role for role in roles if role is not None], f"({', '.join(dims)})"
        if len(set(used)) < len(used) or (POINTS in used and max(used) >= 0):
            raise InputError(
                f"the data's dimensions {listed} do not go together",
                "Give time, and either one set of points or each axis at most once.",
            )
        if (field := self.field) is None:
            return
        for n, (name, axis) in enumerate(self.grid.items()):
            if n in used or field[n] is None:
                continue
            if POINTS in used or not has_scalar_coordinate(source, name, axis, bool(field[n])):
                raise InputError(
                    f"the data's dimensions are {listed}, with no {name}",
                    "To repeat it along an axis, list it under `inputs` and name it here.",
                )
        if POINTS in used:
            raise InputError(
                f"the data's dimensions are {listed}, and the field is one number",
                "List it under `inputs`, and write mean(NAME) here.",
            )

    def guess(self, shape: tuple[int, ...], records: Collection[int]) -> tuple[str, ...]:
        """Names the dimensions of a bare array, if its shape fits the model in just one way.

        `records` holds the lengths that its time may have.
        """
        if self.field is not None:
            names = tuple(self.grid.names[axis] for axis in sorted(axes_at(self.field)))
            if shape != (expected := shape_at(self.grid, self.field)):
                raise InputError(
                    f"the data has shape {shape}, and the field has {expected}",
                    f"Order the dimensions as ({', '.join(names)}), or name them with `dims`. "
                    "A bounded axis has one more face than it has cells.",
                )
            return names
        lengths: dict[str, Collection[int]] = {
            name: {point_count(a, False), point_count(a, True)} for name, a in self.grid.items()
        }
        lengths |= {name: {count} for name, count in self.points.items()}
        lengths["time"] = records
        spaces: list[tuple[str, ...]] = [(name,) for name in self.points]
        for count in range(len(self.grid) + 1):
            spaces += itertools.combinations(self.grid, count)
        fitting = [
            dims
            for dims in (*spaces, *(("time", *space) for space in spaces))
            if len(dims) == len(shape)
            and all(length in lengths[dim] for dim, length in zip(dims, shape, strict=True))
        ]
        if len(fitting) != 1:
            options = " and ".join(f"({', '.join(dims)})" for dims in fitting)
            raise InputError(
                f"the data has shape {shape}, which fits {options or 'nothing in the model'}",
                "Name its dimensions with `dims: [...]`. Without coordinates, an axis has a value "
                "for each cell or face, and time a record for the start and after each step.",
            )
        return fitting[0]

    def raw_shape(self, data: Data, place: Place | None) -> tuple[int, ...]:
        """That of a raw file at this place. Its size gives one length that the model does not."""
        if data.dims is None:
            cause = "a raw file does not say what its dimensions are"
            remedy = f"Name them in their stored order, as in `dims: [{', '.join(self.grid)}]`."
            raise InputError(cause, remedy)
        lengths: list[int | None] = []
        for dim in data.dims:
            if (axis := self.axis_named(dim)) is None:
                lengths.append(self.points.get(dim))
            else:
                on_faces = dim not in self.grid or bool(place and place[axis])
                lengths.append(point_count(self.grid.axes[axis], on_faces))
        if lengths.count(None) > 1:
            free = [dim for dim, length in zip(data.dims, lengths, strict=True) if not length]
            cause = f"the grid does not imply the lengths of {' and '.join(free)}"
            raise InputError(cause, "Give the file's `shape`.")
        count, known = raw_count(data), math.prod(filter(None, lengths))
        if count % known or (None not in lengths and count != known):
            each = " x ".join(
                str(length or dim) for dim, length in zip(data.dims, lengths, strict=True)
            )
            raise InputError(
                f"{data.file} holds {count} numbers of type {data.dtype}, "
                f"and the grid implies {each}",
                "Check `dtype`, `dims` and the grid. A bounded axis has one more face than cells. "
                "If the file has a grid of its own, give its `shape` and `extent`.",
            )
        return tuple(length or count // known for length in lengths)

    def warn_of_inferred_length(self, data: Data, shape: Sequence[int], steps: int | None) -> None:
        """The size of a raw file on another grid may fit by chance, with an unlikely length."""
        likely = (1, 12) if data.cycle else (1, (steps or 0) + 1)
        for dim, length in zip(data.dims or (), shape, strict=True):
            if self.axis_named(dim) is None and dim not in self.points and length not in likely:
                logging.getLogger("halo").warning(
                    f"halo: by its size, {data.file} has {length} entries along {dim}, if it lies "
                    f"on the model's grid. If so, confirm that with `shape: {list(shape)}`. "
                    "If not, give its own `shape` and `extent`."
                )
