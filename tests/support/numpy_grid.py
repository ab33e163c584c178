"""The grid of the NumPy oracle: where its points lie, and what they measure.

Every array has PAD layers on each side, and index PAD + i is cell i or its low face.
A location is a tuple that says, for each axis, whether it is on the faces.
"""

import functools
import itertools
import math

import numpy as np

from .numpy_values import flip

PAD = 8
MATHS = {"pi": np.pi, "sin": np.sin, "cos": np.cos}
REMEMBERED = ("padded_edges", "coordinate", "factor", "length", "size", "volume", "side_area")


def face_coordinates(axis):
    if "faces" not in axis:
        return np.linspace(*axis["extent"], axis["cells"] + 1)
    if isinstance(axis["faces"], str):
        return eval(axis["faces"], MATHS | {"s": np.linspace(0, 1, axis["cells"] + 1)})
    return np.array(axis["faces"])


class NumpyGrid:
    def __init__(self, model):
        self.model, self.names = model, list(model["grid"])
        axes = list(model["grid"].values())
        self.geometry = model.get("geometry") or {}
        self.edges = [face_coordinates(axis) for axis in axes]
        self.cells = [len(edges) - 1 for edges in self.edges]
        self.periodic = [axis.get("periodic", False) for axis in axes]
        self.has_fold = any(axis.get("fold") for axis in axes)
        is_stretched = any("faces" in axis for axis in axes)
        self.is_uniform_box = not (self.geometry or is_stretched or self.has_fold)
        self.shape = tuple(n + 1 + 2 * PAD for n in self.cells)
        self.axes, self.centres = tuple(range(len(axes))), (False,) * len(axes)
        for name in REMEMBERED:
            setattr(self, name, functools.cache(getattr(self, name)))

    def counts(self, faces):
        along = zip(self.cells, faces, self.periodic, strict=True)
        return tuple(n + (face and not periodic) for n, face, periodic in along)

    def inside(self, faces):
        return tuple(slice(PAD, PAD + n) for n in self.counts(faces))

    def along(self, axis, values):
        return values.reshape([-1 if n == axis else 1 for n in self.axes])

    def indices(self, axis):
        return np.arange(self.shape[axis]) - PAD

    def padded_edges(self, axis):
        """The faces, and 2 * PAD more on each side, where the cells are mirrored or repeated."""
        edges = self.edges[axis]
        widths = np.pad(np.diff(edges), 2 * PAD, "wrap" if self.periodic[axis] else "symmetric")
        below = edges[0] - np.cumsum(widths[: 2 * PAD][::-1])[::-1]
        above = edges[-1] + np.cumsum(widths[-2 * PAD :])
        return np.concatenate([below, edges, above])

    def position(self, axis, index):
        """The coordinate of face i, or of centre i for an index of i + 0.5."""
        edges = self.padded_edges(axis)
        return np.interp(index, np.arange(len(edges)) - 2 * PAD, edges)

    def coordinate(self, axis, faces):
        index = self.indices(axis) % self.cells[axis] if self.periodic[axis] else self.indices(axis)
        values = self.along(axis, self.position(axis, index + 0.5 * (not faces[axis])))
        return self.across_fold(values, faces, fold_row=False)

    def ends(self, axis, faces):
        """The coordinates of the two ends of each point's cell."""
        low = self.indices(axis) - 0.5 * faces[axis]
        return [self.along(axis, self.position(axis, index)) for index in (low, low + 1)]

    def fold_images(self, faces, fold_row=True):
        """For each (y, x): the indices of the point that lies there, and whether it is another."""
        (ny, nx), (oy, ox) = self.cells[-2:], (not face for face in faces[-2:])
        j, i = np.meshgrid(self.indices(-2), self.indices(-1) % nx, indexing="ij")
        image_j, image_i = 2 * ny - oy - j, (-ox - i) % nx
        is_copy = (image_j < j) | ((image_j == j) & (image_i < i) & fold_row)
        return np.where(is_copy, image_j, j) + PAD, np.where(is_copy, image_i, i) + PAD, is_copy

    def across_fold(self, array, faces, sign=1, fold_row=True):
        if not self.has_fold:
            return array
        j, i, is_copy = self.fold_images(faces, fold_row)
        return np.broadcast_to(array, self.shape)[..., j, i] * np.where(is_copy, sign, 1)

    def back_across_fold(self, array, faces, sign=1):
        """The transpose of `across_fold`, for an array that repeats along x."""
        if not self.has_fold:
            return array
        j, i, is_copy = (each[:, self.inside(faces)[-1]] for each in self.fold_images(faces))
        gathered = np.zeros(self.shape)
        terms = array[..., self.inside(faces)[-1]] * np.where(is_copy, sign, 1)
        np.add.at(gathered, (..., j, i), terms)
        return gathered

    def fold_sign(self, faces, declared):
        is_at_u_or_v = self.has_fold and sum(faces) == 1 and any(faces[-2:])
        is_vector = is_at_u_or_v and not declared.get("scalar")
        return -1 if is_vector else 1

    def mirrored(self, array, faces):
        """A metric beyond the sides, from its values inside."""
        array = np.broadcast_to(array, self.shape)[self.inside(faces)]
        for axis, count in enumerate(array.shape):
            mode = "wrap" if self.periodic[axis] else "reflect" if faces[axis] else "symmetric"
            widths = [
                (PAD, self.shape[axis] - count - PAD) if n == axis else (0, 0) for n in self.axes
            ]
            array = np.pad(array, widths, mode)
        return self.across_fold(array, faces)

    def spread(self, array, dims):
        """An input's values on the whole grid. Beyond a wall they are those just inside."""
        array = np.expand_dims(array, [n for n, axis in enumerate(self.names) if axis not in dims])
        for axis, periodic in enumerate(self.periodic):
            array = array.take(self.indices(axis), axis, mode="wrap" if periodic else "clip")
        return array

    def factor(self, axis, faces):
        """The scale of an axis, or the thickness if the axis is None."""
        name = None if axis is None else self.names[axis]
        text = self.geometry.get("scale", {}).get(name) if name else self.geometry.get("thickness")
        names = {each: self.coordinate(n, faces) for n, each in enumerate(self.names)}
        if "sphere" in self.geometry and name in ("x", "y"):
            cosine = np.sin(np.radians(90 - abs(names["y"]))) if name == "x" else 1
            return self.mirrored(np.radians(self.geometry["sphere"]) * cosine, faces)
        for label, data in self.model.get("inputs", {}).items():
            if label in str(text):
                array = self.spread(data["array"], data["dims"])
                array = self.across_fold(array, self.centres)
                for n in itertools.compress(self.axes, faces):
                    array = (array + np.roll(array, 1, n)) / 2
                names[label] = array
        return self.mirrored(eval(text or "1.0", MATHS | names), faces)

    def factor_within(self, axis, axes, faces):
        """The same for a size along `axes`, which is not zero if it reaches across a wall."""
        values = self.factor(axis, faces).copy()
        for across in axes:
            if faces[across] and not self.periodic[across]:
                rows = np.moveaxis(values, across, 0)
                beside = np.moveaxis(self.factor(axis, flip(faces, across)), across, 0)
                rows[:] = np.where(rows == 0, beside / 2, rows)
        return values

    def width(self, axis, faces):
        low, high = self.ends(axis, faces)
        return self.mirrored(high - low, faces)

    def length(self, axis, faces):
        return self.width(axis, faces) * self.factor(axis, faces)

    def size(self, axes, faces):
        """The length, area or volume along some axes, without the thickness."""
        sizes = {n: self.width(n, faces) * self.factor_within(n, axes, faces) for n in axes}
        if "sphere" in self.geometry and set(self.axes[-2:]) <= set(axes):
            y, x = self.axes[-2:]
            south, north = self.edges[y][[0, -1]]
            low, high = (np.sin(np.radians(end.clip(south, north))) for end in self.ends(y, faces))
            sizes[y] = self.mirrored((high - low) / self.shares(y, faces), faces)
            sizes[x] = self.geometry["sphere"] ** 2 * np.radians(self.width(x, faces))
        return math.prod(sizes.values(), start=np.ones(self.shape))

    def volume(self, faces):
        return self.size(self.axes, faces) * self.factor_within(None, self.axes, faces)

    def side_area(self, normal, faces):
        others = tuple(n for n in self.axes if n != normal)
        return self.size(others, faces) * self.factor_within(None, others, faces)

    def shares(self, axis, faces):
        """A half for the faces at the two ends of a bounded axis, and otherwise one."""
        at_an_end = np.isin(self.indices(axis), (0, self.cells[axis]))
        return self.along(axis, 1 - 0.5 * at_an_end * (faces[axis] and not self.periodic[axis]))

    def weights(self, faces):
        """What each point counts for in an integral."""
        return self.volume(faces) * math.prod(self.shares(axis, faces) for axis in self.axes)

    def corners(self, point, faces):
        """The index and weight of each grid point around a point."""
        along = []
        for axis, at in enumerate(point):
            index = self.indices(axis)
            position = np.interp(at, self.position(axis, index + 0.5 * (not faces[axis])), index)
            low = math.floor(position)
            along.append([(low, low + 1 - position), (low + 1, position - low)])
        for corner in itertools.product(*along):
            yield np.array([i for i, _ in corner]), math.prod(w for _, w in corner)
