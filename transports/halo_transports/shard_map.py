"""One block on each JAX device, joined by `shard_map` and `ppermute`."""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array, lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from halo.parallel.transport import BlockFunction, Reduction

from .devices import devices_for, most_blocks, thread_caveat

T = TypeVar("T")
_REDUCTIONS = {"sum": lax.psum, "min": lax.pmin, "max": lax.pmax}


class ShardMapTransport:
    def __init__(self, blocks: Mapping[str, int]) -> None:
        devices = np.reshape(devices_for(math.prod(blocks.values())), tuple(blocks.values()))
        # Mesh gives Auto axes. Those of jax.make_mesh are Explicit, and refuse unsharded inputs.
        self._use(Mesh(devices, tuple(blocks)), tuple(blocks))

    @classmethod
    def on_mesh(cls, mesh: Mesh, split_over: Sequence[str | None]) -> ShardMapTransport:
        """Use the user's mesh. `split_over` names the mesh axis of each dimension, or None."""
        transport = cls.__new__(cls)
        transport._use(mesh, tuple(split_over))
        return transport

    def _use(self, mesh: Mesh, split_over: tuple[str | None, ...]) -> None:
        self.mesh, self._split_over = mesh, split_over
        self._counts = tuple(mesh.shape[axis] if axis else 1 for axis in split_over)
        # ppermute numbers devices in the mesh's order, in whichever order it is given the axes.
        self._axes = tuple(axis for axis in mesh.axis_names if axis in split_over)
        sizes = [mesh.shape[axis] for axis in self._axes]
        order = [self._axes.index(axis) for axis in split_over if axis]
        self._device_of = np.arange(math.prod(sizes)).reshape(sizes).transpose(order).ravel()

    @classmethod
    def offered_blocks(cls) -> range:
        most = most_blocks()
        processes = jax.process_count() if jax.distributed.is_initialized() else 1
        return range(processes, most + 1)

    @property
    def caveat(self) -> str | None:
        """What someone who calls their own jitted step in a loop should know."""
        return thread_caveat(self.mesh.local_devices)

    def rank(self) -> Array:
        return lax.axis_index(tuple(axis for axis in self._split_over if axis))

    def permute(self, buffer: Array, sources: NDArray[Any]) -> Array:
        takers = np.flatnonzero(sources >= 0)
        pairs = self._device_of[np.stack([sources[takers], takers], axis=1)]
        return lax.ppermute(buffer, self._axes, list(map(tuple, pairs.tolist())))

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        value = value if reduction == "sum" else lax.stop_gradient(value)
        return _REDUCTIONS[reduction](value, self._axes)

    def _spec(self, ndim: int) -> PartitionSpec:
        return PartitionSpec(*[None] * (ndim - len(self._counts)), *self._split_over)

    def map(self, function: BlockFunction) -> BlockFunction:
        ndim = len(self._counts)

        def mapped(per_block: Any, shared: Any) -> tuple[Any, Any]:
            # The outputs' specs are due before their shapes are known, so each output crosses
            # the boundary with exactly one leading dimension.
            leading: list[tuple[int, ...]] = []

            def body(per_block: Any, shared: Any) -> tuple[Any, Any]:
                per_block, shared = function(per_block, shared)
                leading[:] = [x.shape[:-ndim] for x in jax.tree.leaves(per_block)]
                return jax.tree.map(lambda x: x.reshape(-1, *x.shape[-ndim:]), per_block), shared

            per_block, shared = jax.shard_map(
                body,
                mesh=self.mesh,
                in_specs=(jax.tree.map(lambda x: self._spec(x.ndim), per_block), PartitionSpec()),
                out_specs=(self._spec(ndim + 1), PartitionSpec()),
                check_vma=False,  # the check refuses constants and kernel results as loop carries
            )(per_block, shared)
            shapes = iter(leading)
            return jax.tree.map(lambda x: x.reshape(next(shapes) + x.shape[1:]), per_block), shared

        return mapped

    def _rank_at(self, index: tuple[slice, ...], shape: tuple[int, ...]) -> int:
        ndim = len(self._counts)
        along = zip(index[-ndim:], shape[-ndim:], self._counts, strict=True)
        position = [(part.start or 0) * count // length for part, length, count in along]
        return int(np.ravel_multi_index(position, self._counts))

    def place(self, block_of: Callable[[int], NDArray[Any]]) -> Array:
        # Which block a device holds does not depend on the blocks' shape.
        tiles = NamedSharding(self.mesh, self._spec(len(self._counts)))
        shards = [
            jax.device_put(block_of(self._rank_at(index, self._counts)), device)
            for device, index in tiles.addressable_devices_indices_map(self._counts).items()
            if index is not None
        ]
        block, ndim = shards[0].shape, len(self._counts)
        shape = (*block[:-ndim], *np.multiply(block[-ndim:], self._counts).tolist())
        sharding = NamedSharding(self.mesh, self._spec(len(block)))
        return jax.make_array_from_single_device_arrays(shape, sharding, shards)

    def fetch(self, array: Array) -> dict[int, NDArray[Any]]:
        array = jax.device_put(array, NamedSharding(self.mesh, self._spec(array.ndim)))
        return {
            self._rank_at(shard.index, array.shape): np.asarray(shard.data)
            for shard in array.addressable_shards
        }

    @property
    def process(self) -> int:
        return jax.process_index()

    def allgather(self, value: T) -> list[T]:
        if jax.process_count() == 1:
            return [value]
        data = np.frombuffer(pickle.dumps(value), np.uint8)
        longest = int(multihost_utils.process_allgather(np.int32(data.size)).max())
        rows = multihost_utils.process_allgather(np.pad(data, (0, longest - data.size)))
        return [pickle.loads(row.tobytes()) for row in rows]
