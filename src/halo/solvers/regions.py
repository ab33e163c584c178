"""Removes the means of a vector, in the regions where a matrix leaves a constant free."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..backends.backend import Backend
from ..backends.native.library import c_source, call_c
from ..jax_support.double import in_double
from ..jax_support.loops import constant_while_loop
from ..parallel.tables import TABLE
from .connectivity.links import Group
from .connectivity.numbering import NO_REGION, number_regions
from .matrix import Matrix, Vector

_BATCH = 8  # how many shared regions one allreduce sums


class Regions:
    """The connected regions that have a free constant, found from a matrix's values."""

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        means = _MeansInC if backend.name == "native" else _MeansInJax
        self._means = [means(Group(matrix, each), backend) for each in matrix.system.floating]

    def without_means(self, vector: Vector) -> Vector:
        """The vector less each region's volume mean. On `native`, any split gives the same bits."""
        arrays = list(vector)
        for means in self._means:
            members = means.group.members
            stack = means.removed_from(means.group.stacked(vector[n] for n in members))
            for member, array in zip(members, stack, strict=True):
                arrays[member] = array
        return tuple(arrays)


class _Means:
    """The means of one group, whose members' arrays are stacked."""

    def __init__(self, group: Group, backend: Backend) -> None:
        self.group = group
        self._regions, self._shared = number_regions(group, backend)
        volumes = (group.matrix.volumes[member] for member in group.members)
        self._volumes = jnp.stack(jnp.broadcast_arrays(*volumes))

    def _in_batches(self, step: Callable[[Array, Array], Array], value: Array) -> Array:
        """Update a value by `step(first, value)`, for the first region of each shared batch."""
        if self._shared is None:
            return value
        shared = self._shared
        return constant_while_loop(
            lambda state: state[0] < shared,
            lambda state: (state[0] + _BATCH, step(*state)),
            (jnp.int32(0), value),
        )[1]

    def _over_blocks(self, sums: Array) -> Array:
        return self.group.blocks.transport.allreduce(sums, "sum")


class _MeansInC(_Means):
    def __init__(self, group: Group, backend: Backend) -> None:
        super().__init__(group, backend)
        # Only the start of this is ever touched, unless each point is a run of its own.
        runs = jax.ShapeDtypeStruct((self._regions.size + 1, 3), np.int32)
        self._runs = self._call("find_runs", [self._regions], runs)

    def removed_from(self, stack: Array) -> Array:
        def remove_shared(first: Array, stack: Array) -> Array:
            tables = jax.ShapeDtypeStruct((_BATCH, 2, TABLE), np.int32)
            sums = self._call("sum_shared", [stack, self._runs, self._volumes, first], tables)
            return self._call("remove_shared", [stack, self._runs, self._over_blocks(sums), first])

        stack = self._call("remove_unshared", [stack, self._runs, self._volumes])
        return self._in_batches(remove_shared, stack)

    def _call(self, function: str, arguments: Sequence[Array], result: Any = None) -> Array:
        """Without a `result`, the function changes its first argument in place."""
        source = _source(self.group.matrix.dtype.name)
        if result is None:
            return call_c(source, function, arguments, arguments[:1], {0: 0})[0]
        return call_c(source, function, arguments, [result])[0]


@functools.cache
def _source(dtype: str) -> str:
    real = {"float32": "float", "float64": "double"}[dtype]
    settings = f"#define REAL {real}\n#define NO_REGION {NO_REGION}\n"
    return settings + c_source("halo.parallel", "sums.c") + c_source(__package__, "regions.c")


class _MeansInJax(_Means):
    def __init__(self, group: Group, backend: Backend) -> None:
        super().__init__(group, backend)
        self._region_volumes = self._sums(jnp.ones(self._regions.shape, group.matrix.dtype))

    def removed_from(self, stack: Array) -> Array:
        means = self._sums(stack) / self._region_volumes
        return jnp.where(self._regions == NO_REGION, stack, stack - means)

    def _sums(self, stack: Array) -> Array:
        """At each point, the sum over its region, weighed by volume."""
        # Each piece of the block has a slot.
        slots = 1 + len(self.group.members) * math.prod(self.group.blocks.storage.shape)
        weighed = stack * self._volumes

        def add_shared(first: Array, sums: Array) -> Array:
            slot = self._regions - first
            is_chosen = (slot >= 0) & (slot < _BATCH)
            batch = _sums_by_slot(weighed, jnp.where(is_chosen, slot, _BATCH), _BATCH)
            return jnp.where(is_chosen, self._over_blocks(batch)[slot], sums)

        slot = jnp.where(self._regions < NO_REGION, NO_REGION - self._regions, slots)
        return self._in_batches(add_shared, _sums_by_slot(weighed, slot, slots)[slot])


def _sums_by_slot(values: Array, slot: Array, slots: int) -> Array:
    """The sum of the values in each slot. Those in a slot beyond the last are left out."""

    def add_up(values: Array, slot: Array) -> list[Array]:
        # Most of a row is in one slot. A GPU would queue to add there one value at a time.
        usual, wide = slot.min(-1, keepdims=True), values.astype(np.float64)
        sums = jnp.zeros(slots, np.float64)
        sums = sums.at[usual].add(jnp.sum(wide, -1, where=slot == usual, keepdims=True))
        return [sums.at[jnp.where(slot == usual, slots, slot)].add(wide).astype(values.dtype)]

    return in_double(add_up, values, slot)[0]
