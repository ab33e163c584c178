"""One block on each JAX device, joined by `shard_map` and `ppermute`."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array, lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from halo.errors import InputError
from halo.exchange.transport import BlockFunction, Reduction, usable_cores

T = TypeVar("T")
_REDUCTIONS = {"sum": lax.psum, "min": lax.pmin, "max": lax.pmax}


def _devices(wanted: int) -> list[Any]:
    """JAX's devices, after asking for enough CPU devices if it is not too late."""
    flag = re.search(r"host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", ""))
    configured = max(jax.config.jax_num_cpu_devices, int(flag[1]) if flag else 0)
    if configured < wanted:
        with contextlib.suppress(RuntimeError):  # the back end has started
            jax.config.update("jax_num_cpu_devices", max(wanted, usable_cores()))
    return jax.devices()


class ShardMapTransport:
    def __init__(self, blocks: Mapping[str, int]) -> None:
        self._counts = tuple(blocks.values())
        self._axes = tuple(blocks)
        size = math.prod(self._counts)
        devices = _devices(size)
        if len(devices) < size:
            remedy = (
                "Use fewer blocks, or the serial transport, which runs any split on one device."
            )
            if devices[0].platform == "cpu":
                remedy = f'Call jax.config.update("jax_num_cpu_devices", {size}) before JAX starts.'
            raise InputError(
                f"shard_map needs a device for each of {size} blocks, and JAX has {len(devices)}",
                remedy,
            )
        # Mesh gives Auto axes. Those of jax.make_mesh are Explicit, and refuse unsharded inputs.
        self._mesh = Mesh(np.reshape(devices[:size], self._counts), self._axes)

    @classmethod
    def offered_blocks(cls) -> range:
        return range(1, len(_devices(1)) + 1)

    def rank(self) -> Array:
        return lax.axis_index(self._axes)

    def permute(self, buffer: Array, sources: NDArray[Any]) -> Array:
        pairs = [(source, rank) for rank, source in enumerate(sources.tolist()) if source >= 0]
        return lax.ppermute(buffer, self._axes, pairs)

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        value = value if reduction == "sum" else lax.stop_gradient(value)
        return _REDUCTIONS[reduction](value, self._axes)

    def _spec(self, ndim: int) -> PartitionSpec:
        return PartitionSpec(*[None] * (ndim - len(self._axes)), *self._axes)

    def map(self, function: BlockFunction) -> BlockFunction:
        ndim = len(self._axes)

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
                mesh=self._mesh,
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
        shards = [
            jax.device_put(block_of(rank), device)
            for rank, device in enumerate(self._mesh.devices.flat)
            if device.process_index == self.process
        ]
        block, ndim = shards[0].shape, len(self._counts)
        shape = (*block[:-ndim], *np.multiply(block[-ndim:], self._counts).tolist())
        sharding = NamedSharding(self._mesh, self._spec(len(block)))
        return jax.make_array_from_single_device_arrays(shape, sharding, shards)

    def fetch(self, array: Array) -> dict[int, NDArray[Any]]:
        array = jax.device_put(array, NamedSharding(self._mesh, self._spec(array.ndim)))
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
