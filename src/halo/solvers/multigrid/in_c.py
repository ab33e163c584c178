"""The kernels as calls of compiled C, which give a cell the same bits in any block."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jax import Array, ShapeDtypeStruct

from ...backends.native.library import c_source, call_c
from ...parallel.sums import TABLE, totals
from .kernels import Indices, Iterate, Kernels, Smoother
from .levels import NONE

_C_TYPES = {"float32": "float", "float64": "double"}
_TABLE = ShapeDtypeStruct((TABLE,), np.int32)
# C sees three dimensions. For each number of axes, these are the dimensions that they become.
_DIMENSIONS = {1: (2,), 2: (0, 2), 3: (0, 1, 2)}


class KernelsInC(Kernels):
    def take(self, array: Array, axis: int, layers: Indices) -> Array:
        taken = self._resized(array, axis, len(layers))
        return self._call("take", [array, self._from_end(axis), layers], [taken])[0]

    def put(self, array: Array, axis: int, parcels: Sequence[tuple[Indices, Array]]) -> Array:
        arguments = [array, self._from_end(axis), np.int32(len(parcels))]
        arguments += [each for parcel in parcels for each in parcel]
        return self._call("put", arguments, [array], {0: 0})[0]

    def coarsen(self, stencil: Array, axis: int, children: Indices, exits: Indices) -> Array:
        own = np.int32(1 + self.axes.index(axis))
        coarse = self._resized(stencil, axis, children.shape[1])
        arguments = [stencil, self._from_end(axis), own, children, exits]
        return self._call("coarsen", arguments, [coarse])[0]

    def inverse_diagonal(self, stencil: Array) -> Array:
        window = ShapeDtypeStruct(stencil.shape[1:], stencil.dtype)
        return self._call("inverse_diagonal", [stencil], [window])[0]

    def shortened(self, coefficients: Array) -> Array:
        bits = ShapeDtypeStruct(coefficients.shape, np.uint16)
        return self._call("shorten", [coefficients], [bits])[0]

    def factorise(self, links: Array, row_sums: Array) -> Array:
        return self._call("factorise", [links, row_sums], [links, row_sums], {0: 0, 1: 1})[0]

    def descend(
        self, smoother: Smoother, right: Array, children: Sequence[Indices]
    ) -> tuple[Array, Array]:
        coarse = ShapeDtypeStruct([each.shape[1] for each in children], right.dtype)
        tables = self._in_three(children, np.array([[0], [NONE]], np.int32))
        results = [right, coarse, self._scratch(smoother)]
        x, coarse_right, _ = self._call("descend", [*smoother, right, *tables], results)
        return x, coarse_right

    def substitute(self, factors: Array, right: Array) -> Array:
        return self._call("substitute", [factors, right], [right], {1: 0})[0]

    def ascend(
        self, smoother: Smoother, right: Array, x: Array, coarse: Array, parents: Sequence[Indices]
    ) -> Array:
        arguments = [*smoother, right, x, coarse, *self._in_three(parents, np.zeros(1, np.int32))]
        return self._call("ascend", arguments, [x, self._scratch(smoother)], {5: 0})[0]

    def dot(self, a: Array, b: Array, box: Indices) -> Array:
        return totals(self.blocks, self._call("dot", [a, b, box], [_TABLE])[0], self.dtype)

    def turn(
        self, stencil: Array, direction: Array, kept: Array, correction: Array, box: Indices
    ) -> tuple[Array, Array, Array]:
        arguments = [stencil, direction, kept, correction, box]
        results = [direction, ShapeDtypeStruct(direction.shape, self.dtype), _TABLE]
        direction, product, table = self._call("turn", arguments, results, {1: 0})
        return direction, product, totals(self.blocks, table, self.dtype)

    def advance(
        self,
        iterate: Iterate,
        step: Array,
        direction: Array,
        product: Array,
        weights: Array,
        box: Indices,
    ) -> tuple[Iterate, Array]:
        arguments = [*iterate, step, direction, product, weights, box]
        *windows, table = self._call("advance", arguments, [*iterate, _TABLE], {0: 0, 1: 1, 2: 2})
        return Iterate(*windows), totals(self.blocks, table, self.dtype, roots=True)

    def _call(
        self,
        function: str,
        arguments: Sequence[Any],
        results: Sequence[Any],
        in_place: Mapping[int, int] | None = None,
    ) -> Sequence[Array]:
        source = _source(self.ndim, self.axes, self.dtype.name, self.cycle_dtype.name)
        return call_c(source, function, arguments, results, in_place)

    def _from_end(self, axis: int) -> np.int32:
        return np.int32(self.ndim - axis)

    def _resized(self, array: Array, axis: int, length: int) -> ShapeDtypeStruct:
        shape = list(array.shape)
        shape[axis - self.ndim] = length
        return ShapeDtypeStruct(shape, array.dtype)

    def _in_three(self, tables: Sequence[Indices], missing: Indices) -> list[Indices]:
        given = dict(zip(_DIMENSIONS[self.ndim], tables, strict=True))
        return [given.get(dimension, missing) for dimension in range(3)]

    def _scratch(self, smoother: Smoother) -> ShapeDtypeStruct:
        window = smoother.inverse_diagonal
        slab = math.prod(window.shape[1:] or window.shape)
        return ShapeDtypeStruct((3 * len(smoother.weights) + 1, slab), self.cycle_dtype)


@functools.cache
def _source(ndim: int, axes: tuple[int, ...], dtype: str, cycle_dtype: str) -> str:
    linked = [_DIMENSIONS[ndim][axis] for axis in axes]
    settings = {
        "REAL": _C_TYPES[dtype],
        "CYCLE_REAL": _C_TYPES[cycle_dtype],
        "AXES": ndim,
        "NONE": f"({NONE})",
        **{f"LINKED_{dimension}": int(dimension in linked) for dimension in range(3)},
    }
    return (
        "".join(f"#define {name} {value}\n" for name, value in settings.items())
        + c_source("halo.parallel", "sums.c")
        + c_source(__package__, "windows.c", "setup.c", "cycle.c", "cg.c")
    )
