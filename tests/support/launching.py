"""Launchers' variables, and commands that are watched while they run."""

import contextlib
import os
import subprocess
from pathlib import Path

import numpy as np
import xarray

from support.command import HALO

# Cell i holds i + step, so that whatever a stopped run leaves can be checked.
CLOCK = """\
name: clock
grid: {x: {cells: 8, extent: [0, 8], periodic: true}}
fields: {c: {initial: x - 0.5}}
tendencies: {c: "1 + 0 * shift(c, x, 1)"}
time: {scheme: euler, dt: 1, steps: 10000000}
run: {backend: xla}
"""


def srun(rank, tasks):
    """What srun sets in each task, with any --mpi."""
    return {
        "SLURM_PROCID": str(rank),
        "SLURM_NTASKS": str(tasks),
        "SLURM_STEP_NUM_TASKS": str(tasks),
    }


@contextlib.contextmanager
def stepping(*options, launcher=()):
    """`halo run clock.yaml` in a process group of its own, once it has begun to step."""
    Path("clock.yaml").write_text(CLOCK)
    with subprocess.Popen(
        [*launcher, *HALO, "run", "clock.yaml", *map(str, options)],
        env=os.environ | {"MPIEXEC_TIMEOUT": "240"},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        bufsize=0,
    ) as process:
        try:
            said = b""
            while b"starting at step 0" not in said:
                line = process.stderr.readline()
                assert line, said.decode()
                said += line
            yield process
        finally:
            process.kill()


def assert_clock_shows(step, path="clock.zarr"):
    last = xarray.load_dataset(path, engine="zarr").c[-1]
    np.testing.assert_array_equal(last, np.arange(8) + step)
