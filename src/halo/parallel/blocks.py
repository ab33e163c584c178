"""A grid's blocks on a transport: what one block knows of itself, and whole arrays in and out."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import DTypeLike, NDArray

from ..backends.backend import Backend
from ..errors import InputError
from ..grid.axes import coordinates_at
from ..grid.grid import Place, axes_at, shape_at
from .collective import arrays_from_all_blocks
from .reductions import reduce_owned, sum_of_only_block
from .storage import Storage
from .transport import Reduction, Transport


@dataclass(frozen=True)
class Blocks:
    storage: Storage
    transport: Transport

    # Traced, inside a mapped function.

    def position(self, axis: int) -> Array:
        """Which block along an axis this is."""
        counts = self.storage.decomposition.counts
        return self.transport.rank() // math.prod(counts[axis + 1 :]) % counts[axis]

    def look_up(self, axis: int, table: NDArray[Any]) -> Any:
        """This block's row of a table with a row for each block along an axis.

        If all rows are alike, the result is a NumPy constant and not traced.
        """
        if (table == table[0]).all():
            return table[0]
        return jax.lax.dynamic_index_in_dim(jnp.asarray(table), self.position(axis), keepdims=False)

    def profile(self, axis: int, table: NDArray[Any]) -> Array:
        """As `look_up`, shaped to broadcast against a block."""
        others = [other for other in range(len(self.storage.grid)) if other != axis]
        return jnp.expand_dims(jnp.asarray(self.look_up(axis, table)), others)

    def first_index(self, axis: int) -> Array:
        """The global index of the first layer that this block stores."""
        firsts = self.storage.decomposition.offsets[axis] - self.storage.start[axis]
        return jnp.asarray(self.look_up(axis, firsts.astype(np.int32)))

    def coordinates(self, axis: int, on_faces: bool, dtype: DTypeLike) -> Array:
        # Rounded once from float64, so a point has the same bits in whichever block holds it.
        indices = self.storage.global_indices(axis)
        table = coordinates_at(self.storage.grid.axes[axis], on_faces, indices)
        return self.profile(axis, table.astype(dtype))

    def owned(self, place: Place) -> Array:
        """A mask of the points that this block, and no other, counts."""
        masks = []
        for axis, on_faces in enumerate(place):
            if on_faces is None:
                blocks = np.arange(self.storage.decomposition.counts[axis])
                masks.append(self.profile(axis, blocks[:, None] == 0))
                continue
            local = np.arange(self.storage.shape[axis]) - self.storage.start[axis]
            points = self.storage.points(axis, on_faces)[:, None]
            masks.append(self.profile(axis, (local >= 0) & (local < points)))
        return functools.reduce(jnp.logical_and, masks)

    def reduce(self, array: Array, place: Place, reduction: Reduction, backend: Backend) -> Array:
        """Reduce over the whole grid, counting each point once. Leading dimensions remain."""
        if reduction == "sum" and self.storage.decomposition.size == 1:
            return sum_of_only_block(self.transport, array, self.owned(place), backend)
        return reduce_owned(self.transport, array, self.owned(place), reduction, backend)

    def share_of(self, whole: Array, place: Place) -> Array:
        """This block's part of a whole array that every block holds."""
        for axis, on_faces in enumerate(place):
            if whole.shape[axis - len(place)] > 1:
                indices = self.look_up(axis, self.storage.nearest_indices(axis, on_faces))
                whole = jnp.take(whole, indices, axis - len(place), mode="clip")
        return whole

    # On the host.

    def scatter(self, name: str, whole: Any, place: Place) -> Array:
        """A whole array as blocks. Ghosts and slack repeat real values, which are harmless."""
        grid, shape = self.storage.grid, shape_at(self.storage.grid, place)
        if np.shape(whole)[np.ndim(whole) - len(shape) :] != shape:
            names = ", ".join(grid.names[axis] for axis in sorted(axes_at(place)))
            raise InputError(
                f"the array for {name} has shape {np.shape(whole)}, and the field has {shape}",
                f"Order the dimensions as ({names}), with no ghosts. "
                "A bounded axis has one more face than it has cells.",
            )
        with_every_axis = _last([None if each is None else slice(None) for each in place])
        if isinstance(whole, jax.core.Tracer):
            return self._scatter_traced(whole[with_every_axis], place)
        whole = np.asarray(whole)[with_every_axis]
        whole = whole.astype(jax.dtypes.canonicalize_dtype(whole.dtype), copy=False)
        tables = [self.storage.nearest_indices(*along) for along in enumerate(place)]

        def block_of(rank: int) -> NDArray[Any]:
            position = self.storage.decomposition.position(rank)
            rows = [table[block] for table, block in zip(tables, position, strict=True)]
            return whole[(..., *np.ix_(*rows))]

        with jax.ensure_compile_time_eval():  # a constant may be scattered under jit
            return self.transport.place(block_of)

    def _scatter_traced(self, whole: Any, place: Place) -> Array:
        shape = whole.shape[: -len(place)] + self.storage.shape_along(axes_at(place))

        def take_share(_: None, shared: Array) -> tuple[Array, None]:
            return jnp.broadcast_to(self.share_of(shared, place), shape), None

        return self.transport.map(take_share)(None, whole)[0]

    def shares(
        self, array: Array, place: Place
    ) -> Iterator[tuple[int, tuple[slice, ...], NDArray[Any]]]:
        """For each block of this process: its rank, its place in the whole, and its own points.

        Of the copies of an array that lacks an axis, only the first is listed.
        """
        for rank, block in self.transport.fetch(array).items():
            if self.storage.is_first_copy(rank, place):
                stored, whole = self.storage.owned(rank, place)
                yield rank, whole, block[_last(stored)]

    def gather(self, array: Array, place: Place) -> NDArray[Any]:
        """The whole array, on every process."""
        shape = array.shape[: -len(place)] + shape_at(self.storage.grid, place)
        whole = np.empty(shape, array.dtype)
        own = dict.fromkeys(self.transport.fetch(array), np.empty(0, array.dtype))
        own |= {rank: values for rank, _, values in self.shares(array, place)}
        for rank, values in enumerate(arrays_from_all_blocks(self.transport, own)):
            if self.storage.is_first_copy(rank, place):
                whole[_last(self.storage.owned(rank, place)[1])] = values
        return whole


def _last(slices: Sequence[slice | int | None]) -> Any:
    """An index of an array's last dimensions."""
    return (..., *slices)
