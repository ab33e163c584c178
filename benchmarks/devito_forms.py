"""Each workload's equations in Devito, in several forms. None applies boundary conditions.

Arrays have halo's indices, so face i is the low face of cell i.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from devito import Buffer, Constant, Eq, Function, SparseTimeFunction, TimeFunction, exp, tanh
from devito.types import Symbol

FORMS: dict[str, dict[str, Any]] = {
    "jet": {
        "storing q": {"stored": ["q"]},
        "storing nothing": {"stored": []},
        "storing q, the fluxes and bernoulli": {"stored": ["q", "flux_x", "flux_y", "bernoulli"]},
    },
    "heat": {"plain": {}},
    "acoustic": {"three levels": {"levels": 3}, "in place": {"levels": 2}},
    "shot": {
        "three levels": {"levels": 3, "stores_sponge": False},
        "in place": {"levels": 2, "stores_sponge": False},
        "in place, storing the sponge": {"levels": 2, "stores_sponge": True},
    },
    "elastic": {
        "in place": {"stores_averages": False},
        "in place, storing the materials' averages": {"stores_averages": True},
    },
    "reaction": {"plain": {}},
}
"""For each method of Form, its arguments by the name of the form."""

MOST_RECORDED_STEPS = 1200
"""Enough for nine turns. Under MPI, Devito copies all these rows in each call."""


class Form:
    """One way to write a workload: its equations, and the arrays that they change."""

    def __init__(
        self, grid: Any, start: Mapping[str, Any], settings: dict[str, Any], name: str, form: str
    ) -> None:
        self.grid, self.start, self.settings = grid, start, settings
        self.fields: dict[str, Any] = {}
        self.series: dict[str, Any] = {}
        self.first_step: dict[str, float] = {}
        self._scratches: list[Any] = []
        self.equations = getattr(self, name)(**FORMS[name][form])
        self.reset()

    def reset(self) -> None:
        for name, field in self.fields.items():
            self._fill(field, self.start[name])
        for each in self._scratches:
            each.data_with_halo[:] = 0

    def _fill(self, function: Any, values: np.ndarray) -> Any:
        own = values[tuple(map(slice, self.grid.shape))]
        function.data_with_halo[:] = own.mean()
        if function.is_TimeFunction:
            for level in range(len(function.data)):
                function.data[level] = own
        else:
            function.data[:] = own
        return function

    def _evolving(self, name: str, **options: Any) -> Any:
        self.fields[name] = TimeFunction(name=name, grid=self.grid, **{"space_order": 2} | options)
        return self.fields[name]

    def _scratch(self, name: str) -> Any:
        function = TimeFunction(name=name, grid=self.grid, space_order=2, save=Buffer(1))
        self._scratches.append(function)
        return function

    def _constant(self, name: str, values: np.ndarray) -> Any:
        return self._fill(Function(name=name, grid=self.grid), values)

    def _profile(self, name: str, axis: int, values: np.ndarray) -> Any:
        line = {"dimensions": [self.grid.dimensions[axis]], "shape": [len(values)]}
        function = Function(name=name, grid=self.grid, space_order=2, **line)
        function.data[:] = values
        return function

    def _points(self, name: str) -> Any:
        places = np.array(self.settings["points"][name])
        function = SparseTimeFunction(
            name=name, grid=self.grid, npoint=len(places), nt=MOST_RECORDED_STEPS
        )
        function.coordinates.data[:] = places
        return function

    def _shifted(self, a: Any, *offsets: int) -> Any:
        pairs = zip(self.grid.dimensions, offsets, strict=True)
        return a.subs({axis: axis + offset * axis.spacing for axis, offset in pairs})

    def heat(self) -> list[Any]:
        T, rate = self._evolving("T"), self.settings["dt"] * self.settings["kappa"]
        return [Eq(T.forward, T + rate * T.laplace)]

    def reaction(self) -> list[Any]:
        T, fuel, given = self._evolving("T"), self._evolving("fuel"), self.settings
        burning = fuel * exp(-given["activation"] / T)
        warming = given["kappa"] * T.laplace + burning - given["cooling"] * tanh(T - 1)
        gain = given["diffusivity"] * fuel.laplace - burning + given["supply"] * (1 - fuel)
        dt = given["dt"]
        return [Eq(T.forward, T + dt * warming), Eq(fuel.forward, fuel + dt * gain)]

    def _wave(self, levels: int) -> tuple[Any, Any]:
        """The pressure, and the square of the way that sound travels in a step."""
        p = self._evolving("p", time_order=2, space_order=8, save=Buffer(levels))
        return p, self._constant("square", (self.start["c"] * self.settings["dt"]) ** 2)

    def acoustic(self, levels: int) -> list[Any]:
        p, square = self._wave(levels)
        return [Eq(p.forward, 2 * p - p.backward + square * p.laplace)]

    def shot(self, levels: int, stores_sponge: bool) -> list[Any]:
        (p, square), given = self._wave(levels), self.settings
        dt, width, dampings = given["dt"], given["sponge_width"], []
        for cells, spacing in zip(self.grid.shape, given["spacing"], strict=True):
            to_wall = spacing * (np.minimum(np.arange(cells), np.arange(cells)[::-1]) + 0.5)
            dampings.append(dt / 2 * given["sponge_rate"] * np.maximum(1 - to_wall / width, 0) ** 2)
        if stores_sponge:
            kept = self._constant("kept", 1 / (1 + sum(np.ix_(*dampings))))
        else:
            kept = 1 / (1 + sum(self._profile(f"damping{n}", n, d) for n, d in enumerate(dampings)))
        source, receivers = self._points("source"), self._points("receivers")
        a = (np.pi * (given["frequency"] * dt * np.arange(MOST_RECORDED_STEPS) - 1)) ** 2
        source.data[:] = ((1 - 2 * a) * np.exp(-a) / np.prod(given["spacing"]))[:, None]
        self.series["traces"] = receivers
        return [
            Eq(p.forward, p.backward + kept * (2 * (p - p.backward) + square * p.laplace)),
            source.inject(p.forward, source * square),  # it lies outside the sponge
            receivers.interpolate(p),
        ]

    def elastic(self, stores_averages: bool) -> list[Any]:
        def in_place(name: str) -> Any:
            return self._evolving(name, space_order=4, save=Buffer(1))

        def along(a: Any, axis: str, offset: int) -> Any:
            return self._shifted(a, *(offset * (axis == each) for each in "zyx"))

        def diff(a: Any, axis: str, to_faces: bool) -> Any:
            far_low, low, high, far_high = (along(a, axis, n - to_faces) for n in range(-1, 3))
            spacing = self.settings["spacing"]["zyx".index(axis)]
            return 9 / 8 / spacing * (high - low) - 1 / 24 / spacing * (far_high - far_low)

        def average(name: str, axes: str) -> Any:
            """Of a material, on the faces along these axes."""
            if stores_averages:
                values = scaled[name]
                for axis in axes:
                    values = (values + np.roll(values, 1, "zyx".index(axis))) / 2
                return self._constant(f"{name}_{axes}", values)
            total = materials[name]
            for axis in axes:
                total += along(total, axis, -1)
            return total * 0.5 ** len(axes)

        scaled = {n: self.settings["dt"] * self.start[n] for n in ("lam", "mu", "buoyancy")}
        materials = {name: self._constant(name, values) for name, values in scaled.items()}
        v = {a: in_place(f"v{a}") for a in "xyz"}
        s = {pair: in_place(f"s{pair}") for pair in ("xx", "yy", "zz", "xy", "xz", "yz")}
        equations = []
        for a in "xyz":
            force = sum(diff(s[min(a + b, b + a)], b, to_faces=a == b) for b in "xyz")
            equations.append(Eq(v[a].forward, v[a] + average("buoyancy", a) * force))
        strain = {a + b: diff(v[a].forward, b, to_faces=a != b) for a in "xyz" for b in "xyz"}
        dilation = strain["xx"] + strain["yy"] + strain["zz"]
        for (a, b), stress in s.items():
            if a == b:
                change = materials["lam"] * dilation + 2 * materials["mu"] * strain[a + a]
            else:
                change = average("mu", a + b) * (strain[a + b] + strain[b + a])
            equations.append(Eq(stress.forward, stress + change))
        return equations

    def jet(self, stored: list[str]) -> list[Any]:
        (dy, dx), at, equations = self.settings["spacing"], self._shifted, []
        g, nu, dt = (self.settings[name] for name in ("g", "nu", "dt"))
        h, u, v = map(self._evolving, "huv")
        history = [self._scratch(f"{name}_last") for name in "huv"]
        latitudes = dy * np.arange(self.grid.shape[0])
        coriolis = self._profile("f", 0, self.settings["f0"] + self.settings["beta"] * latitudes)

        def define(name: str, value: Any) -> Any:
            if name not in stored:
                return value
            function = self._scratch(name)
            equations.append(Eq(function, value))
            return function

        flux_x = define("flux_x", (h + at(h, 0, -1)) * u * 0.5)
        flux_y = define("flux_y", (h + at(h, -1, 0)) * v * 0.5)
        vorticity = (v - at(v, 0, -1)) / dx - (u - at(u, -1, 0)) / dy
        depth = h + at(h, 0, -1) + at(h, -1, 0) + at(h, -1, -1)
        q = define("q", 4 * (coriolis + vorticity) / depth)
        kinetic = (u**2 + at(u, 0, 1) ** 2 + v**2 + at(v, 1, 0) ** 2) * 0.25
        bernoulli = define("bernoulli", g * h + kinetic)
        turn_u, turn_v = q * (flux_y + at(flux_y, 0, -1)), q * (flux_x + at(flux_x, -1, 0))
        slopes = [
            (flux_x - at(flux_x, 0, 1)) / dx + (flux_y - at(flux_y, 1, 0)) / dy,
            (at(bernoulli, 0, -1) - bernoulli) / dx
            + (turn_u + at(turn_u, 1, 0)) / 4
            + nu * u.laplace,
            (at(bernoulli, -1, 0) - bernoulli) / dy
            - (turn_v + at(turn_v, 0, 1)) / 4
            + nu * v.laplace,
        ]
        weight = 1.5 + self.settings["epsilon"]
        ahead, behind = Constant("ahead", value=weight), Constant("behind", value=1 - weight)
        self.first_step = {"ahead": 1.0, "behind": 0.0}
        for field, last, slope in zip((h, u, v), history, slopes, strict=True):
            now = Symbol(name=f"{field.name}_slope", dtype=np.float32)
            equations += [
                Eq(now, slope),
                Eq(field.forward, field + dt * (ahead * now + behind * last)),
                Eq(last.forward, now),
            ]
        return equations
