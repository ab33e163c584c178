"""halo as a contender in a masked solve, through its public interface."""

import os
import re
from pathlib import Path

import jax
import numpy as np
from basin import TOLERANCE
from turns import serve

import halo


def model_of(wet: np.ndarray) -> halo.Model:
    """Each step forgets the last solution, and solves again."""
    axes = "zyx"[-wet.ndim :]
    return halo.Model(
        halo.Grid(**{name: halo.Axis(n, (0, n)) for name, n in zip(axes, wet.shape, strict=True)}),
        dtype="float64",
        inputs={"wet": halo.Data(array=wet.astype(np.float32), dims=list(axes))},
        fields={"p": halo.Field(mask="wet > 0", coast="free_slip"), "right": halo.Field()},
        updates=[{"p": 0}, {"p": f"solve(-laplacian(p) == right, tolerance={TOLERANCE})"}],
        time=halo.Time(dt=1, steps=1),
    )


class Multigrid:
    def __init__(self, problem: str, transport: str, blocks: str) -> None:
        jax.config.update("jax_enable_x64", True)
        if transport == "shard_map":
            jax.config.update("jax_num_cpu_devices", int(blocks))
        with np.load(problem) as arrays:
            self.wet, right = arrays["wet"], arrays["right"]
        self.simulation = halo.Simulation(
            model_of(self.wet), transport=transport, blocks=int(blocks), backend="native"
        )
        self.state = self.simulation.initial_state({"right": right})
        # As `halo run` does: XLA's own threads would take the core of the other block.
        options = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"} if blocks != "1" else {}
        self._advance = jax.jit(self.simulation.advance, donate_argnums=0, compiler_options=options)

    def solve(self, times: int) -> None:
        """Set up once, and then solve this many times."""
        self.state = jax.block_until_ready(self._advance(self.state, times))

    def save(self, path: str) -> None:
        solution = np.where(self.wet, self.simulation.gather(self.state)["p"], 0)
        iterations = int(self.simulation.evaluate("iterations(p)", self.state))
        if os.environ.get("PMI_RANK", "0") == "0":
            np.savez(path, solution=solution, iterations=iterations)

    def peak_bytes(self) -> int:
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    serve(Multigrid)
