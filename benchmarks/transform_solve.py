"""Times a step that is one Poisson solve by transforms, against SciPy's transforms alone.

It also times two blocks against one, and a grid with ten times the cells.
"""

import argparse
import contextlib
import itertools
import math
import os
import resource
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from turns import Contender, heading, row, serve, spread, take_turns

TENFOLD = {"1024x1024": "3240x3240", "128x128x128": "270x280x280"}
TRANSFORMS = {
    "neumann": (scipy.fft.dctn, scipy.fft.idctn),
    "dirichlet": (scipy.fft.dstn, scipy.fft.idstn),
    "periodic": (scipy.fft.rfftn, scipy.fft.irfftn),
}
TOLERANCES = {"float32": 1e-5, "float64": 1e-12}
STEPS = 6
# As in `halo run`. Or XLA shares a large loop among threads that take turns with the other block.
WHOLE_LOOPS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

Start = Callable[..., Contender]


def cells_of(shape: str) -> list[int]:
    return [int(each) for each in shape.split("x")]


class Halo:
    """The right side is a wave that grows with time, so each step's exact solution is known."""

    def __init__(self, transport: str, shape: str, sides: str, dtype: str) -> None:
        import jax

        import halo

        jax.config.update("jax_enable_x64", dtype == "float64")
        cells, is_periodic = cells_of(shape), sides == "periodic"
        axes = dict(zip("zyx"[-len(cells) :], cells, strict=True))
        wave = " * ".join(f"{'cos' if sides == 'neumann' else 'sin'}(2*pi*{a})" for a in axes)
        eigenvalue = -sum((2 * n * math.sin(math.pi / n)) ** 2 for n in cells)
        walls = {} if is_periodic else {axis: {sides: 0} for axis in axes}
        model = halo.Model(
            grid={a: halo.Axis(n, (0, 1), periodic=is_periodic) for a, n in axes.items()},
            fields={"p": {"boundary": walls}, "wave": {"initial": wave}},
            updates=[{"p": f"solve(laplacian(p) == {eigenvalue} * (t + 1) * wave)"}],
            time={"dt": 1, "steps": 1},
            dtype=dtype,
        )
        blocks = 1 if transport == "serial" else 2
        self._simulation = halo.Simulation(model, transport=transport, blocks=blocks)
        self._state, self._wait = self._simulation.initial_state(), jax.block_until_ready
        options = WHOLE_LOOPS if blocks > 1 else None
        self._advance = jax.jit(
            self._simulation.advance, donate_argnums=0, compiler_options=options
        )

    def advance(self, steps: int) -> None:
        self._state = self._wait(self._advance(self._state, steps))

    def error(self) -> float:
        return float(self._simulation.evaluate("amax(abs(p / t - wave))", self._state))

    def peak_bytes(self) -> int:
        return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Scipy:
    """There and back, in place where SciPy can, with no division in between."""

    def __init__(self, shape: str, sides: str, dtype: str) -> None:
        self._array = np.random.default_rng(0).random(cells_of(shape), dtype)
        self._transforms = TRANSFORMS[sides]

    def advance(self, steps: int) -> None:
        for transform in self._transforms * steps:
            self._array = transform(self._array, overwrite_x=True)


def build(who: str, *case: str) -> Any:
    return Scipy(*case) if who == "scipy" else Halo(who, *case)


def timed(contenders: dict[str, Contender], dtype: str, turns: int) -> dict[str, Any]:
    """Seconds a step, by turn, after which halo's answers must be right."""
    times = take_turns({name: (c, "advance", STEPS) for name, c in contenders.items()}, turns)
    for name in contenders.keys() - {"scipy"}:
        error = contenders[name].call("error")
        assert error < TOLERANCES[dtype], f"{name} is off by {error}"
    return times


def against_scipy(start: Start, shape: str, sides: str, dtype: str, turns: int) -> str:
    times = timed({w: start(w, shape, sides, dtype) for w in ("serial", "scipy")}, dtype, turns)
    nanoseconds = 1e9 * np.median(times["serial"]) / math.prod(cells_of(shape))
    return f"{spread(times['serial'] / times['scipy'])} | {nanoseconds:.1f}"


def two_cores(start: Start, shape: str, sides: str, dtype: str, turns: int) -> str:
    case = shape, sides, dtype
    contenders = {
        "one": start("serial", *case),
        "shard_map": start("shard_map", *case, cores=2),
        "mpi4jax": start("mpi4jax", *case, cores=2, ranks=2),
    }
    times = timed(contenders, dtype, turns)
    one = times.pop("one")
    return " | ".join(spread(one / each) for each in times.values())


def tenfold(start: Start, shape: str, sides: str, dtype: str, turns: int) -> str:
    """Memory is the peak beyond that of a tiny grid."""
    tiny = "x".join("8" for _ in cells_of(shape))
    shapes = {"tiny": tiny, "small": shape, "large": TENFOLD[shape]}
    contenders = {name: start("serial", each, sides, dtype) for name, each in shapes.items()}
    times = timed(contenders, dtype, min(turns, 2))
    base, small, large = (each.call("peak_bytes") for each in contenders.values())
    return f"{spread(times['large'] / times['small'], 1)} | {(large - base) / (small - base):.1f}"


class Part(NamedTuple):
    measure: Callable[[Start, str, str, str, int], str]
    columns: list[str]
    sides: Sequence[str] = ("neumann",)


PARTS = {
    "scipy": Part(against_scipy, ["time against SciPy's", "ns for a cell"], list(TRANSFORMS)),
    "cores": Part(two_cores, ["two cores: shard_map", "two cores: mpi4jax"]),
    "tenfold": Part(tenfold, ["time for ten times the cells", "memory"]),
}


def starter(stack: contextlib.ExitStack) -> Start:
    def start(*arguments: str, cores: int = 1, ranks: int = 0) -> Contender:
        contender = Contender("transform_solve.py", arguments, cores=cores, ranks=ranks)
        return stack.enter_context(contender)

    return start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--shapes", nargs="+", default=list(TENFOLD))
    parser.add_argument("--sides", nargs="+", choices=list(TRANSFORMS))
    parser.add_argument("--dtypes", nargs="+", default=list(TOLERANCES))
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    for measure, columns, sides in (PARTS[name] for name in arguments.parts):
        heading("a transform solve", *columns)
        choices = arguments.shapes, arguments.sides or sides, arguments.dtypes
        for case in itertools.product(*choices):
            with contextlib.ExitStack() as stack:
                cells = measure(starter(stack), *case, arguments.turns)
            row(", ".join(case), cells)


if __name__ == "__main__":
    serve(build) if "TURNS" in os.environ else main()
