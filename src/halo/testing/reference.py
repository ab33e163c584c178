"""What an exchange must give, in plain NumPy on the whole grid. It knows no blocks and no plan.

It reads the user's declarations afresh, and shares no code with what it checks.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..boundary.condition import Keep
from ..boundary.dirichlet import Dirichlet
from ..boundary.neumann import Neumann
from ..boundary.robin import Robin
from ..boundary.slip import FreeSlip, NoSlip
from ..declare.field import Field
from ..errors import InputError
from ..grid.grid import Grid
from .expressions import evaluate
from .reference_grid import across_fold, folds, position, scale, spacing, walled_sides

SIDES = ("low", "high")
_FACES = {"h": (), "center": (), "u": ("x",), "v": ("y",), "w": ("z",), "q": ("x", "y")}
_COMPASS = {"x": ("west", "east"), "y": ("south", "north"), "z": ("bottom", "top")}
Pairs = Mapping[str, tuple[int, int]]


def on_faces(field: Field, axis: str) -> bool:
    if isinstance(field.at, str):
        return axis in _FACES.get(field.at, (field.at,))
    return axis in field.at


def point_count(grid: Grid, field: Field, axis: str) -> int:
    if on_faces(field, axis) and not grid[axis].periodic:
        return grid[axis].cells + 1
    return grid[axis].cells


def rule_on(field: Field, axis: str, side: int) -> Any:
    """The field's condition on a wall, with slip turned into Dirichlet or Neumann, or None."""
    rule = field.boundary.get(axis)
    if isinstance(rule, Mapping):
        rule = rule.get(SIDES[side])
    if rule is None and axis in _COMPASS:
        rule = field.boundary.get(_COMPASS[axis][side])
    if isinstance(rule, FreeSlip) and not on_faces(field, axis):
        return Neumann("0")
    return Dirichlet("0") if isinstance(rule, FreeSlip | NoSlip) else rule


def width_pairs(grid: Grid, width: Any) -> dict[str, tuple[int, int]]:
    each = {axis: width.get(axis, 0) if isinstance(width, Mapping) else width for axis in grid}
    for axis, sides in each.items():
        if isinstance(sides, Mapping):
            each[axis] = [sides.get(side, 0) for side in SIDES]
    return {axis: (w, w) if np.ndim(w) == 0 else (w[0], w[1]) for axis, w in each.items()}


def coordinates(grid: Grid, field: Field, axis: str, index: NDArray[Any]) -> NDArray[Any]:
    """The coordinates of a field's points. Beyond a fold, y falls again."""
    line = grid[axis]
    if line.fold:
        index = np.minimum(index, 2 * line.cells - (0 if on_faces(field, axis) else 1) - index)
    return position(line, on_faces(field, axis), index)


def face_axes(grid: Grid, field: Field) -> set[str]:
    return {axis for axis in grid if on_faces(field, axis)}


def oracle(
    grid: Grid,
    field: Field,
    whole: ArrayLike,
    width: Any = 1,
    *,
    t: Any = 0,
    parameters: Mapping[str, Any] | None = None,
) -> NDArray[Any]:
    """A field's whole array with `width` layers of ghosts around it, as `numpy.pad` would add.

    Ghosts that are left to the user come out as zeros.
    """
    whole, pairs = np.asarray(whole), width_pairs(grid, width)
    padded = np.pad(whole, [(0, 0)] * (whole.ndim - len(grid)) + list(pairs.values()))
    return filled(grid, field, padded, pairs, t, parameters or {})


def filled(
    grid: Grid, field: Field, padded: NDArray[Any], ghosts: Pairs, t: Any, parameters: Any
) -> NDArray[Any]:
    """A copy of a padded array, with its ghosts, Dirichlet wall faces and copies on a fold set."""
    result = padded.copy()
    for number, axis in enumerate(grid):
        # Views with this axis first, so that [i] is a layer.
        layers, given = (np.moveaxis(a, number - len(grid), 0) for a in (result, padded))
        first, points = ghosts[axis][0], point_count(grid, field, axis)
        if grid[axis].periodic:
            layers[:] = layers[first + (np.arange(len(layers)) - first) % points]
            continue
        walls = [
            _OracleWall(grid, field, axis, side, layers, ghosts, t, parameters)
            for side in walled_sides(grid[axis])
        ]
        for wall in walls:
            wall.set_face()
            if isinstance(wall.rule, Keep):
                beyond = slice(first + points, None) if wall.side else slice(first)
                layers[beyond] = given[beyond]
        if grid[axis].fold:  # in a very short grid, the south wall mirrors the fold's row
            _fold(grid, field, result, ghosts)
        # Layer by layer: in a very short grid, a ghost mirrors a ghost of the other wall.
        for layer in range(1, max(ghosts[axis]) + 1):
            for wall in walls:
                if layer <= ghosts[axis][wall.side] and not isinstance(wall.rule, Keep | None):
                    wall.set_ghosts(layer)
    if folds(grid):  # the formula holds in the ghosts of the other axes too
        _fold(grid, field, result, ghosts)
    return result


def _fold(grid: Grid, field: Field, padded: NDArray[Any], ghosts: Pairs) -> None:
    """Fill the points on and beyond the fold, in place."""
    planes = np.moveaxis(padded, [grid.names.index(axis) - len(grid) for axis in "xy"], [0, 1])
    west, south, faces = ghosts["x"][0], ghosts["y"][0], face_axes(grid, field)
    i, j = np.indices(planes.shape[:2])
    is_copy, from_i, from_j = across_fold(grid, faces, i - west, j - south)
    if from_j[is_copy].min(initial=0) < 0:
        raise InputError("the ghosts reach further than the fold has rows", "Use a smaller width.")
    copies = planes[west + from_i[is_copy], south + from_j[is_copy]]
    is_component = faces in ({"x"}, {"y"}) and not field.scalar
    planes[is_copy] = -copies if is_component and padded.dtype != bool else copies


