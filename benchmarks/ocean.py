"""Times the ocean example against Veros, on one core, with the same grid, step and dtype.

Both first spin up from rest, and their currents and their changes of temperature must then be
alike. Veros's time is also given without its solve for the barotropic mode, which is as much as
another solver could save. `--search` finds the fastest of its solvers first.
"""

import argparse
import contextlib
import functools
import itertools
import math
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from turns import Contender, heading, row, spread, take_turns

Setting = tuple[str, str]  # the barotropic mode's unknown, and its solver

VEROS_SETTINGS = list(itertools.product(("streamfunction", "pressure"), ("scipy", "scipy_jax")))
# Under Veros's free surface, the top level's temperature changes in proportion to the sea level.
RIGID_LID = ("streamfunction", "scipy")
SPIN_UP = 96  # steps
MOST_DIFFERENCE = 0.2  # the two differ in their schemes
CELLS_IN_A_TURN = 8e5
QUIET = {"PYTHONWARNINGS": "ignore", "TF_CPP_MIN_LOG_LEVEL": "3"}


def start_veros(python: str, problem: Path, dtype: str, setting: Setting) -> Contender:
    arguments = [problem, dtype, *setting]
    return Contender("with_veros.py", arguments, cores=1, python=python, environment=QUIET)


def fastest_setting(start: Callable[[Setting], Contender]) -> Setting:
    def seconds(setting: Setting) -> float:
        with start(setting) as veros:
            veros.call("advance", 3)
            return veros.seconds("advance", 10)

    return min(VEROS_SETTINGS, key=seconds)


def differences(folder: Path, halo: Contender, veros: Contender) -> dict[str, float]:
    """For u and T, the norm of the two models' difference over that of Veros's change."""
    with np.load(folder / "problem.npz") as problem:
        start = {"u": 0, "T": problem["T"]}
    for name, contender in {"halo": halo, "veros": veros}.items():
        contender.call("advance", SPIN_UP)
        contender.call("save", str(folder / f"{name}.npz"))
    with np.load(folder / "halo.npz") as ours, np.load(folder / "veros.npz") as theirs:
        return {
            name: np.linalg.norm(ours[name] - theirs[name]) / np.linalg.norm(theirs[name] - first)
            for name, first in start.items()
        }


def compare(shape: str, dtype: str, options: argparse.Namespace) -> None:
    cells = math.prod(map(int, shape.split("x")))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        halo = stack.enter_context(Contender("with_ocean.py", [shape, dtype], cores=1))
        halo.call("describe", str(folder / "problem.npz"))
        start = functools.partial(start_veros, options.veros, folder / "problem.npz", dtype)
        veros = stack.enter_context(start(RIGID_LID))
        apart = differences(folder, halo, veros)
        if not all(each < MOST_DIFFERENCE for each in apart.values()):
            raise SystemExit(f"halo and Veros differ at {shape} in {dtype}: {apart}")
        setting = fastest_setting(start) if options.search else tuple(options.setting)
        if setting != RIGID_LID:
            veros = stack.enter_context(start(setting))
            veros.call("advance", SPIN_UP)
        steps = math.ceil(CELLS_IN_A_TURN / cells)
        calls = {"halo": (halo, "advance", 5 * steps), "veros": (veros, "advance", steps)}
        times = take_turns(calls, options.turns, warm_up=0)
        ratios, share = times["veros"] / times["halo"], veros.call("share_of_solver")
    row(
        f"{shape}, {dtype}",
        spread(ratios, 1),
        f"{np.median(ratios) * (1 - share):.1f}",
        ", ".join(f"{np.median(each) / cells * 1e9:.0f}" for each in times.values()),
        ", ".join(f"{each:.1%}" for each in apart.values()),
        ", ".join(setting),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--veros", required=True, help="a Python that has Veros")
    parser.add_argument("--shapes", nargs="+", default=["16x80x40", "32x160x80"])
    parser.add_argument("--dtypes", nargs="+", default=["float64", "float32"])
    parser.add_argument("--setting", nargs=2, default=RIGID_LID, help="as: pressure scipy")
    parser.add_argument("--search", action="store_true", help="for Veros's fastest setting")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    heading(
        "cells",
        "halo's speed against Veros's",
        "without Veros's barotropic solve",
        "ns for a cell: halo, Veros",
        "difference in u, T",
        "Veros's setting",
    )
    for shape, dtype in itertools.product(options.shapes, options.dtypes):
        compare(shape, dtype, options)


if __name__ == "__main__":
    main()
