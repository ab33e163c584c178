"""Checks `xla` on a GPU against `native` on the CPU, and times it against a copy of the same bytes.

The copy reads and writes as much as a step must, if the step takes each array from memory once.
"""

import argparse
import os
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
from compare import check_agreement, halo_contender
from turns import Contender, heading, row, serve, spread, take_turns
from workloads import COMPARED


class Copy:
    def __init__(self, workload: str) -> None:
        moved = COMPARED[workload].cells * COMPARED[workload].bytes_per_cell
        self._array = jnp.zeros(moved // 8, jnp.float32)  # each element is read and written
        self._advance = jax.jit(self._copies, static_argnums=1, donate_argnums=0)

    @staticmethod
    def _copies(array: jax.Array, steps: int) -> jax.Array:
        """Adding one keeps the compiler from leaving the copy out."""
        return jax.lax.fori_loop(0, steps, lambda _, array: array + 1, array)

    def advance(self, steps: int) -> None:
        self._array = jax.block_until_ready(self._advance(self._array, steps))


def measure(name: str, platform: str, options: argparse.Namespace) -> None:
    workload, cores = COMPARED[name], len(os.sched_getaffinity(0))
    on_cpu = {"cores": cores, "environment": {"JAX_PLATFORMS": "cpu"}}
    on_device = on_cpu if platform == "cpu" else {"cores": cores}
    with (
        halo_contender(name, "native", **on_cpu) as native,
        halo_contender(name, "xla", **on_device) as xla,
        Contender("gpu.py", [name], **on_device) as copy,
        tempfile.TemporaryDirectory() as folder,
    ):
        native.call("save", f"{folder}/start.npz")
        check_agreement(workload, {"native": native, "xla": xla}, folder)
        calls = {"xla": (xla, "advance", options.steps), "copy": (copy, "advance", options.steps)}
        times = take_turns(calls, options.turns)
    step, copying = (np.median(each) / workload.cells for each in times.values())
    row(
        workload.title,
        "agree",
        f"{1e9 * step:.3f}",
        spread(times["copy"] / times["xla"]),
        f"{workload.bytes_per_cell / copying / 1e9:,.0f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(COMPARED), help=", ".join(COMPARED))
    parser.add_argument("--platform", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--steps", type=int, default=400, help="in a turn")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # several processes share the GPU
    if options.platform == "gpu" and jax.default_backend() != "gpu":
        print("JAX finds no GPU, so nothing was measured. It needs a plugin, such as jax[cuda12].")
        return
    device = jax.devices(options.platform)[0].device_kind
    heading(
        f"xla on {device}",
        "its values and native's",
        "ns for a cell",
        "its speed against a copy's",
        "the copy's GB/s",
    )
    for name in options.workloads:
        measure(name, options.platform, options)


if __name__ == "__main__":
    serve(Copy) if "TURNS" in os.environ else main()
