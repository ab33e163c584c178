"""Where a field's points are: in the whole grid, in a block, and on the mesh."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.sharding import PartitionSpec

from ..grid.grid import Location, describe_location, shape_at
from ..parallel.blocks import Blocks

_MOST_LISTED = 6


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """One field's layout. Each tuple has an entry for each of `dims`."""

    name: str
    at: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    """Of the whole field, with no ghosts."""
    block_shape: tuple[int, ...]
    width: tuple[tuple[int, int], ...]
    blocks: tuple[int, ...]
    mesh_axes: tuple[str | None, ...]
    """The mesh axis that a dimension is split over, or None."""
    offsets: tuple[tuple[int, ...], ...]
    """The global index of the first point, for each block along the dimension."""
    sizes: tuple[tuple[int, ...], ...]
    """How many points each block along the dimension owns."""
    offset: tuple[Array, ...] | None
    """This block's entry of `offsets`. None outside a mapped function."""
    size: tuple[Array, ...] | None
    """This block's entry of `sizes`. None outside a mapped function."""

    @property
    def spec(self) -> PartitionSpec:
        """For `in_specs` and `out_specs` of your own shard_map."""
        return PartitionSpec(*self.mesh_axes)

    @property
    def interior(self) -> tuple[Any, ...]:
        """The index of the points that a step computes: `[..., width:-width]` on each axis."""
        spans = zip(self.width, self.block_shape, strict=True)
        return (..., *(slice(low, length - high) for (low, high), length in spans))

    def __repr__(self) -> str:
        columns = {
            "axis": self.dims,
            "points": self.shape,
            "block": [
                f"{low} + {length - low - high} + {high}"
                for (low, high), length in zip(self.width, self.block_shape, strict=True)
            ],
            "split": [
                f"{count} over '{axis}'" if axis else "no"
                for count, axis in zip(self.blocks, self.mesh_axes, strict=True)
            ],
            "offsets": map(_listed, self.offsets),
            "sizes": map(_listed, self.sizes),
        }
        cells = [[title, *map(str, values)] for title, values in columns.items()]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in cells]
        table = "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
        title = f"{self.name} at {self.at}: shape {self.shape}, in blocks of {self.block_shape}"
        return f"{title}\n{textwrap.indent(table, '  ')}"


def _listed(numbers: tuple[int, ...]) -> str:
    short = numbers if len(numbers) <= _MOST_LISTED else (*numbers[:3], "...", numbers[-1])
    return " ".join(map(str, short))


def layout_of(
    name: str, location: Location, blocks: Blocks, mesh_axes: tuple[str | None, ...], inside: bool
) -> Layout:
    storage, decomposition = blocks.storage, blocks.storage.decomposition
    sizes = [storage.points(*along) for along in enumerate(location)]

    def own(tables: Any) -> tuple[Array, ...] | None:
        rows = (jnp.asarray(blocks.look_up(*along), jnp.int32) for along in enumerate(tables))
        return tuple(rows) if inside else None

    return Layout(
        name=name,
        at=describe_location(storage.grid, location),
        dims=storage.grid.names,
        shape=shape_at(storage.grid, location),
        block_shape=storage.shape,
        width=storage.padding,
        blocks=decomposition.counts,
        mesh_axes=mesh_axes,
        offsets=tuple(tuple(table.tolist()) for table in decomposition.offsets),
        sizes=tuple(tuple(table.tolist()) for table in sizes),
        offset=own(decomposition.offsets),
        size=own(sizes),
    )
