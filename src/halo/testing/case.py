"""A test case: a domain, and the arrays to put in it. It prints as the Python that makes it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..declare.field import Field
from ..domain.domain import Domain
from ..domain.widths import WidthRequest
from ..grid.geometry import Geometry
from ..grid.grid import Grid
from ..parallel.transport import Transport, load_transport


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Case:
    """The arguments of a `Domain`, and of one exchange. The arrays are random, from `seed`.

    `dtypes` is by field, and float32 where it is silent. `leading` is the shape of the dimensions
    that come before the grid's. `mesh_axes` names the axes of the mesh, as for a domain on its own.
    """

    grid: Grid
    fields: Mapping[str, Field]
    width: WidthRequest = 1
    _: dataclasses.KW_ONLY
    transport: str | type[Transport] = "serial"
    blocks: Mapping[str, int] = dataclasses.field(default_factory=dict)
    corners: bool = True
    dtypes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    leading: tuple[int, ...] = ()
    t: float = 0.0
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    seed: int = 0
    mesh_axes: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def domain(self) -> Domain:
        split: dict[str, Any] = {"transport": self.transport, "blocks": self.blocks}
        if self.mesh_axes:
            counts = {over: self.blocks.get(axis, 1) for axis, over in self.mesh_axes.items()}
            connected: Any = load_transport("shard_map")(counts)
            split = {"mesh": connected.mesh, "mesh_axes": self.mesh_axes}
        return Domain(
            self.grid,
            self.fields,
            self.width,
            corners=self.corners,
            parameters=self.parameters,
            **split,
        )

    def variety(self) -> tuple[Any, str]:
        """What should change from one case to the next, and what should never come twice."""
        return (self.grid.names, self.blocks), repr(dataclasses.replace(self, t=0.0, seed=0))

    def __repr__(self) -> str:
        lines = (f"    {name}={_source(value)},\n" for name, value in _chosen(self).items())
        return f"halo.testing.Case(\n{''.join(lines)})"


def _chosen(declared: Any) -> dict[str, Any]:
    """The arguments that differ from their defaults."""
    chosen = {}
    for field in dataclasses.fields(declared):
        value, make = getattr(declared, field.name), field.default_factory
        default = field.default if make is dataclasses.MISSING else make()
        if type(value) is not type(default) or value != default:
            chosen[field.name] = value
    return chosen


def _source(value: Any) -> str:
    if isinstance(value, Grid) or (dataclasses.is_dataclass(value) and not callable(value)):
        arguments: dict[str, Any] = dict(value) if isinstance(value, Grid) else _chosen(value)
        if isinstance(value, Grid) and value.geometry != Geometry():
            arguments["geometry"] = value.geometry
        listed = ", ".join(f"{name}={_source(each)}" for name, each in arguments.items())
        return f"halo.{type(value).__name__}({listed})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_source(each)}" for key, each in value.items()) + "}"
    if hasattr(value, "__array__"):
        return repr(np.asarray(value).tolist())
    if hasattr(value, "__qualname__"):
        ours = value.__module__.startswith(__package__)
        return f"{value.__module__}.{value.__name__}" if ours else value.__name__
    return repr(value)
