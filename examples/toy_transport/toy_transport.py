"""A toy transport: every block tells every other block everything, and each picks what it needs.

That is wasteful, but it takes one collective, which JAX already knows how to differentiate.
A per-block array is the blocks side by side along its last dimension, one on each device.
"""

import contextlib
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import halo

AXIS = "toy"


def along_last(array):
    return PartitionSpec(*[None] * (array.ndim - 1), AXIS)


class ToyTransport:
    process = 0

    def __init__(self, blocks):
        self.size = math.prod(blocks.values())
        if jax.config.jax_num_cpu_devices < self.size:
            with contextlib.suppress(RuntimeError):  # too late, once JAX has started
                jax.config.update("jax_num_cpu_devices", self.size)
        if self.size > jax.device_count():
            raise halo.InputError(
                f"the toy transport needs {self.size} devices", "Use fewer blocks."
            )
        self.mesh = Mesh(np.array(jax.devices()[: self.size]), (AXIS,))

    @classmethod
    def offered_blocks(cls):
        return range(1, jax.device_count() + 1)

    # Traced, on one block.

    def rank(self):
        return lax.axis_index(AXIS)

    def permute(self, buffer, sources):
        source = jnp.asarray(sources)[self.rank()]
        return jnp.where(source >= 0, lax.all_gather(buffer, AXIS)[source], jnp.zeros_like(buffer))

    def allreduce(self, value, reduction):
        return getattr(jnp, reduction)(lax.all_gather(value, AXIS), axis=0).astype(value.dtype)

    # On the host.

    def map(self, function):
        # shard_map wants the results' specs before it knows their shapes, so they cross transposed.
        def on_block(per_block, shared):
            per_block, shared = function(per_block, shared)
            return jax.tree.map(jnp.transpose, per_block), shared

        def mapped(per_block, shared):
            per_block, shared = jax.shard_map(
                on_block,
                mesh=self.mesh,
                in_specs=(jax.tree.map(along_last, per_block), PartitionSpec()),
                out_specs=(PartitionSpec(AXIS), PartitionSpec()),
                check_vma=False,
            )(per_block, shared)
            return jax.tree.map(jnp.transpose, per_block), shared

        return mapped

    def place(self, block_of):
        row = np.concatenate([block_of(rank) for rank in range(self.size)], axis=-1)
        return jax.device_put(row, NamedSharding(self.mesh, along_last(row)))

    def fetch(self, array):
        return dict(enumerate(np.split(np.asarray(array), self.size, axis=-1)))

    def allgather(self, value):
        return [value]
