"""Times the jet with floats, with means and with a step that follows the state, against without."""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from turns import heading, row, spread

import halo

JET = Path(__file__).parents[1] / "examples" / "shallow_water.yaml"
FLOATS = 100_000
STEPS = 96


def cases(cells):
    random = np.random.default_rng(0)
    floats = {"x": random.uniform(0, 1800e3, FLOATS), "y": random.uniform(0, 900e3, FLOATS)}
    dt = 2000 / cells
    jet = {"grid.x.cells": cells, "grid.y.cells": cells, "time.dt": dt, "time.steps": 10**6}
    return {
        "the jet alone": jet,
        f"{FLOATS:,} floats": jet | {"points.floats": floats | {"velocity": {"x": "u", "y": "v"}}},
        "the means of three fields": jet | {"output.mean": ["h", "u", "v"]},
        "a CFL step": jet | {"time.dt": "0.1 * dy / amax(sqrt(g * h) + abs(avg(u, x)))"},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from halo.driver.runner import Runner  # after the affinity, which JAX's threads inherit

    runners, times = {}, {}
    for name, overrides in cases(arguments.cells).items():
        simulation = halo.Simulation(halo.load(JET, overrides), transport="serial")
        runners[name], times[name] = Runner(simulation._setup), []
        runners[name].start()
    for _ in range(arguments.turns + 1):
        for name, runner in runners.items():
            began = time.perf_counter()
            runner.advance(STEPS)
            times[name].append((time.perf_counter() - began) / STEPS)
    heading("with", "time against the jet's", "ms for a step")
    for name, runner in runners.items():
        assert not runner.own_faults(), name
        ratios = np.divide(times[name], times["the jet alone"])[1:]  # the first turn compiles
        row(name, spread(ratios), f"{1e3 * np.median(times[name][1:]):.2f}")


if __name__ == "__main__":
    main()
