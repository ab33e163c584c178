"""Messages as linear maps, which JAX can differentiate, transpose and batch to any order.

mpi4jax only moves the bytes: its own rules refuse forward mode, and are silently wrong at walls
and for shared values. Ours are those of `shard_map`. Outside a mapped function, every rank holds
the whole cotangent of a shared value. Inside, each holds a part, and the parts add up to it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import mpi4jax
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from mpi4py import MPI

from .private import message_effect, set_checkpoint_rule

_MESSAGE_EFFECT = message_effect()


@dataclass(frozen=True, eq=False)
class Group:
    """A communicator, in a form that JAX can hash."""

    comm: Any


@dataclass(frozen=True)
class LinearMap:
    """A linear operation across ranks. It is elementwise, so a batch fits in one message."""

    group: Group
    sends = True

    def __call__(self, x: Array) -> Array:
        return _linear_p.bind(x, linear_map=self)

    def apply(self, x: Array) -> Array:
        raise NotImplementedError

    def transpose(self, cotangent: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class Swap(LinearMap):
    """Sends to `dest` and receives from `source`. Either may be -1, for nobody."""

    source: int
    dest: int

    def apply(self, x: Array) -> Array:
        source, dest = (rank if rank >= 0 else MPI.PROC_NULL for rank in (self.source, self.dest))
        bits = x.view(f"uint{8 * x.dtype.itemsize}") if _is_short_float(x) else x
        received = mpi4jax.sendrecv(bits, bits, source, dest, comm=self.group.comm)
        if self.source >= 0:
            return received.view(x.dtype)
        # From PROC_NULL comes uninitialised memory. The zeros must still seem to depend on it,
        # or no write would wait for the strip that is sent, and XLA would copy the whole array.
        never = jax.lax.optimization_barrier(jnp.bool_(False))
        one = received.view(x.dtype).ravel()[:1].sum().astype(x.dtype)
        return jnp.full_like(x, jnp.where(never, one, jnp.zeros_like(one)))

    def transpose(self, cotangent: Array) -> Array:
        return Swap(self.group, source=self.dest, dest=self.source)(cotangent)


class Total(LinearMap):
    """Adds up the ranks' parts. The sum is a shared value, as outside a mapped function."""

    def apply(self, x: Array) -> Array:
        return allreduce(x, MPI.SUM, self.group)

    def transpose(self, cotangent: Array) -> Array:
        return Enter(self.group)(cotangent)


class Enter(LinearMap):
    """A shared value enters a mapped function."""

    sends = False

    def apply(self, x: Array) -> Array:
        return x

    def transpose(self, cotangent: Array) -> Array:
        return Total(self.group)(cotangent)


class Leave(Enter):
    """A value that is the same on every rank leaves a mapped function."""

    def transpose(self, cotangent: Array) -> Array:
        return Enter(self.group)(cotangent) / self.group.comm.Get_size()


def allreduce(x: Array, operation: Any, group: Group) -> Array:
    """mpi4jax's allreduce, extended to booleans and 16-bit floats, which MPI cannot reduce."""
    wide = x.astype(jnp.float32) if _is_short_float(x) or x.dtype == bool else x
    return mpi4jax.allreduce(wide, operation, comm=group.comm).astype(x.dtype)


def _is_short_float(x: Array) -> bool:
    """MPI has no type for floats of fewer than 32 bits."""
    return jnp.issubdtype(x.dtype, jnp.floating) and x.dtype.itemsize < 4


def _apply(x: Array, *, linear_map: LinearMap) -> Array:
    return linear_map.apply(x)


def _result_type(x: Any, *, linear_map: LinearMap) -> tuple[Any, set[Any]]:
    if not linear_map.sends:
        return x, set()
    return jax.core.ShapedArray(x.shape, x.dtype), {_MESSAGE_EFFECT}


def _transpose(cotangent: Any, _: Any, *, linear_map: LinearMap) -> list[Array]:
    # Even a symbolic zero is sent: the rank at the other end may be waiting for it.
    return [linear_map.transpose(ad.instantiate_zeros(cotangent))]


def _recompute(_: Any, unknown: Any, at_hand: Any, equation: Any) -> tuple[Any, ...]:
    """jax.checkpoint would keep every message, as it has an effect. Send it again instead."""
    needed = [] if at_hand[0] else list(equation.invars)
    return None if unknown[0] else equation, equation, list(unknown), [True], needed


_linear_p = Primitive("halo_mpi")
_linear_p.def_impl(_apply)
_linear_p.def_effectful_abstract_eval(_result_type)
ad.deflinear2(_linear_p, _transpose)
batching.defvectorized(_linear_p)
set_checkpoint_rule(_linear_p, _recompute)
mlir.register_lowering(_linear_p, mlir.lower_fun(_apply, multiple_results=False))
