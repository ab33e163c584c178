"""Draws models whose fields all have a coast. The input `wet` is 1 at sea and 0 on land."""

import itertools

import numpy as np
import scipy.ndimage

from .numpy_grid import NumpyGrid, face_coordinates
from .random_geometry import CurvedModel

WIDE = 4  # cells of land, which no drawn stencil reaches across


class CoastalModel(CurvedModel):
    """What basins and ragged coasts share. The input `wind` is NaN on land."""

    def axes(self):
        grid = super().axes()
        self.wet = self.sea()
        return grid

    def variations(self):
        return super().variations()[:2]  # a scale averages its inputs across a coast

    def boundary(self, *args, **kwargs):
        return {}

    def source(self, at):
        """An input knows of the coast only in a stencil that also reads a field with one."""
        return self.averaged(f"wind * {self.leaf(frozenset())}", at) if at else "wind"

    def inputs(self):
        wind = np.where(self.wet, self.arrays.uniform(-1, 1, self.wet.shape), np.nan)
        arrays = {"wet": self.wet * 1.0, "wind": wind}
        return {name: {"array": array, "dims": list(self.names)} for name, array in arrays.items()}

    def masked(self, at, coast):
        return {"at": sorted(at), "mask": f"{self.averaged('wet', at)} == 1", "coast": coast}

    def field(self, name):
        coast = self.random.choice(["free_slip", "no_slip"])
        return self.masked(self.located[name], coast) | {"initial": self.wave(), "boundary": {}}

    def add_far_terms(self, new):
        """There are none, since they would join the seas."""

    def model(self):
        return super().model() | {"points": {}, "output": {"series": {}}}


