"""Devito as a contender. It runs in an environment of its own.

It tries each form of a workload, then other options on the fastest, and then other vector widths.
Each try takes the best of several block shapes.
"""

import json
from typing import Any, NamedTuple

import numpy as np
from devito import Grid, Operator, configuration
from devito_forms import FORMS, Form
from turns import serve
from workloads import WORKLOADS

OTHER_OPTIONS = {
    2: [{"blockinner": True}, {"cire-rotate": True, "min-storage": True}],
    3: [{"blocklevels": 2}],
}
BLOCK_SHAPES = {2: [(16, 512), (8, 4096)], 3: [(8, 8), (16, 16), (32, 32), (64, 16), (128, 32)]}


class Try(NamedTuple):
    seconds: float
    name: str
    options: dict[str, Any]
    flag: str
    blocks: dict[str, int]
    form: Form
    operator: Any


class Devito:
    def __init__(self, workload: str, start: str, settings: str, *flags: str) -> None:
        self.workload, self.settings = WORKLOADS[workload], json.loads(settings)
        self.start, self.step, self.last_step = dict(np.load(start)), 0, 0
        shape, spacing = self.workload.shape, self.settings["spacing"]
        extent = tuple(step * (n - 1) for step, n in zip(spacing, shape, strict=True))
        topology = ("*", *[1] * (len(shape) - 1)) if configuration["mpi"] else None
        origin = tuple(step / 2 for step in spacing)
        self.grid = Grid(shape, extent, origin, dtype=np.float32, topology=topology)
        self.best = self._search(flags)
        self.best.form.reset()

    def _search(self, flags: tuple[str, ...]) -> Try:
        def fastest(*tries: Try) -> Try:
            return min(tries, key=lambda each: each.seconds)

        names = list(FORMS[self.workload.equations])
        if configuration["mpi"] and "storing q" in names:
            names.remove("storing q")  # Devito computes other values at the cut between its ranks
        best = fastest(*(self._try(name, {}, flags[0]) for name in names))
        for options in OTHER_OPTIONS[self.grid.dim]:
            best = fastest(best, self._try(best.name, options, best.flag))
        for flag in flags[1:]:
            best = fastest(best, self._try(best.name, best.options, flag))
        return best

    def _try(self, name: str, options: dict[str, Any], flag: str) -> Try:
        form = Form(self.grid, self.start, self.settings, self.workload.equations, name)
        title = "".join(filter(str.isalnum, f"With{flag}"))  # the cache does not tell flags apart
        operator = Operator(
            form.equations, subs=self.grid.spacing_map, opt=("advanced", options), name=title
        )
        operator._compiler.cflags.append(flag)
        steps = max(2, self.workload.steps // 16)

        def seconds(blocks: dict[str, int]) -> float:
            summary = operator.apply(time_m=0, time_M=steps - 1, **blocks)
            own = sum(section.time for section in summary.values())
            return max(self.grid.distributor.comm.allgather(own)) if configuration["mpi"] else own

        shapes = _block_shapes(operator, self.grid.shape_local)
        least, number = min((seconds(each), n) for _ in range(2) for n, each in enumerate(shapes))
        return Try(least, name, options, flag, shapes[number], form, operator)

    def advance(self, steps: int) -> None:
        operator, blocks, first_step = (
            self.best.operator,
            self.best.blocks,
            self.best.form.first_step,
        )
        self.last_step, self.step = self.step, self.step + steps
        if self.last_step == 0:
            operator.apply(time_m=0, time_M=0, **blocks, **first_step)
        operator.apply(time_m=max(self.last_step, 1), time_M=self.step - 1, **blocks)

    def save(self, path: str) -> None:
        """The fields, and the series at the start of each step of the last call."""
        fields = {name: _whole(each) for name, each in self.best.form.fields.items()}
        series = {name: _whole(each) for name, each in self.best.form.series.items()}
        if self.grid.distributor.myrank == 0:
            fields = {name: levels[self.step % len(levels)] for name, levels in fields.items()}
            series = {name: each[self.last_step : self.step] for name, each in series.items()}
            np.savez(path, **fields, **series)

    def describe(self) -> str:
        return ", ".join(map(str, self.best[1:5]))


def _whole(function: Any) -> Any:
    """Its values on rank 0."""
    if not configuration["mpi"]:
        return np.array(function.data)
    if function.is_SparseFunction:
        parts = function.grid.distributor.comm.allgather(np.array(function.data))
        return np.concatenate(parts, axis=1)
    return function.data_gather(rank=0)


def _block_shapes(operator: Any, local: tuple[int, ...]) -> list[dict[str, int]]:
    """Sizes for the outer loop blocks, if there are any."""
    names = sorted(p.name for p in operator.parameters if p.name.endswith("blk0_size"))
    shapes = BLOCK_SHAPES[len(local)]
    fitted = [dict(zip("xy", map(min, shape, local), strict=True)) for shape in shapes]
    return [{name: sizes[name[0]] for name in names} for sizes in fitted] if names else [{}]


if __name__ == "__main__":
    configuration["log-level"] = "ERROR"
    serve(Devito)
