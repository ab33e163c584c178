"""One block's product in compiled C, with its derivatives.

The sum of `rows[i] * values[i, j] * columns[j]` is linear in each of its three factors, and the
primitive here gives its gradient by one of them, from the other two. By the rows, that is the
product; by the columns, the transposed product. So every derivative is the primitive again.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from numpy.typing import NDArray

from ..backends.native.primitive import register
from ..backends.native.toolchain import vector_bytes
from ..parallel.decomposition import Table
from .plan import NOWHERE
from .slots import LANES, Slots

STACKABLE = ("groups", "slots", "offsets")
_TABLES = (*STACKABLE, "stacks")
_WIDEST_BYTES = 32  # wider registers take longer to fill lane by lane
_FACTORS = {"values": ("values",), "columns": ("vector", "buffer"), "rows": ("rows",)}
_RUN, _NEAR, _FAR = range(3)


def tables(slots: Slots, columns: Table, width: int) -> dict[str, NDArray[Any]]:
    """The tables that product.c reads. Memory limits its speed, so the indices are narrow."""
    used = columns != NOWHERE
    bases = np.where(used.any(axis=1), columns.min(axis=1), 0)
    offsets = np.where(used, columns - bases[:, None], 0)
    kinds = np.where(offsets.max(axis=1) < 2**16, _NEAR, _FAR)
    kinds[used[:, 0] & (offsets == np.arange(LANES)).all(axis=1)] = _RUN
    masks = np.packbits(used, axis=1, bitorder="little").view("<u2")[:, 0]

    listed, is_far = offsets[kinds != _RUN], kinds[kinds != _RUN] == _FAR
    halves = listed.view(np.uint16).reshape(-1, 2, LANES)
    halves[~is_far, 0] = listed[~is_far].astype(np.uint16)
    rows = np.concatenate([np.arange(slots.short_groups) * LANES, slots.long_rows])
    return {
        "groups": np.stack([rows, 2 * slots.widths + slots.buffered], axis=1).ravel(),
        "slots": np.stack([bases, kinds << LANES | masks], axis=1).ravel(),
        "offsets": halves[np.stack([np.ones_like(is_far), is_far], axis=1)].ravel(),
    }


def product(
    tables: Mapping[str, Array], values: Array, vector: Array, buffer: Array, height: int
) -> Array:
    """`tables["stacks"]` is the Stacks of product.c."""
    if jnp.iscomplexobj(vector):
        parts = jnp.stack([vector.real, vector.imag]), jnp.stack([buffer.real, buffer.imag])
        a, b = product(tables, values.real, *parts, height)
        if not jnp.iscomplexobj(values):
            return jax.lax.complex(a, b)
        c, d = product(tables, values.imag, *parts, height)
        return jax.lax.complex(a - d, b + c)
    lengths = {"values": len(values), "vector": vector.shape[-1], "buffer": buffer.shape[-1]}
    shared = (*(tables[name] for name in _TABLES), values.astype(vector.dtype))
    operands = (*(jax.lax.broadcast_to_rank(a, vector.ndim) for a in shared), vector, buffer)
    return _gradient.bind(*operands, by="rows", lengths=(*lengths.items(), ("rows", height)))[0]


def _given(by: str) -> list[str]:
    """The names of the operands that the gradient by one factor needs."""
    return [*_TABLES, *(name for f, names in _FACTORS.items() if f != by for name in names)]


def _bind(operands: Mapping[str, Any], by: str, lengths: Any) -> list[Array]:
    return _gradient.bind(*(operands[name] for name in _given(by)), by=by, lengths=lengths)


def _results(*operands: Any, by: str, lengths: Any) -> list[Any]:
    leading = np.broadcast_shapes(*(each.shape[:-1] for each in operands))
    shapes = ((*leading, dict(lengths)[name]) for name in _FACTORS[by])
    return [jax.core.ShapedArray(shape, operands[-1].dtype) for shape in shapes]


@functools.cache
def _target(by: str, dtype: np.dtype[Any], vector_bytes: int) -> str:
    real, integer = ("float", "int32_t") if dtype == np.float32 else ("double", "int64_t")
    settings = {f"BY_{by.upper()}": 1, "REAL": real, "INTEGER": integer, "BYTES": vector_bytes}
    defined = "".join(f"#define {name} {value}\n" for name, value in settings.items())
    files = resources.files("halo")
    parts = (files / "backends" / "native" / "entry.c", files / "sparse" / "product.c")
    return register("\n".join([defined, *(part.read_text() for part in parts)]))


def _lower(context: Any, *operands: Any, by: str, lengths: Any) -> Any:
    target = _target(by, context.avals_out[0].dtype, min(vector_bytes(), _WIDEST_BYTES))
    return jax.ffi.ffi_lowering(target)(context, *operands)


def _eagerly(*operands: Array, **settings: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_gradient.bind, **settings))(*operands)


def _tangents(operands: Sequence[Array], changes: Sequence[Any], *, by: str, lengths: Any) -> Any:
    at, moved = (dict(zip(_given(by), each, strict=True)) for each in (operands, changes))
    terms = [
        _bind(at | {name: ad.instantiate_zeros(moved[name]) for name in names}, by, lengths)
        for factor, names in _FACTORS.items()
        if factor != by and any(type(moved[name]) is not ad.Zero for name in names)
    ]
    totals = [functools.reduce(jnp.add, each) for each in zip(*terms, strict=True)]
    return _bind(at, by, lengths), totals


def _transpose(cotangents: Sequence[Any], *operands: Any, by: str, lengths: Any) -> list[Any]:
    at = dict(zip(_given(by), operands, strict=True))
    unknown = {name: each.aval for name, each in at.items() if ad.is_undefined_primal(each)}
    (factor,) = (factor for factor, names in _FACTORS.items() if unknown.keys() & names)
    at.update(zip(_FACTORS[by], map(ad.instantiate_zeros, cotangents), strict=True))
    found = dict(zip(_FACTORS[factor], _bind(at, factor, lengths), strict=True))

    def unbroadcast(name: str) -> Array:
        sizes = enumerate(zip(unknown[name].shape, found[name].shape, strict=True))
        return found[name].sum([axis for axis, (a, b) in sizes if a != b], keepdims=True)

    return [unbroadcast(name) if name in unknown else None for name in _given(by)]


def _batch(operands: Sequence[Array], axes: Sequence[int | None], **settings: Any) -> Any:
    pairs = zip(operands, axes, strict=True)
    stacked = (a[None] if axis is None else jnp.moveaxis(a, axis, 0) for a, axis in pairs)
    results = _gradient.bind(*stacked, **settings)
    return results, [0] * len(results)


_gradient = Primitive("halo_sparse")
_gradient.multiple_results = True
_gradient.def_impl(_eagerly)
_gradient.def_abstract_eval(_results)
mlir.register_lowering(_gradient, _lower, platform="cpu")
ad.primitive_jvps[_gradient] = _tangents
ad.primitive_transposes[_gradient] = _transpose
batching.primitive_batchers[_gradient] = _batch
