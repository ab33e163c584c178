"""An estimate, and no measurement, of the jet's speed on up to 10,000 ranks.

It combines the plan's messages and margins with the time of a cell and of a message on this host.
"""

import argparse
import os

import jax
import numpy as np
from compare import halo_contender
from turns import Contender, serve, take_turns
from workloads import WORKLOADS, jet

from halo.backends.registry import NATIVE
from halo.model import program_of
from halo.parallel.decomposition import decompose
from halo.parallel.transport import load_transport
from halo.schedule.schedule import make_schedule

GRID = jet(36_000, 72_000, 1)
SMALL, LARGE = 1, 2**16  # elements of a message


class Messages:
    """Two ranks that swap a buffer, through the transport that a model uses."""

    def __init__(self) -> None:
        transport = load_transport("mpi4jax")({"x": 2})

        def swaps(buffer: jax.Array, count: jax.Array) -> tuple[jax.Array, None]:
            def swap(_: int, buffer: jax.Array) -> jax.Array:
                return transport.permute(buffer, np.array([1, 0]))

            return jax.lax.fori_loop(0, count, swap, buffer), None

        self._swaps = jax.jit(transport.map(swaps))

    def small(self, count: int) -> None:
        jax.block_until_ready(self._swaps(np.zeros(SMALL, np.float32), count))

    def large(self, count: int) -> None:
        jax.block_until_ready(self._swaps(np.zeros(LARGE, np.float32), count))


def measured() -> tuple[float, float, float]:
    """Seconds for a cell's step, seconds for a message, and its bytes a second."""
    large_jet = WORKLOADS["large"]
    with (
        Contender("estimate.py", [], cores=2, ranks=2) as pair,
        halo_contender("large", "native") as alone,
    ):
        calls = {"small": (pair, "small", 5000), "large": (pair, "large", 1000)}
        times = take_turns(calls | {"step": (alone, "advance", large_jet.steps)}, 3)
    small, large, step = map(np.median, times.values())
    return step / large_jet.cells, small, 4 * LARGE / (large - small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, help="of your network, in seconds")
    parser.add_argument("--bandwidth", type=float, help="for one rank, in bytes a second")
    arguments, (per_cell, latency, bandwidth) = parser.parse_args(), measured()
    latency, bandwidth = arguments.latency or latency, arguments.bandwidth or bandwidth
    print(
        f"{per_cell * 1e9:.2f} ns a cell, {latency * 1e6:.1f} µs a message, "
        f"{bandwidth / 1e9:.1f} GB/s"
    )
    print("\n| ranks | block | steps per exchange | messages | kB sent | ms a step | efficiency |")
    print("| --- " * 7 + "|")
    model = GRID.load()
    for rows, columns in ((2, 5), (10, 10), (25, 40), (100, 100)):
        split = decompose(model.grid, {"y": rows, "x": columns}, [1, 1])
        plan = make_schedule(program_of(model), split, NATIVE).round
        steps, sweep = plan.steps, plan.body[-1]
        kernel_boxes = [np.ptp(boxes[:, :, -1], axis=-1).max(0) for boxes in sweep.boxes]
        cells, sent = (
            np.prod(kernel_boxes, axis=0).sum(),
            4 * sum(m.elements for m in plan.messages),
        )
        step = (cells * per_cell + len(plan.messages) * latency + sent / bandwidth) / steps
        block = "x".join(str(sizes[0]) for sizes in split.sizes)
        print(
            f"| {split.size:,} | {block} | {steps} | {len(plan.messages)} | {sent / 1e3:,.0f} "
            f"| {step * 1e3:.2f} | {GRID.cells * per_cell / split.size / step:.0%} |"
        )


if __name__ == "__main__":
    serve(Messages) if "TURNS" in os.environ else main()
