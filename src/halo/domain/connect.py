"""Settles a domain's split and its transport: by name, by class, or from the user's own mesh."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jax.sharding import Mesh

from ..errors import InputError, suggest, under
from ..grid.grid import Grid, axis_index
from ..parallel.decomposition import BlockRequest, Decomposition, choose_decomposition, decompose
from ..parallel.transport import Transport, connect_blocks, load_transport, transport_class


class Connection(NamedTuple):
    name: str
    transport: Transport
    decomposition: Decomposition
    mesh_axes: tuple[str | None, ...]


def connect(
    grid: Grid, widths: Sequence[int], transport: str | type[Transport], blocks: BlockRequest | None
) -> Connection:
    if isinstance(transport, Mesh):
        raise InputError("a mesh is not a transport", "Pass it as mesh=.")
    kind = transport_class(transport)
    with under("blocks"):
        decomposition = choose_decomposition(grid, blocks, widths, kind.offered_blocks)
    mesh_axes = tuple(axis if count > 1 else None for axis, count in decomposition.blocks.items())
    return Connection(*connect_blocks(transport, decomposition.blocks), decomposition, mesh_axes)


def connect_to_mesh(
    grid: Grid, widths: Sequence[int], mesh: Mesh, mesh_axes: Mapping[str, str] | None
) -> Connection:
    if not isinstance(mesh, Mesh):
        raise InputError(f"got {mesh!r}", "Pass a jax.sharding.Mesh.", path=("mesh",))
    if mesh_axes is None:
        mesh_axes = {name: name for name in grid if name in mesh.shape}
        if not mesh_axes:
            raise InputError(
                f"none of the mesh's axes {mesh.axis_names} is named like one of the grid's",
                f"Pair them, as in mesh_axes={{'{grid.names[0]}': '{mesh.axis_names[0]}'}}.",
            )
    with under("mesh_axes"):
        for name, over in mesh_axes.items():
            axis_index(grid, name)
            if over not in mesh.shape:
                raise InputError(f"the mesh has no axis {over!r}", suggest(str(over), mesh.shape))
            if list(mesh_axes.values()).count(over) > 1:
                raise InputError(f"two axes are split over '{over}'", "Give each its own.")
    with under("mesh"):
        counts = {name: mesh.shape[over] for name, over in mesh_axes.items()}
        decomposition = decompose(grid, counts, widths)
    over_each = tuple(mesh_axes.get(name) for name in grid)
    kind: Any = load_transport("shard_map")
    return Connection("shard_map", kind.on_mesh(mesh, over_each), decomposition, over_each)
