"""One block in each MPI process, joined by mpi4jax's `sendrecv`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from halo.errors import InputError
from halo.exchange.transport import BlockFunction, Reduction

try:
    import mpi4jax
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:  # mpi4py raises RuntimeError if it finds no MPI
    raise ImportError(
        f"{str(error).splitlines()[0]}. Run `pip install mpich` (unless the machine has its own "
        "MPI), then `pip install mpi4jax`."
    ) from error

T = TypeVar("T")
_REDUCTIONS = {"sum": MPI.SUM, "min": MPI.MIN, "max": MPI.MAX}


@functools.cache
def _communicators() -> tuple[Any, Any]:
    """One for compiled programs and one for Python: their messages must not meet."""
    return MPI.COMM_WORLD.Clone(), MPI.COMM_WORLD.Clone()


class MpiTransport:
    def __init__(self, blocks: Mapping[str, int]) -> None:
        size, ranks = math.prod(blocks.values()), MPI.COMM_WORLD.Get_size()
        if size != ranks:
            raise InputError(
                f"mpi4jax needs a rank for each of {size} blocks, and this job has {ranks}",
                f"Start it with `mpiexec -n {size}`, or ask for {ranks} block{'s' * (ranks > 1)}.",
            )
        self._traced, self._host = _communicators()
        self.process: int = self._host.Get_rank()

    @classmethod
    def offered_blocks(cls) -> range:
        ranks = MPI.COMM_WORLD.Get_size()
        return range(ranks, ranks + 1)

    def rank(self) -> Array:
        return jnp.int32(self.process)

    def permute(self, buffer: Array, sources: NDArray[Any]) -> Array:
        source, takers = int(sources[self.process]), np.flatnonzero(sources == self.process)
        received = mpi4jax.sendrecv(
            buffer,
            buffer,
            source=source if source >= 0 else MPI.PROC_NULL,
            dest=int(takers[0]) if takers.size else MPI.PROC_NULL,
            comm=self._traced,
        )
        # From PROC_NULL comes uninitialised memory.
        return jnp.where(source >= 0, received, jnp.zeros_like(buffer))

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        return mpi4jax.allreduce(value, _REDUCTIONS[reduction], comm=self._traced)

    def map(self, function: BlockFunction) -> BlockFunction:
        return function

    def place(self, block_of: Callable[[int], NDArray[Any]]) -> Array:
        return jnp.asarray(block_of(self.process))

    def fetch(self, array: Array) -> dict[int, NDArray[Any]]:
        return {self.process: np.asarray(array)}

    def allgather(self, value: T) -> list[T]:
        return self._host.allgather(value)
