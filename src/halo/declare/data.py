"""Data and point sets, as declared."""

from __future__ import annotations

import contextvars
import dataclasses
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import PlainValidator
from pydantic.json_schema import SkipJsonSchema

from ..errors import InputError, suggest, under
from ..grid.axes import Axis, Grid
from ..validation import Declaration, Name, Number, PathText, Text, declaration, in_schema, validate
from .expression import Operators, Unnamed

model_folder = contextvars.ContextVar("model_folder", default="")
"""While a model file is being read, the folder from which its paths start."""


@declaration
class Data(Unnamed, Declaration):
    """A variable of a NetCDF, Zarr or .npy file, or an array in memory."""

    file: PathText | None = None
    """A NetCDF, Zarr or .npy file. In a model file, the path starts from that file's folder."""
    variable: Text | None = None
    """The variable to read. It may be left out if the file has only one."""
    dims: tuple[Name, ...] | None = None
    """New names for the data's dimensions, in their stored order."""
    array: SkipJsonSchema[Any] = dataclasses.field(default=None, repr=False)

    if TYPE_CHECKING:
        _path: str = dataclasses.field(init=False)

    __eq__, __hash__ = Unnamed.__eq__, Unnamed.__hash__

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.file is None) == (self.array is None):
            raise InputError("it is unclear where the data is", "Give one of file and array.")
        path = os.path.join(model_folder.get(), os.path.expanduser(self.file or ""))
        object.__setattr__(self, "_path", os.path.abspath(path) if self.file else "")

    def _same_as(self, other: Operators) -> bool:
        if not isinstance(other, Data):
            return False
        mine, theirs = ((each._path, each.variable, each.dims) for each in (self, other))
        return mine == theirs and self.array is other.array


def is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and np.ndim(value) > 0


def as_data(value: Any) -> Data:
    if is_array(value):
        return Data(array=value)
    if not isinstance(value, Data | Mapping):
        raise InputError(f"got {repr(value)[:80]}", "Write {file: PATH, variable: NAME}.")
    return validate(Data, value)


def _coordinates(value: Any) -> tuple[float, ...]:
    listed = isinstance(value, list | tuple | range) or is_array(value)
    if not listed:
        return (validate(Number, value),)
    return validate(tuple[Number, ...], np.asarray(value).tolist() if is_array(value) else value)


DataInFile = Annotated[Data, in_schema(type="object", required=["file"])]
Input = Annotated[Data, PlainValidator(as_data, json_schema_input_type=DataInFile)]
_Coordinates = Annotated[
    tuple[float, ...], PlainValidator(_coordinates, json_schema_input_type=float | list[float])
]
Points = dict[Name, _Coordinates]


def place_points(grid: Grid, points: Points) -> dict[str, tuple[float, ...]]:
    """Each point's coordinate along each axis, in the grid's order."""
    for name in points:
        if name not in grid:
            raise InputError(f"the grid has no axis '{name}'", suggest(name, grid), path=(name,))
    count = max(map(len, points.values()), default=0)
    for name, axis in grid.items():
        if not points.get(name):
            raise InputError(f"the points have no {name}", "Give a coordinate along every axis.")
        if len(points[name]) not in (1, count):
            raise InputError(
                f"this lists {len(points[name])} coordinates for {count} points",
                "Give one for each point, or one for them all.",
                path=(name,),
            )
        with under(name):
            _require_on_axis(axis, points[name])
    return {name: points[name] * (count // len(points[name])) for name in grid}


def _require_on_axis(axis: Axis, coordinates: tuple[float, ...]) -> None:
    low, high = axis.extent
    # Points wrap round a periodic axis, from as far away as float64 can count its cells.
    slack = axis.spacing * (2**52 if axis.periodic else 1e-9)
    for coordinate in coordinates:
        if not low - slack <= coordinate <= high + slack:
            raise InputError(
                f"{coordinate:.15g} is outside the grid", f"Keep it from {low!r} to {high!r}."
            )
