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
from jax._src.effects import remat_allowed_effects
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, partial_eval
from mpi4jax._src.utils import ordered_effect
from mpi4py import MPI

# The two private imports above keep messages in order, and let them into jax.checkpoint.
remat_allowed_effects.add_type(type(ordered_effect))


@dataclass(frozen=True, eq=False)
class Group:
    """A communicator, in a form that JAX can hash."""

    comm: Any


@dataclass(frozen=True)
class LinearMap:
    """Acts on each element alone, so a batch needs no more messages than one array."""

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
        # MPI has no type for the short floats.
        short = jnp.issubdtype(x.dtype, jnp.floating) and x.dtype.itemsize < 4
        bits = x.view(f"uint{8 * x.dtype.itemsize}") if short else x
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
    """From a part on each rank to their sum, as a shared value outside."""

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
    """mpi4jax's own, for the dtypes that MPI cannot reduce as well."""
    short = jnp.issubdtype(x.dtype, jnp.floating) and x.dtype.itemsize < 4
    wide = x.astype(jnp.float32) if short or x.dtype == bool else x
    return mpi4jax.allreduce(wide, operation, comm=group.comm).astype(x.dtype)


def _apply(x: Array, *, linear_map: LinearMap) -> Array:
    return linear_map.apply(x)


def _result_type(x: Any, *, linear_map: LinearMap) -> tuple[Any, set[Any]]:
    if not linear_map.sends:
        return x, set()
    return jax.core.ShapedArray(x.shape, x.dtype), {ordered_effect}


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
partial_eval.partial_eval_jaxpr_custom_rules[_linear_p] = _recompute
mlir.register_lowering(_linear_p, mlir.lower_fun(_apply, multiple_results=False))
