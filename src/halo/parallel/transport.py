"""The protocol that a transport follows, and how one is found by name."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from ..errors import InputError, suggest
from .launcher import launched_job

if TYPE_CHECKING:
    from jax import Array
    from numpy.typing import NDArray

T = TypeVar("T")
Reduction = Literal["sum", "min", "max"]
BlockFunction = Callable[[Any, Any], tuple[Any, Any]]
"""(per-block pytree, shared pytree) -> (per-block pytree, shared pytree)"""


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


@functools.cache
def _registered() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="halo.transports")}


def resolve_transport(name: str) -> str:
    """The registered transport that `name` stands for."""
    if name == "auto":
        return "mpi4jax" if _has_other_ranks() else "shard_map"
    if name not in _registered():
        raise InputError(f"unknown transport '{name}'", suggest(name, ["auto", *_registered()]))
    return name


def _has_other_ranks() -> bool:
    job = launched_job()
    if job is None or job.size == 1:
        return False
    # If the launcher does not give the job's size, only MPI can tell its first rank.
    return job.least_size > 1 or load_transport("mpi4jax").offered_blocks()[0] > 1


def load_transport(name: str) -> type[Transport]:
    point = _registered()[resolve_transport(name)]
    try:
        return point.load()
    except ImportError as error:
        remedy = str(error)
        if launched_job():
            remedy += " For processes that are independent, name the transport serial or shard_map."
        raise InputError(f"the {point.name} transport cannot be loaded", remedy) from error


def transport_class(asked: str | type[Transport]) -> type[Transport]:
    return asked if isinstance(asked, type) else load_transport(asked)


def connect_blocks(
    asked: str | type[Transport], blocks: Mapping[str, int]
) -> tuple[str, Transport]:
    """The transport that runs these blocks, and its name.

    Where shard_map cannot have a device for each, as after JAX has started, `auto` takes serial.
    """
    name = asked.__name__ if isinstance(asked, type) else resolve_transport(asked)
    kind = transport_class(asked)
    try:
        return name, kind(blocks)
    except InputError:
        # With several processes, each would compute all the blocks.
        if asked != "auto" or name != "shard_map" or kind.offered_blocks()[0] > 1:
            raise
    return "serial", load_transport("serial")(blocks)
