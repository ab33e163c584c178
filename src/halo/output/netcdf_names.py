"""Classic NetCDF has no strings, so each name is stored as a row of bytes in UTF-8."""

from __future__ import annotations

import numpy as np

from .conventions import Variable
from .shares import region_from

_ENCODING = "_Encoding"


def as_characters(variable: Variable) -> Variable:
    """A variable of names as the file holds it. Any other stays as it is."""
    if variable.dtype.kind != "U" or not variable.read:
        return variable
    names = np.char.encode(variable.read(region_from(variable.shape)), "utf-8")
    rows = names.view("S1").reshape(len(names), -1)
    # No name in a model has a hyphen.
    dimensions = (*variable.dimensions, f"{variable.dimensions[0]}-bytes")
    attributes = variable.attributes | {_ENCODING: "utf-8"}
    return Variable(dimensions, rows.shape, rows.dtype, attributes, rows.__getitem__)


def as_names(variable: Variable) -> Variable:
    """Undoes `as_characters`."""
    if _ENCODING not in variable.attributes or not variable.read:
        return variable
    rows = variable.read(region_from(variable.shape))
    names = np.char.decode(rows.view(f"S{rows.shape[1]}")[:, 0], "utf-8", "replace")
    attributes = {key: each for key, each in variable.attributes.items() if key != _ENCODING}
    return Variable(
        variable.dimensions[:1], names.shape, names.dtype, attributes, names.__getitem__
    )
