"""A linear map with a transpose of our own choosing.

JAX transposes a slice to a padded whole array, and a stencil to a sum of dozens of those.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

Map = Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]
"""(fixed, linear) -> results"""


class _Maps(NamedTuple):
    forward: Map
    backward: Map
    fixed: int
    results: tuple[jax.ShapeDtypeStruct, ...]


def linear_map(
    forward: Map,
    backward: Map,
    fixed: Sequence[Array],
    linear: Sequence[Array],
    results: Sequence[Any],
) -> list[Array]:
    """`forward(fixed, linear)`, which has the shapes and dtypes of `results`."""
    shapes = tuple(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in results)
    return _primitive.bind(*fixed, *linear, maps=_Maps(forward, backward, len(fixed), shapes))


def _apply(*arguments: Array, maps: _Maps) -> list[Array]:
    return list(maps.forward(arguments[: maps.fixed], arguments[maps.fixed :]))


def _results(*arguments: Any, maps: _Maps) -> list[Any]:
    # Under shard_map, results vary over the same axes of the mesh as the last argument does.
    last = arguments[-1]
    sharding = last.sharding.update(spec=PartitionSpec())
    return [last.update(each.shape, each.dtype, False, sharding=sharding) for each in maps.results]


def _tangents(arguments: Sequence[Array], changes: Sequence[Any], *, maps: _Maps) -> Any:
    results, count = _primitive.bind(*arguments, maps=maps), maps.fixed
    linear = map(ad.instantiate_zeros, changes[count:])
    total = _primitive.bind(*arguments[:count], *linear, maps=maps)
    if moving := {n: each for n, each in enumerate(changes[:count]) if type(each) is not ad.Zero}:

        def of_fixed(moved: dict[int, Array]) -> list[Array]:
            return _apply(*(dict(enumerate(arguments)) | moved).values(), maps=maps)

        more = jax.jvp(of_fixed, [{n: arguments[n] for n in moving}], [moving])[1]
        total = [a + b for a, b in zip(total, more, strict=True)]
    return results, total


def _transpose(cotangents: Sequence[Any], *arguments: Any, maps: _Maps) -> list[Any]:
    fixed, linear = arguments[: maps.fixed], arguments[maps.fixed :]
    like = [each.aval if ad.is_undefined_primal(each) else each for each in linear]
    given = [ad.instantiate_zeros(each) for each in cotangents]
    results = linear_map(maps.backward, maps.forward, fixed, given, like)
    wanted = (
        r if ad.is_undefined_primal(a) else None for a, r in zip(linear, results, strict=True)
    )
    return [*[None] * maps.fixed, *wanted]


def _batch(arguments: Sequence[Array], axes: Sequence[int | None], *, maps: _Maps) -> Any:
    pairs = list(zip(arguments, axes, strict=True))
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    linear = [
        jnp.broadcast_to(a, (size, *a.shape)) if axis is None else jnp.moveaxis(a, axis, 0)
        for a, axis in pairs[maps.fixed :]
    ]

    def batched(function: Map) -> Map:
        mapped = jax.vmap(function, (tuple(axes[: maps.fixed]), 0))
        return lambda fixed, linear: mapped(tuple(fixed), linear)

    like = [jax.ShapeDtypeStruct((size, *each.shape), each.dtype) for each in maps.results]
    fixed = arguments[: maps.fixed]
    results = linear_map(batched(maps.forward), batched(maps.backward), fixed, linear, like)
    return results, [0] * len(results)


_primitive = Primitive("halo_linear")
_primitive.multiple_results = True
_primitive.def_impl(_apply)
_primitive.def_abstract_eval(_results)
mlir.register_lowering(_primitive, mlir.lower_fun(_apply, multiple_results=True))
ad.primitive_jvps[_primitive] = _tangents
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
