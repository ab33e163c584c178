"""The protocol that a transport follows, and how one is found by name."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from ..errors import InputError, suggest

if TYPE_CHECKING:
    from jax import Array
    from numpy.typing import NDArray

T = TypeVar("T")
Reduction = Literal["sum", "min", "max"]
BlockFunction = Callable[[Any, Any], tuple[Any, Any]]
"""(per-block pytree, shared pytree) -> (per-block pytree, shared pytree)"""

# The variables by which launchers tell a process its rank, and how many ranks there are.
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PALS_RANKID")


class Transport(Protocol):
    """Moves buffers and reduces numbers between blocks. It never sees a grid or a field.

    Blocks form a mesh, and ranks number them in row-major order. The last dimensions of a
    per-block array, one for each axis of the mesh, are the block's; any before them are the user's.
    """

    def __init__(self, blocks: Mapping[str, int]) -> None:
        """Connect a mesh with this many blocks along each named axis, or raise InputError."""

    @classmethod
    def offered_blocks(cls) -> range:
        """The numbers of blocks that suit this machine, for when the user asks for none."""

    # Traced, inside a function passed to `map`.

    def rank(self) -> Array:
        """This block's rank."""

    def permute(self, buffer: Array, sources: NDArray[Any]) -> Array:
        """The buffer of rank `sources[rank]`, or zeros where that is -1. Linear in `buffer`."""

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        """The elementwise reduction over all blocks. Only "sum" needs a derivative."""

    # On the host.

    def map(self, function: BlockFunction) -> BlockFunction:
        """A function that runs `function` once for each block."""

    def place(self, block_of: Callable[[int], NDArray[Any]]) -> Array:
        """A per-block array. Calls `block_of(rank)` only for the ranks of this process."""

    def fetch(self, array: Array) -> dict[int, NDArray[Any]]:
        """This process's blocks of a per-block array, by rank."""

    def allgather(self, value: T) -> list[T]:
        """Each process's picklable `value`, in order. Returns once all processes have called."""

    @property
    def process(self) -> int:
        """This process's place in the result of `allgather`."""


def launcher_rank() -> int | None:
    """This process's rank if an MPI launcher started it. Does not start MPI."""
    for variable in _RANK_VARIABLES:
        if variable in os.environ:
            return int(os.environ[variable])
    return None


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _registered() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="halo.transports")}


def resolve_transport(name: str) -> str:
    """The registered transport that `name` stands for."""
    if name == "auto":
        return "shard_map" if launcher_rank() is None else "mpi4jax"
    if name not in _registered():
        raise InputError(f"unknown transport '{name}'", suggest(name, ["auto", *_registered()]))
    return name


def load_transport(name: str) -> type[Transport]:
    point = _registered()[resolve_transport(name)]
    try:
        return point.load()
    except ImportError as error:
        raise InputError(f"the {point.name} transport cannot be loaded", str(error)) from error
