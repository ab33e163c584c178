"""The faces of a stretched axis: a list, data, or an expression."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator

from ..errors import InputError
from ..files.data import Data, DataInFile, is_array
from ..files.opening import opened
from ..files.selecting import selected
from ..syntax.pointwise import compute
from ..validation import Number, Text, validate


def _parse(faces: Any) -> tuple[float, ...] | Data | str:
    if isinstance(faces, Data | Mapping):
        return validate(Data, faces)
    if is_array(faces):
        faces = np.asarray(faces).tolist()
    return validate(tuple[Number, ...] if isinstance(faces, list | tuple | range) else Text, faces)


Faces = Annotated[
    tuple[float, ...] | Data | str,
    PlainValidator(_parse, json_schema_input_type=list[float] | DataInFile | str),
]


def face_coordinates(faces: Faces, cells: int) -> NDArray[np.float64]:
    """The coordinates of the faces. Only an expression needs the number of cells."""
    if isinstance(faces, str):
        s = np.arange(cells + 1) / cells
        remedy = "The faces are fixed, so write them in s, pi and numbers."
        return np.broadcast_to(compute(faces, {"s": s}, remedy), s.shape) + 0.0  # never -0.0
    if isinstance(faces, Data):
        return _read(faces)
    return np.array(faces, np.float64)


def _read(faces: Data) -> NDArray[np.float64]:
    for key in ("regrid", "at", "fill", "cycle", "extent"):
        if getattr(faces, key) is not None:
            raise InputError("faces are taken as they are", "Remove this.", path=(key,))
    with opened(faces, first_time=True) as source:
        shape, picks = source.values.shape, selected(faces, source)
        if len(shape) - len(picks) != 1 or 0 in shape:
            cause = f"the data has shape {shape}"
            raise InputError(cause, "Give one list, with a coordinate for each face.")
        indices = [
            np.array([picks[n]]) if n in picks else np.arange(length)
            for n, length in enumerate(shape)
        ]
        return source.read(indices, np.float64).ravel()


def require_rising(faces: NDArray[np.float64]) -> None:
    if len(faces) < 2:
        raise InputError("a cell needs two faces", "List the faces at both ends of the axis too.")
    if not np.isfinite(faces).all():
        first = int(np.argmin(np.isfinite(faces)))
        raise InputError(f"face {first} is {faces[first]}", "Give each face a finite coordinate.")
    steps = np.diff(faces)
    if (steps <= 0).any():
        first = int(np.argmax(steps <= 0))
        remedy = "Make each face greater than the one before it."
        if (steps < 0).all():
            remedy = "Reverse their order or their sign, so that they run from low to high."
        raise InputError(
            f"the faces do not increase: face {first} is at {faces[first]:.12g}, "
            f"and face {first + 1} at {faces[first + 1]:.12g}",
            remedy,
        )
