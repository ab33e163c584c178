"""Draws models on stretched axes, on the sphere, with scale factors and with the fold."""

import re

import numpy as np

from .random_model import RandomModel

SHAPES = ("stretched", "sphere", "poles", "scaled", "pinched", "fold")


class CurvedModel(RandomModel):
    """A random model on a grid of one of the `SHAPES`, whose cells are about 1 long.

    "poles" is a sphere that reaches one at least. "pinched" has a scale or a thickness that is
    zero on a wall. Any shape may have stretched axes, and the fold may have any geometry.
    """

    def __init__(self, seed, scheme, axes, deep, shape):
        self.shape, self.geometry, self.stretched = shape, {}, {}
        axes = max(axes, 2) if shape in ("sphere", "poles", "fold") else axes
        super().__init__(seed, scheme, axes, deep and shape != "fold")

    def axes(self):
        self.grid = grid = super().axes()
        kind = self.shape
        if self.shape == "fold":
            grid["x"] |= {"periodic": True, "cells": grid["x"]["cells"] // 2 * 2 + 2}
            grid["y"] |= {"periodic": False, "fold": True}
            kind = self.random.choice(["stretched", "sphere", "scaled", "scaled"])
        if kind in ("sphere", "poles"):
            self.make_sphere(kind == "poles")
        if kind in ("scaled", "pinched"):
            self.make_scales(kind == "pinched")
        surely = self.random.choice(self.names) if self.shape == "stretched" else None
        for name in self.names:
            if name == surely or (self.shape != "box" and self.chance(0.35)):
                self.stretched[name] = self.faces(name)
        return grid

    def make_sphere(self, poles):
        x, y = self.grid["x"], self.grid["y"]
        latitudes = [[-90, 90], [-90, 90], [-20, 90], [-90, 35]] if poles else [[-50, 65], [10, 70]]
        y |= {"periodic": False, "extent": self.random.choice(latitudes)}
        x["extent"] = [0, 360] if x["periodic"] else [-15, 200]
        dy, dx = (np.radians(np.ptp(axis["extent"])) / axis["cells"] for axis in (y, x))
        narrowest = dx * np.cos(np.radians(np.abs(y["extent"]).max()) - dy / 2)
        self.geometry["sphere"] = round(0.9 / float(min(dy, narrowest)), 2)
        if self.chance(0.3):
            self.geometry["thickness"] = self.factor()

    def make_scales(self, pinched):
        factors = {name: self.factor() for name in (*self.names, "thickness") if self.chance(0.7)}
        if pinched:
            wall = self.random.choice(self.names)
            self.grid[wall] |= {"periodic": False, "extent": [0, self.grid[wall]["cells"]]}
            others = [name for name in (*self.names, "thickness") if name != wall]
            factors[self.random.choice(others)] = f"2 * {wall}"
        factors = factors or {"x": self.factor()}
        if "thickness" in factors:
            self.geometry["thickness"] = factors.pop("thickness")
        self.geometry["scale"] = factors

    def factor(self):
        return f"1.2 + 0.4 * {self.random.choice(self.variations())}"

    def variations(self):
        one, other = self.random.choices(self.names, k=2)
        return [
            f"sin({self.number()} * {one})",
            f"cos({self.number()} * {one} + {other} / 2)",
            self.random.choice(["relief", "relief", "profile"]),
        ]

    def faces(self, name):
        """The keys of a stretched axis, in place of its extent."""
        cells, (low, high) = self.grid[name]["cells"], self.grid[name]["extent"]
        must_be_symmetric = name == "x" and self.shape == "fold"
        if must_be_symmetric or (self.chance(0.4) and "sphere" not in self.geometry):
            wave = f"{self.number() / 25:.3f} * sin(2 * pi * s)"
            return {"cells": cells, "faces": f"{low} + {high - low} * (s + {wave})"}
        widths = self.arrays.uniform(0.6, 1.4, cells)
        inner = low + (high - low) * np.cumsum(widths)[:-1] / widths.sum()
        return {"faces": [low, *inner.tolist(), high]}

    def varies_along(self, axis, text):
        reads = set(re.findall(r"\w+", str(text)))
        if self.shape == "fold" and axis == "y" and "x" in reads:
            return True  # since x changes at the fold
        return bool(reads & {axis, "relief"}) or ("profile" in reads and axis == self.names[0])

    def has_equal_cells(self, axis):
        scale = self.geometry.get("scale", {}).get(axis)
        return axis not in self.stretched and not self.varies_along(axis, scale)

    def has_equal_metrics(self, axis):
        texts = [*self.geometry.get("scale", {}).values(), self.geometry.get("thickness")]
        on_meridians = axis == "y" and "sphere" in self.geometry
        return not (axis in self.stretched or on_meridians or self.varies_along(axis, texts))

    def some_axes(self):
        return self.random.sample(self.names, self.random.randint(1, len(self.names)))

    def laplacian(self, operand, width):
        named = self.some_axes() if self.chance(0.6) else []
        order = 2 * width if all(map(self.has_equal_metrics, named or self.names)) else 2
        return f"laplacian({', '.join([operand, *named])}, order={order})"

    def vector_stencils(self, at, depth, reach):
        def across(axis):
            return self.expression(at ^ {axis}, depth - 1, reach - 1)

        def div():
            return f"div({', '.join(f'{axis}={across(axis)}' for axis in self.some_axes())})"

        def curl():
            first, second = self.random.sample(self.names, 2)
            return f"curl({first}={across(second)}, {second}={across(first)})"

        return [div, div, curl, curl] if len(self.names) > 1 else [div, div]

    def boundary(self, *args, **kwargs):
        boundary = super().boundary(*args, **kwargs)
        if self.shape == "fold":
            boundary.get("y", {}).pop("high", None)
        return {axis: sides for axis, sides in boundary.items() if sides}

    def field(self, name):
        field = super().field(name)
        if self.shape == "fold" and self.chance(0.3):
            field["scalar"] = True
        if self.shape == "poles" and self.grid["y"]["extent"] == [-90, 90] and self.chance(0.6):
            del field["boundary"]["y"]
        return field

    def inputs(self):
        """`relief` is for the geometry, and `current` shows how a vector crosses the fold."""
        dims = list(self.names[-2:])
        shape = [self.grid[name]["cells"] for name in dims]
        inputs = super().inputs()
        inputs["relief"] = {"array": self.arrays.uniform(-1, 1, shape), "dims": dims}
        if self.shape == "fold":
            current = {"array": self.arrays.uniform(-1, 1, shape), "dims": ["y", "x_f"]}
            inputs["current"] = current | {"scalar": self.chance(0.4)}
        return inputs

    def source(self, at):
        """On a fold, no point source is under a stencil, where `weno` differs from the oracle."""
        source = super().source(at)
        if self.shape == "fold" and "inject" in source:
            return self.averaged("current", (at ^ {"x"}) & {"x", "y"})
        return source

    def add_far_terms(self, new):
        if self.shape == "fold":
            new |= {name: f"{text} + inject(many, k + t)" for name, text in new.items()}
        super().add_far_terms(new)

    def declared_grid(self):
        def declared(name, axis):
            kept = {key: axis[key] for key in ("periodic", "fold") if key in axis}
            return kept | self.stretched[name] if name in self.stretched else axis

        grid = {name: declared(name, axis) for name, axis in self.grid.items()}
        return {"grid": grid} | ({"geometry": self.geometry} if self.geometry else {})

    def model(self):
        return super().model() | self.declared_grid() | {"inputs": self.inputs()}

    def features(self):
        equations = str(self.data.get("tendencies") or self.data["updates"])
        read, geometry = set(re.findall(r"\w+", equations)), str(self.geometry)
        signs = {
            self.data["fields"][name].get("scalar", False)
            for name in "ab"
            if self.shape == "fold" and len(self.located[name] & {"x", "y"}) == 1
        }
        has = {
            self.shape: True,
            "a stretched wall": any(not self.grid[name]["periodic"] for name in self.stretched),
            "a stretched period": any(self.grid[name]["periodic"] for name in self.stretched),
            "a thickness": "thickness" in self.geometry,
            "a metric of coordinates": "sin" in geometry or "cos" in geometry,
            "a metric of an input": "relief" in geometry or "profile" in geometry,
            "a vector at the fold": False in signs,
            "a scalar on faces at the fold": True in signs,
            "a source on a curved grid": "inject" in read,
            "a laplacian along named axes": re.search(r", [xyz], order=\d\) / 4", equations),
            **{name: name in read for name in ("div", "curl")},
        }
        return super().features() | {feature for feature, present in has.items() if present}
