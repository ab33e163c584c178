"""Makes results as batched as the arguments, even those that they do not depend on.

JAX needs a `custom_jvp`'s values batched like its tangents, and a `linear_map` batches them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def batched_like(results: dict[str, Array], arguments: Any) -> dict[str, Array]:
    """The results, which under `vmap` are all batched if any of the arguments is."""
    arrays = _primitive.bind(*results.values(), *jax.tree.leaves(arguments), count=len(results))
    return dict(zip(results, arrays, strict=True))


def _results(*arrays: Any, count: int) -> list[Any]:
    return list(arrays[:count])


def _tangents(arrays: Sequence[Array], changes: Sequence[Any], *, count: int) -> Any:
    return _primitive.bind(*arrays, count=count), changes[:count]


def _batch(arrays: Sequence[Array], axes: Sequence[int | None], *, count: int) -> Any:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    results = [
        jnp.broadcast_to(array, (size, *array.shape)) if axis is None else array
        for array, axis in pairs[:count]
    ]
    return _primitive.bind(*results, *arrays[count:], count=count), [n or 0 for n in axes[:count]]


_primitive = Primitive("halo_batched_like")
_primitive.multiple_results = True
_primitive.def_impl(_results)
_primitive.def_abstract_eval(_results)
mlir.register_lowering(_primitive, lambda _, *arrays, count: arrays[:count])
ad.primitive_jvps[_primitive] = _tangents
batching.primitive_batchers[_primitive] = _batch
