"""One axis of a grid: how it is declared, and where its points lie."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, under
from ..validation import Count, Declaration, Label, Number, declaration, in_schema
from .faces import Faces, face_coordinates, require_rising

_FROM_FACES: Any = None
"""The default of the attributes that `faces` can supply."""


@declaration
class Axis(Declaration):
    """`cells` equal cells that span `extent`, or the cells between `faces`.

    Face i is the low face of cell i, and a cell's centre lies midway between its faces.
    """

    cells: Count = _FROM_FACES
    """The number of cells."""
    extent: tuple[Number, Number] = _FROM_FACES
    """The coordinates of the two ends, as [low, high]."""
    periodic: bool = False
    """Whether the axis wraps round. If it does not, it has a wall at each end."""
    units: Label | None = None
    """The units of the coordinates, for the output."""
    _: dataclasses.KW_ONLY
    faces: Faces | None = None
    """For unequal cells: a list, data, or an expression in s, which runs from 0 to 1."""
    fold: bool = False
    """On y: whether the high side is the north fold of a tripolar grid, and not a wall."""

    if TYPE_CHECKING:
        _faces: bytes = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        if self.fold and self.periodic:
            raise InputError("a periodic axis cannot fold", "Remove one.", path=("fold",))
        object.__setattr__(self, "_faces", b"")
        if self.faces is not None:
            self._take_faces()
        for key in ("cells", "extent"):
            if getattr(self, key) is None:
                raise InputError("this is required", "Add it.", path=(key,))
        with under("extent" if self.faces is None else "faces"):
            self._require_representable()

    def _take_faces(self) -> None:
        assert self.faces is not None
        if self.cells is None and isinstance(self.faces, str):
            cause = "an expression for the faces needs the number of cells"
            raise InputError(cause, "Add `cells`.", path=("cells",))
        with under("faces"):
            faces = face_coordinates(self.faces, self.cells)
            require_rising(faces)
        cells, ends = len(faces) - 1, (float(faces[0]), float(faces[-1]))
        if self.cells not in (None, cells):
            cause = f"{len(faces)} faces make {cells} cells, and not {self.cells}"
            raise InputError(cause, "Remove `cells`.", path=("cells",))
        if self.extent and not np.allclose(self.extent, ends, 0, 1e-9 * (ends[1] - ends[0])):
            raise InputError(
                f"the faces run from {ends[0]:.12g} to {ends[1]:.12g}, and are not fitted to this",
                "Remove `extent`, and let the faces give the coordinates themselves.",
                path=("extent",),
            )
        for name, value in (("cells", cells), ("extent", ends), ("_faces", faces.tobytes())):
            object.__setattr__(self, name, value)

    def _require_representable(self) -> None:
        if not self.extent[0] < self.extent[1]:
            raise InputError(
                f"the extent {list(self.extent)} does not rise",
                "Write [low, high], with low less than high.",
            )
        spacing = smallest_spacing(self)
        if not 1e-150 <= spacing <= 1e150:  # second derivatives divide by its square
            raise InputError(
                f"the cells are {spacing:.3g} wide, and float64 cannot hold that squared",
                "Use units that bring their width nearer to 1.",
            )
        farthest = max(self.extent, key=abs)
        if spacing < 2 * math.ulp(farthest):
            raise InputError(
                f"near {farthest:.3g}, float64 cannot tell apart cells {spacing:.3g} wide",
                "Measure the axis from a nearer origin.",
            )

    @property
    def spacing(self) -> float:
        """The width of each cell. An axis that is given by its faces has none."""
        if is_stretched(self):
            raise InputError("a stretched axis has no single spacing", "Use its coordinates.")
        return (self.extent[1] - self.extent[0]) / self.cells

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self.cells, self.extent, self.periodic, self.units, self._faces, self.fold

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)


DeclaredAxis = Annotated[
    Axis, in_schema(anyOf=[{"required": ["cells", "extent"]}, {"required": ["faces"]}])
]


def is_stretched(axis: Axis) -> bool:
    """Whether the axis is given by its faces, so that its cells may differ in width."""
    return bool(axis._faces)


def every_face(axis: Axis) -> NDArray[np.float64]:
    """The coordinates of all the faces, at both ends even if the axis is periodic."""
    if is_stretched(axis):
        return np.frombuffer(axis._faces)
    return np.append(coordinates_at(axis, True, np.arange(axis.cells)), axis.extent[1])


def smallest_spacing(axis: Axis) -> float:
    """The width of the narrowest cell, in the units of the coordinate."""
    return float(np.diff(every_face(axis)).min()) if is_stretched(axis) else axis.spacing


def point_count(axis: Axis, on_faces: bool) -> int:
    """How many values an array has along the axis. If it is not periodic, faces have one more."""
    return axis.cells + 1 if on_faces and not axis.periodic else axis.cells


def wrapped(axis: Axis, indices: Any) -> Any:
    """Global indices, brought back into the grid if the axis is periodic."""
    return indices % axis.cells if axis.periodic else indices


def mirrored(axis: Axis, on_faces: bool, indices: ArrayLike) -> NDArray[np.int64]:
    """As `wrapped`, and an index beyond either end of any other axis becomes its mirror image."""
    if axis.periodic:
        return np.asarray(indices) % axis.cells
    there_and_back = np.asarray(indices) % (2 * axis.cells)
    return np.minimum(there_and_back, 2 * axis.cells - (0 if on_faces else 1) - there_and_back)


def coordinates_at(axis: Axis, on_faces: bool, indices: ArrayLike) -> NDArray[np.float64]:
    """The coordinates of these points. They wrap on a periodic axis, and continue past an end."""
    index, (low, high) = wrapped(axis, np.asarray(indices)), axis.extent
    if not is_stretched(axis):
        position = low + (index + (0.0 if on_faces else 0.5)) * axis.spacing
        return np.where(on_faces & (index == axis.cells), high, position)
    faces, inside = every_face(axis), mirrored(axis, on_faces, index)
    position = faces[inside] if on_faces else (faces[inside] + faces[inside + 1]) / 2
    laps, place = np.divmod(index, 2 * axis.cells)
    position = np.where(place == inside, position, 2 * high - position)
    return position + laps * 2 * (high - low)


def spacings_at(axis: Axis, on_faces: bool, indices: ArrayLike) -> NDArray[np.float64]:
    """Between two faces for a centre, and between two centres for a face. Mirrored at an end."""
    index = np.asarray(indices)
    if not is_stretched(axis):
        return np.full(index.shape, axis.spacing)
    if on_faces:
        return (spacings_at(axis, False, index - 1) + spacings_at(axis, False, index)) / 2
    return np.diff(every_face(axis))[mirrored(axis, False, index)]


def index_position(axis: Axis, on_faces: bool, coordinates: ArrayLike) -> NDArray[np.float64]:
    """Where coordinates lie among the points, as an index with a fraction. It is not wrapped."""
    (low, high), given = axis.extent, np.asarray(coordinates, np.float64)
    if not is_stretched(axis):
        return (given - low) / axis.spacing - (0 if on_faces else 0.5)
    indices = np.arange(-1, axis.cells + 2)
    known, laps = coordinates_at(axis, on_faces, indices), np.zeros(())
    if axis.periodic:
        known += indices // axis.cells * (high - low)
        laps = np.floor((given - low) / (high - low))
    within = given - laps * (high - low)
    return np.interp(within, known, indices, -np.inf, np.inf) + laps * axis.cells
