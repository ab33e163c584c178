"""Data as a model declares it."""

from __future__ import annotations

import contextvars
import dataclasses
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import PlainValidator
from pydantic.json_schema import SkipJsonSchema

from ..errors import InputError
from ..syntax.expression import Operators, Unnamed
from ..validation import Declaration, Name, PathText, Text, declaration, in_schema, validate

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
    scalar: bool = False
    """Whether an input at u or v keeps its sign across a fold. If not, it is part of a vector."""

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
        mine, theirs = ((d._path, d.variable, d.dims, d.scalar) for d in (self, other))
        return mine == theirs and self.array is other.array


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
