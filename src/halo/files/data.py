"""Data as a model declares it."""

from __future__ import annotations

import contextvars
import dataclasses
import datetime
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, PlainValidator
from pydantic.json_schema import SkipJsonSchema

from ..errors import InputError
from ..syntax.expression import Operators, Unnamed
from ..validation import (
    Count,
    Declaration,
    Label,
    Name,
    Number,
    PathText,
    Text,
    declaration,
    in_schema,
    validate,
)

model_folder = contextvars.ContextVar("model_folder", default="")
"""While a model file is being read, the folder from which its paths start."""


def _parse_at(at: Any) -> str | tuple[str, ...]:
    return validate(Text if isinstance(at, str | Operators) else tuple[Name, ...], at)


def _number_or_text(given: Any) -> float | str:
    """Text is a label, a date or a duration."""
    if isinstance(given, datetime.timedelta):
        return f"{given.total_seconds()!r} s"
    if isinstance(given, np.datetime64) or hasattr(given, "isoformat"):
        return str(given)
    return validate(Label if isinstance(given, str) else Number, given)


def _parse_fill(given: Any) -> float | str:
    try:
        return given if isinstance(given, str) and given == "nearest" else validate(Number, given)
    except InputError:
        raise InputError(f"got {given!r:.80}", "Write `nearest`, or a number.") from None


def _type_as_text(given: Any) -> Any:
    return np.dtype(given).str if isinstance(given, np.dtype | type) else given


def _check_type(text: str) -> str:
    try:
        if np.dtype(text).kind in "iuf":
            return text
    except (TypeError, ValueError, SyntaxError):
        pass
    raise InputError(
        f"'{text}' is no type of real numbers",
        'Write ">f4" for big-endian float32, "<f8" for little-endian float64, ">i2", and so on.',
    )


At = Annotated[
    str | tuple[str, ...], PlainValidator(_parse_at, json_schema_input_type=str | list[str])
]
_NumberOrText = Annotated[
    float | str, PlainValidator(_number_or_text, json_schema_input_type=float | str)
]
_Fill = Annotated[
    float | str, PlainValidator(_parse_fill, json_schema_input_type=Literal["nearest"] | float)
]
_NumberType = Annotated[str, BeforeValidator(_type_as_text), AfterValidator(_check_type)]


@declaration
class Data(Unnamed, Declaration):
    """A variable of a NetCDF, Zarr, .npy or raw binary file, or an array in memory."""

    file: PathText | None = None
    """A NetCDF, Zarr, .npy or raw file. In a model file, its path starts from that file's."""
    variable: Text | None = None
    """The variable to read. It may be left out if the file has only one."""
    dims: tuple[Name, ...] | None = None
    """New names for the data's dimensions, in their stored order."""
    array: SkipJsonSchema[Any] = dataclasses.field(default=None, repr=False)
    scalar: bool = False
    """Whether an input at u or v keeps its sign across a fold. If not, it is part of a vector."""
    _: dataclasses.KW_ONLY
    select: dict[Label, _NumberOrText] | None = None
    """For each further dimension, the coordinate at which to take the data."""
    regrid: Literal["linear", "nearest", "mean"] | None = None
    """How data at other points is brought to those of the grid. `mean` keeps its integral."""
    at: At | None = None
    """The location of an input. If it is regridded, the default is the centres."""
    fill: _Fill | None = None
    """What replaces missing values, before any regridding: the nearest value, or a number."""
    cycle: _NumberOrText | None = None
    """The duration after which the records repeat, such as `1 year`."""
    dtype: _NumberType | None = None
    """The type of the numbers in a raw binary file, such as ">f4"."""
    shape: tuple[Count, ...] | None = None
    """The shape of a raw binary file, in C order, if the grid does not imply it."""
    extent: dict[Name, tuple[Number, Number]] | None = None
    """For dimensions without coordinates, the outer edges of their first and last equal cells."""

    if TYPE_CHECKING:
        _path: str = dataclasses.field(init=False)

    __eq__, __hash__ = Unnamed.__eq__, Unnamed.__hash__

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.file is None) == (self.array is None):
            raise InputError("it is unclear where the data is", "Give one of file and array.")
        if self.shape is not None and self.dtype is None:
            cause = "a shape is for a raw binary file, which needs a `dtype` too"
            raise InputError(cause, 'Add one, such as ">f4", or remove this.', path=("shape",))
        if self.dtype and (self.file is None or self.variable):
            cause = "a dtype is for a raw binary file, and this data states its own"
            raise InputError(cause, "Remove this.", path=("dtype",))
        if self.extent and self.dtype and not self.shape:
            cause = "a raw file on a grid of its own needs a `shape` too"
            raise InputError(cause, "Give the length of each of its `dims`.", path=("extent",))
        object.__setattr__(self, "_path", full_path(self.file) if self.file else "")

    def _same_as(self, other: Operators) -> bool:
        if not isinstance(other, Data):
            return False
        mine, theirs = ((each._path, options_of(each)) for each in (self, other))
        return mine == theirs and self.array is other.array


def options_of(data: Data) -> dict[str, Any]:
    """The keys that are given, other than those that say where the data is."""
    fields = (each for each in dataclasses.fields(data) if each.name not in ("file", "array"))
    given = ((each, getattr(data, each.name)) for each in fields)
    return {each.name: value for each, value in given if value is not each.default}


def full_path(file: str) -> str:
    return os.path.abspath(os.path.join(model_folder.get(), os.path.expanduser(file)))


def is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and np.ndim(value) > 0


def as_data(value: Any) -> Data:
    if is_array(value):
        return Data(array=value)
    if not isinstance(value, Data | Mapping):
        raise InputError(f"got {repr(value)[:80]}", "Write {file: PATH, variable: NAME}.")
    return validate(Data, value)


DataInFile = Annotated[Data, in_schema(type="object", required=["file"])]
Input = Annotated[Data, PlainValidator(as_data, json_schema_input_type=DataInFile)]
