"""Times the jet's equations on curved grids and with coasts, against the same step on a plane."""

import argparse
import os
import time

import numpy as np
from turns import heading, row, spread

import halo

RADIUS = 6.37122e6
DEGREE = RADIUS * np.pi / 180
SIZES = {"180x360": (180, 400), "1800x3600": (1800, 16)}
"""The number of latitudes, and the steps in a turn."""

DEFINE = {
    "flux_x": "avg(h, x) * u",
    "flux_y": "avg(h, y) * v",
    "q": "(f + curl(x=u, y=v)) / avg(h, x, y)",
    "bernoulli": "g*h + (avg(u**2, x) + avg(v**2, y)) / 2",
}
TENDENCIES = {
    "h": "-div(x=flux_x, y=flux_y)",
    "u": "-diff(bernoulli, x) + avg(q * avg(flux_y, x), y) + nu * laplacian(u)",
    "v": "-diff(bernoulli, y) - avg(q * avg(flux_x, y), x) + nu * laplacian(v)",
}
PLANE = {"scale": {"x": DEGREE, "y": DEGREE}}
SPHERE = {"sphere": RADIUS}
CURVILINEAR = {"scale": dict.fromkeys("xy", f"{DEGREE} * (1 + cos(x*pi/180) * cos(y*pi/180) / 4)")}
CASES = {
    "a plane": {"geometry": PLANE},
    "a sphere": {"geometry": SPHERE},
    "a sphere, with y stretched": {"geometry": SPHERE, "is_stretched": True},
    "a sphere, with coasts": {"geometry": SPHERE, "has_coasts": True},
    "scale factors along both axes": {"geometry": CURVILINEAR},
    "the same, with a fold": {"geometry": CURVILINEAR, "has_fold": True},
}


def jet(rows, geometry, is_stretched=False, has_coasts=False, has_fold=False) -> halo.Model:
    y = {"faces": "60 * tanh(2*s - 1)"} if is_stretched else {"extent": [-60, 60]}
    initial = {"h": "100 + sin(x*pi/18) * cos(y*pi/20)", "u": "exp(-(y/10)**2)", "v": "0"}
    fields = {
        at: {"at": at, "initial": initial[at], "boundary": {"y": "free_slip"}} for at in "huv"
    }
    if has_coasts:
        masks = {"h": "sea", "u": "avg(sea, x) == 1", "v": "avg(sea, y) == 1"}
        for at, field in fields.items():
            field |= {"mask": masks[at], "coast": "free_slip"}
    return halo.Model(
        grid={
            "y": {"cells": rows, "fold": has_fold, **y},
            "x": {"cells": 2 * rows, "extent": [0, 360], "periodic": True},
        },
        geometry=geometry,
        parameters={"g": 9.81, "nu": 200},
        fields=fields,
        define=DEFINE | {"f": "1.4584e-4 * sin(y*pi/180)", "sea": "sin(x/15) * cos(y/10) < 0.5"},
        tendencies=TENDENCIES,
        time={"scheme": "ab2", "epsilon": 0.1, "dt": 5, "steps": 1},
    )


def step_times(size: str, backend: str, turns: int) -> dict[str, np.ndarray]:
    """Each case's seconds for a step, by turn."""
    import jax  # after the affinity, which its threads inherit

    rows, steps = SIZES[size]
    runs, times = {}, {name: [] for name in CASES}
    for name, case in CASES.items():
        sim = halo.Simulation(jet(rows, **case), transport="serial", backend=backend)
        runs[name] = jax.jit(sim.advance, donate_argnums=0), sim.initial_state()
    for _ in range(turns + 1):
        for name, (advance, state) in runs.items():
            start = time.process_time()
            runs[name] = advance, jax.block_until_ready(advance(state, steps))
            times[name].append((time.process_time() - start) / steps)
    for name, (_, state) in runs.items():
        assert all(np.isfinite(each).all() for each in state.fields.values()), name
    return {name: np.array(each[1:]) for name, each in times.items()}  # the first turn compiles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--backend", default="native")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    sizes = [step_times(size, arguments.backend, arguments.turns) for size in arguments.sizes]
    heading("time against the plane's", *arguments.sizes)
    for name in list(CASES)[1:]:
        row(name, *(spread(times[name] / times["a plane"]) for times in sizes))


if __name__ == "__main__":
    main()
