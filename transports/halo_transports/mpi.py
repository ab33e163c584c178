"""One block in each MPI process, joined by mpi4jax's `sendrecv`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from halo.errors import InputError
from halo.parallel.launcher import INSTALL_MPI, launched_job
from halo.parallel.transport import BlockFunction, Reduction

try:
    from mpi4py import MPI

    from . import mpi_exit
    from .mpi_linear import Enter, Group, Leave, Swap, Total, allreduce
except (ImportError, RuntimeError) as error:  # mpi4py raises RuntimeError if it finds no MPI
    raise ImportError(f"{str(error).splitlines()[0]}. {INSTALL_MPI}") from error

T = TypeVar("T")
mpi_exit.install()


@functools.cache
def _communicators(ranks: int) -> tuple[Group, Any]:
    """Two communicators of the first `ranks` ranks: for compiled programs, and for Python.

    With only one, a message of either kind could be taken for one of the other.
    """
    world = MPI.COMM_WORLD
    members = world.Get_group().Incl(range(ranks))
    compiled, host = world.Create_group(members), world.Create_group(members)
    mpi_exit.watch(compiled, host)
    return Group(compiled), host


def _job_size() -> int:
    """How many ranks MPI has joined. Refuses a job whose launcher started more than that."""
    size, job = MPI.COMM_WORLD.Get_size(), launched_job()
    if job and size < job.least_size:
        library = MPI.get_vendor()[0]
        raise InputError(
            f"the launcher started {job.size or 'several'} processes, and {library} sees a job of "
            f"{size}, so each would compute everything",
            f"Start them with {library}'s own mpiexec, or give srun an option that "
            "`srun --mpi=list` shows, such as --mpi=pmix or --mpi=pmi2. If the processes are meant "
            "to be independent, name the transport serial or shard_map.",
        )
    return size


class MpiTransport:
    _ranks: int | None = None

    def __init__(self, blocks: Mapping[str, int]) -> None:
        size, ranks = math.prod(blocks.values()), self.offered_blocks()[0]
        if size != ranks:
            raise InputError(
                f"mpi4jax needs a rank for each of {size} blocks, and this job has {ranks}",
                f"Start it with `mpiexec -n {size}`, or set the number of blocks to {ranks}.",
            )
        self._group, self._host = _communicators(ranks)
        self.process: int = self._host.Get_rank()

    @classmethod
    def offered_blocks(cls) -> range:
        ranks = cls._ranks or _job_size()
        return range(ranks, ranks + 1)

    @classmethod
    def among(cls, processes: int) -> type[MpiTransport]:
        """This transport on the job's first ranks only. The others must not make one."""
        return type(cls.__name__, (cls,), {"_ranks": processes})

    def rank(self) -> Array:
        # Hidden from XLA, which would drop a wall's message and then copy arrays to order its read.
        return lax.optimization_barrier(jnp.int32(self.process))

    def permute(self, buffer: Array, sources: NDArray[Any]) -> Array:
        takers = np.flatnonzero(sources == self.process)
        dest = int(takers[0]) if takers.size else -1
        return Swap(self._group, int(sources[self.process]), dest)(buffer)

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        if reduction == "sum":
            return Enter(self._group)(Total(self._group)(value))
        operation = MPI.MIN if reduction == "min" else MPI.MAX
        return allreduce(lax.stop_gradient(value), operation, self._group)

    def map(self, function: BlockFunction) -> BlockFunction:
        enter, leave = Enter(self._group), Leave(self._group)

        def mapped(per_block: Any, shared: Any) -> tuple[Any, Any]:
            # Traced first, because what the function closes over is shared too.
            traced, shapes = jax.make_jaxpr(function, return_shape=True)(per_block, shared)
            results = jax.core.eval_jaxpr(
                traced.jaxpr,
                _crossing(enter, traced.consts),
                *jax.tree.leaves((per_block, _crossing(enter, shared))),
            )
            per_block, shared = jax.tree.unflatten(jax.tree.structure(shapes), results)
            return jax.tree.map(jnp.asarray, (per_block, _crossing(leave, shared)))

        return mapped

    def place(self, block_of: Callable[[int], NDArray[Any]]) -> Array:
        return jnp.asarray(block_of(self.process))

    def fetch(self, array: Array) -> dict[int, NDArray[Any]]:
        return {self.process: np.asarray(array)}

    def allgather(self, value: T) -> list[T]:
        mpi_exit.meet(self._host)
        return self._host.allgather(value)


def _crossing(border: Callable[[Array], Array], shared: Any) -> Any:
    """Apply `border` to each shared value that may have a derivative."""

    def mark(x: Any) -> Any:
        traced = isinstance(x, jax.core.Tracer)
        return border(x) if traced and jnp.issubdtype(x.dtype, jnp.inexact) else x

    return jax.tree.map(mark, shared)
