"""Devito as a contender. It runs in an environment of its own, and applies no boundary conditions.

It builds each workload in several forms and with several options, and keeps the fastest.
"""

import itertools
import json
from typing import Any

import numpy as np
from devito import Buffer, Constant, Eq, Function, Grid, Operator, TimeFunction, configuration
from devito.types import Symbol
from turns import serve
from workloads import WORKLOADS

OPTIONS = {
    2: [{}, {"blockinner": True}, {"cire-rotate": True, "min-storage": True}],
    3: [{}, {"blocklevels": 2}],
}
FLAGS = ["-mprefer-vector-width=256", "-mprefer-vector-width=512"]


class Devito:
    def __init__(self, workload: str, start: str, settings: str) -> None:
        self.workload, self.start, self.settings = WORKLOADS[workload], start, json.loads(settings)
        shape, spacing = self.workload.shape, self.settings["spacing"]
        extent = tuple(step * (n - 1) for step, n in zip(spacing, shape, strict=True))
        topology = ("*", *[1] * (len(shape) - 1)) if configuration["mpi"] else None
        self.grid = Grid(shape, extent, dtype=np.float32, topology=topology)
        self.fields: dict[str, Any] = {}
        self.in_place: list[Any] = []
        self.first_step: dict[str, float] = {}
        forms = getattr(self, self.workload.equations)()
        self.reset()
        x86 = configuration["platform"].isa.startswith("avx")
        choices = itertools.product(forms, OPTIONS[len(shape)], FLAGS if x86 else ["-O3"])
        _, self.operator, self.blocks, self.choice = min(
            (self._tried(forms[form], options, flag, form) for form, options, flag in choices),
            key=lambda tried: tried[0],
        )
        self.reset()

    def _tried(self, equations: list[Any], options: dict[str, Any], flag: str, form: str) -> Any:
        name = f"Width{flag[-3:]}".replace("-", "")  # the cache does not tell flags apart
        operator = Operator(
            equations, subs=self.grid.spacing_map, opt=("advanced", options), name=name
        )
        operator._compiler.cflags.append(flag)
        steps, best = max(4, self.workload.steps // 32), None
        for blocks in _block_shapes(operator, self.grid.shape_local):
            for _ in range(2):
                summary = operator.apply(time_m=0, time_M=steps - 1, **blocks)
                seconds = sum(section.time for section in summary.values())
                if configuration["mpi"]:
                    seconds = max(self.grid.distributor.comm.allgather(seconds))
                if best is None or seconds < best[0]:
                    best = seconds, operator, blocks, f"{form}, {options}, {flag}, {blocks}"
        return best

    def _evolving(self, name: str, time_order: int = 1, space_order: int = 2) -> Any:
        field = TimeFunction(
            name=name, grid=self.grid, time_order=time_order, space_order=space_order
        )
        return self.fields.setdefault(name, field)

    def _in_place(self, name: str) -> Any:
        self.in_place.append(TimeFunction(name=name, grid=self.grid, space_order=2, save=Buffer(1)))
        return self.in_place[-1]

    def heat(self) -> dict[str, list[Any]]:
        T, rate = self._evolving("T"), self.settings["dt"] * self.settings["kappa"]
        return {"plain": [Eq(T.forward, T + rate * T.laplace)]}

    def acoustic(self) -> dict[str, list[Any]]:
        p, square = self._evolving("p", 2, 8), Function(name="square", grid=self.grid)
        square.data[:] = (np.load(self.start)["c"] * self.settings["dt"]) ** 2
        return {"plain": [Eq(p.forward, 2 * p - p.backward + square * p.laplace)]}

    def jet(self) -> dict[str, list[Any]]:
        rows, dy = self.workload.shape[0], self.settings["spacing"][0]
        y = self.grid.dimensions[0]
        self.coriolis = Function(
            name="f", grid=self.grid, dimensions=[y], shape=[rows], space_order=2
        )
        self.coriolis.data[:] = self.settings["f0"] + self.settings["beta"] * dy * np.arange(rows)
        self.history = [self._in_place(f"{name}_last") for name in "huv"]
        ahead = 1.5 + self.settings["epsilon"]
        self.weights = Constant("ahead", value=ahead), Constant("behind", value=1 - ahead)
        self.first_step = {"ahead": 1.0, "behind": 0.0}
        stored = [(), ("q",), ("q", "flux_x", "flux_y", "bernoulli")]
        if configuration["mpi"]:
            stored.remove(("q",))  # Devito computes other values at the cut between its ranks
        return {f"storing {', '.join(each) or 'nothing'}": self._jet(each) for each in stored}

    def _jet(self, stored: tuple[str, ...]) -> list[Any]:
        (y, x), (dy, dx), equations = self.grid.dimensions, self.settings["spacing"], []
        g, nu, dt = (self.settings[name] for name in ("g", "nu", "dt"))
        h, u, v = map(self._evolving, "huv")

        def at(a: Any, north: int, east: int) -> Any:
            return a.subs({y: y + north * y.spacing, x: x + east * x.spacing})

        def define(name: str, value: Any) -> Any:
            if name not in stored:
                return value
            function = self._in_place(name)
            equations.append(Eq(function, value))
            return function

        flux_x = define("flux_x", (h + at(h, 0, -1)) * u * 0.5)
        flux_y = define("flux_y", (h + at(h, -1, 0)) * v * 0.5)
        vorticity = (v - at(v, 0, -1)) / dx - (u - at(u, -1, 0)) / dy
        depth = h + at(h, 0, -1) + at(h, -1, 0) + at(h, -1, -1)
        q = define("q", 4 * (self.coriolis + vorticity) / depth)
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
        ahead, behind = self.weights
        for field, last, slope in zip((h, u, v), self.history, slopes, strict=True):
            now = Symbol(name=f"{field.name}_slope", dtype=np.float32)
            equations += [
                Eq(now, slope),
                Eq(field.forward, field + dt * (ahead * now + behind * last)),
                Eq(last.forward, now),
            ]
        return equations

    def reset(self) -> None:
        start, self.step = np.load(self.start), 0
        own = tuple(slice(n) for n in self.workload.shape)
        for name, field in self.fields.items():
            field.data_with_halo[:] = start[name].mean()
            for level in range(field.time_order + 1):
                field.data[level] = start[name][own]
        for each in self.in_place:
            each.data_with_halo[:] = 0

    def advance(self, steps: int) -> None:
        if self.step == 0:
            self.operator.apply(time_m=0, time_M=0, **self.blocks, **self.first_step)
        end = self.step + steps
        self.operator.apply(time_m=max(self.step, 1), time_M=end - 1, **self.blocks)
        self.step = end

    def save(self, path: str) -> None:
        whole = {
            name: field.data_gather(rank=0) if configuration["mpi"] else field.data
            for name, field in self.fields.items()
        }
        if self.grid.distributor.myrank == 0:
            np.savez(path, **{name: np.array(a[self.step % len(a)]) for name, a in whole.items()})

    def describe(self) -> str:
        return self.choice


def _block_shapes(operator: Any, local: tuple[int, ...]) -> list[dict[str, int]]:
    """Sizes for the outer loop blocks, if there are any."""
    names = sorted(p.name for p in operator.parameters if p.name.endswith("blk0_size"))
    shapes = {2: [(16, 512), (8, 4096)], 3: [(8, 8), (16, 16), (32, 32), (64, 16), (128, 32)]}
    fitted = [dict(zip("xy", map(min, shape, local), strict=True)) for shape in shapes[len(local)]]
    return [{name: sizes[name[0]] for name in names} for sizes in fitted] if names else [{}]


if __name__ == "__main__":
    configuration["log-level"] = "ERROR"
    serve(Devito)