class _OracleWall:
    """One wall of a padded array, which it fills in place. `layers` has the wall's axis first."""

    def __init__(
        self,
        grid: Grid,
        field: Field,
        axis: str,
        side: int,
        layers: NDArray[Any],
        ghosts: Pairs,
        t: Any,
        parameters: Mapping[str, Any],
    ) -> None:
        self.axis, self.side, self.layers = axis, side, layers
        self.t, self.parameters = t, parameters
        self.rule, self.on_faces = rule_on(field, axis, side), on_faces(field, axis)
        self.outwards = 1 if side else -1
        self.edge = ghosts[axis][0] + side * (point_count(grid, field, axis) - 1)
        self.dimension = grid.names.index(axis) - len(grid)
        self.line = grid[axis]

        # A comparison such as x > 0.3 must see the same rounding of x as the model does.
        real = np.float64 if layers.dtype.name in ("float64", "complex128") else np.float32
        self.coordinates: dict[str, Any] = {axis: grid[axis].extent[side]}
        self.along: list[NDArray[Any]] = []
        on_wall: dict[str, Any] = {axis: side * grid[axis].cells}
        others = [other for other in grid if other != axis]
        for number, other in enumerate(others):
            points, (low, high) = point_count(grid, field, other), ghosts[other]
            index = np.arange(-low, points + high).reshape(-1, *[1] * (len(others) - 1 - number))
            on_wall[other] = index
            self.coordinates[other] = coordinates(grid, field, other, index).astype(real)
            self.along.append(index % points if grid[other].periodic else index.clip(0, points - 1))
        faces = face_axes(grid, field) | {axis}
        self.scale = scale(grid, axis, faces, on_wall, halved=grid)
        lengths = {
            f"d{n}": spacing(line, n in faces, on_wall[n]) * scale(grid, n, faces, on_wall, [n])
            for n, line in grid.items()
        }
        self.constants = {"pi": np.pi, **lengths, **self.coordinates}

    def __getitem__(self, name: str) -> Any:
        """The value on this wall of a name that a condition reads."""
        if name in self.constants:
            return self.constants[name]
        value = np.asarray(self.t if name == "t" else self.parameters[name])
        if not value.ndim:
            return value.item()
        value = value.reshape((1,) * (len(self.along) - value.ndim) + value.shape)
        lengths = value.shape[value.ndim - len(self.along) :]
        # A dimension of length one holds for the whole wall.
        index: Any = [
            i if n > 1 else np.zeros_like(i) for i, n in zip(self.along, lengths, strict=True)
        ]
        return value[(..., *index)]

    def _value(self, text: str) -> Any:
        return evaluate(text, self)  # type: ignore[arg-type]

    def _inside(self, points: int) -> NDArray[Any]:
        layer = np.asarray(self.layers[self.edge - self.outwards * points])
        return layer.astype(complex if layer.dtype.kind == "c" else float)

    def _store(self, points: int, values: Any) -> None:
        if self.layers.dtype.kind in "iu":
            values = np.rint(values).astype(np.int64)
        self.layers[self.edge + self.outwards * points] = np.asarray(values).astype(
            self.layers.dtype
        )

    def _distance(self, points: int) -> Any:
        """Twice the length from the wall to the layer this many points inwards."""
        last = self.line.cells - (not self.on_faces)
        inside = position(self.line, self.on_faces, last - points if self.side else points)
        distance = 2 * abs(inside - self.line.extent[self.side]) * self.scale
        return distance if np.ptp(distance) else distance.flat[0].item()

    def set_face(self) -> None:
        if self.on_faces and isinstance(self.rule, Dirichlet):
            self._store(0, self._value(self.rule.value))

    def set_ghosts(self, layer: int) -> None:
        mirrored = layer if self.on_faces else layer - 1
        rule, m, d = self.rule, self._inside(mirrored), self._distance(mirrored)
        whole = np.rint if self.layers.dtype.kind in "iu" else np.asarray
        if isinstance(rule, Dirichlet):
            g = self._value(rule.value)
            ghost = g if self.layers.dtype.kind == "b" else whole(2 * g) - m
        elif isinstance(rule, Neumann):
            ghost = m + whole(d * self._value(rule.value))
        elif isinstance(rule, Robin):
            a, b, value = map(self._value, (rule.a, rule.b, rule.value))
            if self.on_faces:
                ghost = m + d * (value - a * self._inside(0)) / b
            else:
                ghost = (value - (a / 2 - b / d) * m) / (a / 2 + b / d)
        else:
            ghost = self._from_function(layer, mirrored, d)
        self._store(layer, ghost)

    def _from_function(self, layer: int, mirrored: int, distance: Any) -> NDArray[Any]:
        def thick(values: Any) -> Any:
            missing = max(0, len(self.along) - np.ndim(values))
            return np.expand_dims(
                np.reshape(values, (1,) * missing + np.shape(values)), self.dimension
            )

        def inside(points: int) -> NDArray[Any]:
            return thick(self.layers[self.edge - self.outwards * points])

        wall = SimpleNamespace(
            axis=self.axis,
            side=SIDES[self.side],
            layer=layer,
            distance=thick(distance) if np.ndim(distance) else distance,
            mirror=inside(mirrored),
            coordinates={axis: thick(values) for axis, values in self.coordinates.items()},
            t=self.t,
            parameters=self.parameters,
            inside=inside,
        )
        ghost = np.broadcast_to(np.asarray(self.rule(wall)), wall.mirror.shape)
        return ghost.squeeze(self.dimension)
