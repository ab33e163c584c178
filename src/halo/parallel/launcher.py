"""What a launcher, such as mpiexec or srun, has told this process. Nothing here starts MPI."""

from __future__ import annotations

import os
from typing import NamedTuple

OPEN_MPI, SLURM = "Open MPI", "Slurm"

# An isolated build would use the newest JAX, and not the one that is installed.
BUILD_MPI4JAX = (
    "`pip install --upgrade mpi4py nanobind setuptools wheel` and `CUDA_PATH=/dev/null pip install "
    "mpi4jax --no-build-isolation --no-cache-dir --no-deps --force-reinstall`. "
    "For GPUs, leave CUDA_PATH out."
)
INSTALL_MPI = f"Run `pip install mpich` (unless the machine has its own MPI), then {BUILD_MPI4JAX}"

# The variables that hold the rank and the number of ranks. A process may inherit several pairs, as
# when srun starts mpiexec's helpers, and then the first counts. SLURM_NTASKS would not do, since
# the batch script has it too.
_VARIABLES = {
    OPEN_MPI: ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    "PMI": ("PMI_RANK", "PMI_SIZE"),
    "PALS": ("PALS_RANKID", "SLURM_STEP_NUM_TASKS"),
    "PMIx": ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    SLURM: ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
}


class Job(NamedTuple):
    """This process's place among those that a launcher started together."""

    launcher: str
    """SLURM stands for an srun that offers MPI no way to connect, as with --mpi=none."""
    rank: int
    size: int | None
    """None if the launcher does not say."""

    @property
    def least_size(self) -> int:
        return self.size or self.rank + 1


def launched_job() -> Job | None:
    """The job that this process is a rank of, or None if no launcher started it."""
    for launcher, (rank_variable, size_variable) in _VARIABLES.items():
        rank, size = _number(rank_variable), _number(size_variable)
        if rank is None:
            continue
        if size is None and _number("SLURM_NTASKS") == 1:  # the allocation has room for no more
            size = 1
        if size is not None and size <= rank:  # it describes an enclosing job
            size = None
        if launcher == SLURM and size in (None, 1):  # a batch script, or a shell on a node
            return None
        return Job(launcher, rank, size)
    return None


def launcher_rank() -> int | None:
    """This process's rank, or None if no launcher started it."""
    job = launched_job()
    return job.rank if job else None


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None