class Basins(CoastalModel):
    """Equations of order 2, in boxes of sea. `spans` has the boxes' cells along each axis."""

    has_wide_stencils = False

    def sea(self):
        surely = self.random.choice(self.names)
        self.layouts = {name: self.layout(name, name == surely) for name in self.names}
        self.spans = {name: self.spans_of(name) for name in self.names}
        wet = np.zeros([axis["cells"] for axis in self.grid.values()], bool)
        for box in self.boxes():
            wet[tuple(slice(*span) for span in box)] = True
        return wet

    def layout(self, name, has_land):
        if self.grid[name].get("fold") or (name == "x" and self.shape == "fold"):
            return "wide land below" if name == "y" else "no land"
        layouts = ["wide land around", "thin land between", "thin land between"]
        if not self.grid[name]["periodic"]:
            layouts += ["wide land below", "thin land above"]
        return self.random.choice(layouts if has_land else [*layouts, "no land", "no land"])

    def spans_of(self, name):
        axis, layout = self.grid[name], self.layouts[name]
        if layout.startswith("wide"):
            axis["cells"] = max(axis["cells"], 2 * WIDE + 6)
        cells = axis["cells"]
        at_a_cut = cells // max(self.blocks[name], 2) + self.random.choice((-1, 0))
        spans = {
            "no land": [(0, cells)],
            "wide land around": [(WIDE, cells - WIDE)],
            "wide land below": [(WIDE, cells)],
            "thin land above": [(0, cells - 1)],
            "thin land between": [(0, at_a_cut), (at_a_cut + 1, cells - axis["periodic"])],
        }[layout]
        if layout.startswith("wide") and name in self.stretched:
            self.mirror_the_land(name, *spans[0])
        return spans

    def mirror_the_land(self, name, start, stop):
        """So that the coordinates on land are those beyond a wall."""
        cells, (low, high) = self.grid[name]["cells"], self.grid[name]["extent"]
        widths = self.arrays.uniform(0.6, 1.4, stop - start)
        widths = np.pad(widths, (start, cells - stop), "symmetric")
        inner = low + (high - low) * np.cumsum(widths)[:-1] / widths.sum()
        self.stretched[name] = {"faces": [low, *inner.tolist(), high]}

    def coordinate_and_spacing(self, axis):
        """Each is left out where thin land makes it other than it is beyond a wall."""
        is_thin = self.layouts[axis].startswith("thin")
        if is_thin and axis in self.stretched:
            return "t", "k"
        return "t" if is_thin and self.grid[axis]["periodic"] else axis, f"d{axis}"

    def inputs(self):
        """`wind` is level near a coast, which mirrors an input where a wall would repeat it."""
        inputs = super().inputs()
        for axis, name in enumerate(self.names):
            rows = np.moveaxis(inputs["wind"]["array"], axis, 0)
            for start, stop in self.spans[name] if self.layouts[name] != "no land" else ():
                levels = np.clip(np.arange(start, stop), start + 2, max(start, stop - 3))
                rows[start:stop] = rows[levels]
        return inputs

    def boxes(self):
        return list(itertools.product(*self.spans.values()))

    def field(self, name):
        """Some real walls have a condition of their own, and the others take the coast's."""
        field = super().field(name)
        robin = {"robin": {"a": 0.7, "b": 2, "value": 0}}
        for axis, side in itertools.product(self.names, ("low", "high")):
            is_fold = side == "high" and self.grid[axis].get("fold")
            if not self.grid[axis]["periodic"] and not is_fold and self.chance(0.4):
                condition = self.random.choice([{"dirichlet": 0}, {"neumann": 0}, robin])
                field["boundary"].setdefault(axis, {})[side] = condition
        return field

    def model(self):
        data, reduced = super().model(), self.expression(frozenset(), 1, self.reach)
        series = {name: f"{name}({reduced})" for name in ("integral", "amin")}
        return data | {"output": {"series": series}}

    def walled(self, box):
        """The model of one box, with real walls in place of its coasts."""
        spans, cells = dict(zip(self.names, box, strict=True)), tuple(slice(*span) for span in box)
        wind = self.data["inputs"]["wind"]
        return self.data | {
            "grid": {name: self.walled_axis(name, *span) for name, span in spans.items()},
            "fields": {
                name: self.walled_field(f, spans) for name, f in self.data["fields"].items()
            },
            "inputs": {"wind": wind | {"array": wind["array"][cells]}},
            "run": {},
        }

    def walled_axis(self, name, start, stop):
        axis = self.data["grid"][name]
        if self.layouts[name] == "no land":
            return axis
        faces, fold = face_coordinates(axis)[start : stop + 1].tolist(), axis.get("fold", False)
        if name in self.stretched:
            return {"faces": faces, "fold": fold}
        return {"cells": stop - start, "extent": [faces[0], faces[-1]], "fold": fold}

    def walled_field(self, field, spans):
        boundary = {}
        for name, (start, stop) in spans.items():
            axis = self.grid[name]
            if axis["periodic"] and self.layouts[name] == "no land":
                continue
            slips = field["coast"] == "free_slip" and name not in field["at"]
            coast = {"neumann" if slips else "dirichlet": 0}
            own = field["boundary"].get(name, {})
            boundary[name] = {"low": own.get("low", coast) if start == 0 else coast}
            if not axis.get("fold"):
                boundary[name]["high"] = own.get("high", coast) if stop == axis["cells"] else coast
        return {"at": field["at"], "initial": field["initial"], "boundary": boundary}


class RaggedCoasts(CoastalModel):
    """Stencils of any width, among islands. A thin shore parts the `inner` sea from the rest."""

    def sea(self):
        self.numpy_grid = NumpyGrid(self.declared_grid())
        noise = self.arrays.normal(size=self.numpy_grid.cells)
        depth = scipy.ndimage.gaussian_filter(noise, 2, mode="wrap")
        inner = (depth > np.quantile(depth, 0.6)) | (noise > 2.3)  # the latter makes lakes
        shore = self.around(inner, scipy.ndimage.maximum_filter) & ~inner
        wet = ~shore & (self.arrays.random(noise.shape) > 0.06)
        self.inner = inner & wet
        return wet

    def padded(self, cells):
        grid = self.numpy_grid
        array = np.zeros(grid.shape, bool)
        array[grid.inside(grid.centres)] = cells
        return grid.mirrored(array, grid.centres) != 0

    def around(self, cells, combine):
        return combine(self.padded(cells), 3)[self.numpy_grid.inside(self.numpy_grid.centres)]

    def within(self, cells, at):
        """The points at a location that have only these cells around them."""
        array, faces = self.padded(cells), tuple(name in at for name in self.names)
        for axis in np.flatnonzero(faces):
            array = array & np.roll(array, 1, axis)
        return array[self.numpy_grid.inside(faces)]
