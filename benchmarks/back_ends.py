"""Times the first steps of each example on `native` and on `xla`, as `halo run` takes them."""

import argparse
import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from turns import Contender, heading, row, serve, spread, take_turns
from workloads import EXAMPLES

SECONDS_A_TURN = 0.03
FEWEST_STEPS = 4


class Examples:
    """One back end, which runs one example after another."""

    def __init__(self, backend: str) -> None:
        self.backend = backend

    def load(self, name: str) -> int:
        """Compiles the example, and tells how many steps a turn may take."""
        import jax

        import halo
        from halo.driver.runner import Runner

        model = halo.load(EXAMPLES / f"{name}.yaml")
        jax.config.update("jax_enable_x64", model.dtype == "float64")
        simulation = halo.Simulation(model, transport="serial", backend=self.backend)
        self.runner = Runner(simulation._setup)
        self.restart(0)
        self.advance(1)
        self.restart(0)
        return self.runner.steps_left

    def restart(self, _steps: int) -> None:
        self.runner.start()

    def advance(self, steps: int) -> None:
        runner = self.runner
        while runner.step < steps:
            assert not runner.is_at_end
            runner.advance(min(steps - runner.step, runner.most_steps))


def compare(name: str, contenders: dict[str, Contender], turns: int) -> None:
    with ThreadPoolExecutor() as pool:  # compiling takes most of the time
        most = min(pool.map(lambda each: each.call("load", name), contenders.values()))
    seconds = contenders["xla"].seconds("advance", FEWEST_STEPS) / FEWEST_STEPS
    steps = min(most, max(FEWEST_STEPS, math.ceil(SECONDS_A_TURN / seconds)))
    calls = {
        (backend, method): (contender, method, steps)
        for backend, contender in contenders.items()
        for method in ("restart", "advance")
    }
    times = take_turns(calls, turns, warm_up=0)
    native, xla = (times[backend, "advance"] for backend in contenders)
    row(name, spread(xla / native), f"{1e6 * np.median(native):,.1f}, {1e6 * np.median(xla):,.1f}")


def main() -> None:
    names = sorted(path.stem for path in EXAMPLES.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=names)
    parser.add_argument("--cores", type=int, choices=[1, 2], default=1)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    heading("example", "native's speed against xla's", "µs for a step: native, xla")
    with (
        Contender("back_ends.py", ["native"], cores=options.cores) as native,
        Contender("back_ends.py", ["xla"], cores=options.cores, from_last=True) as xla,
    ):
        for name in options.examples:
            compare(name, {"native": native, "xla": xla}, options.turns)


if __name__ == "__main__":
    serve(Examples) if "TURNS" in os.environ else main()
