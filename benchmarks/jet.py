"""Times the jet on one core: halo's two back ends against the usual hand-written JAX version.

The contenders take turns, must end with the same values, and are compared within each turn.
"""

import argparse
import os
import platform
import statistics
import time
from pathlib import Path

import numpy as np
from hand_written import HandWritten

import halo

MODEL = Path(__file__).parents[1] / "examples" / "shallow_water.yaml"
CELL_STEPS_PER_TURN = 130e6


class Halo:
    def __init__(self, model, backend):
        self.simulation = halo.Simulation(model, transport="serial", backend=backend)
        self.state = self.simulation.initial_state()

    def advance(self, steps):
        self.state = self.simulation.advance(self.state, steps)

    def fields(self):
        return self.simulation.gather(self.state)


def contenders_for(model):
    native, xla = Halo(model, "native"), Halo(model, "xla")
    hand_written = HandWritten(model, native.fields())  # takes the first step as it starts
    for contender, steps in ((native, 1), (xla, 1), (hand_written, 0)):
        contender.advance(steps)
        contender.advance(1)
    return {"hand-written": hand_written, "xla": xla, "native": native}


def check_agreement(contenders, rows):
    reference = contenders["hand-written"].fields()
    for name in ("xla", "native"):
        for field, values in contenders[name].fields().items():
            # In metres, or metres a second: float32's round-off in h, amplified by the run.
            np.testing.assert_allclose(values[:rows], reference[field], atol=5e-3, err_msg=name)


def measure(rows, columns, turns):
    overrides = {"grid.y.cells": rows, "grid.x.cells": columns, "time.dt": 20 * 180 / rows}
    contenders = contenders_for(halo.load(MODEL, overrides | {"time.steps": 1}))
    steps = max(1, round(CELL_STEPS_PER_TURN / (rows * columns)))
    nanoseconds = {name: [] for name in contenders}
    for turn in range(turns):
        for name, contender in contenders.items():
            began = time.perf_counter()
            contender.advance(steps)
            nanoseconds[name].append((time.perf_counter() - began) * 1e9 / (steps * rows * columns))
        if turn == 0:  # later, the instability has amplified round-off
            check_agreement(contenders, rows)
    for name, times in nanoseconds.items():
        ratios = np.divide(nanoseconds["hand-written"], times)
        print(
            f"| {rows}x{columns} | {name} | {statistics.median(times):.2f} "
            f"| {np.median(ratios):.1f} ({ratios.min():.1f} to {ratios.max():.1f}) |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["180x360", "1800x3600"])
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # before JAX starts its threads
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(f"{platform.machine()}, Python {platform.python_version()}, float32, one core\n")
    print("| grid | contender | ns per cell and step | speed against hand-written (range) |")
    print("| --- | --- | --- | --- |")
    for size in arguments.sizes:
        measure(*map(int, size.split("x")), arguments.turns)


if __name__ == "__main__":
    main()
