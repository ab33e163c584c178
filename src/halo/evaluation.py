"""Where the language meets the exchange: kernels and boundary values, evaluated on one block."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from .backends.choice import Backend
from .exchange.blocks import Blocks
from .exchange.executor import execute
from .exchange.plan import Plan, WallFill
from .exchange.walls import Value
from .kernel.graph import Kernel, Node, reads, substitute
from .stencil import names
from .stencil.scope import Scope
from .stencil.wall_values import lower_wall


@dataclass(frozen=True)
class Evaluator:
    """Used inside a mapped function. `given` holds what expressions read, fields aside."""

    blocks: Blocks
    scope: Scope
    backend: Backend
    dtype: np.dtype[Any]
    given: Mapping[str, Array]

    def run(self, kernel: Kernel, arrays: Mapping[str, Array]) -> dict[str, Array]:
        read = reads(kernel.roots)
        coordinates = {
            name: self.blocks.coordinates(axis, on_faces, self.dtype)
            for name, (axis, on_faces) in names.coordinate_names(self.scope.grid).items()
            if name in read
        }
        return self.backend.run(kernel, {**self.given, **coordinates, **arrays})

    def exchange(self, plan: Plan, arrays: Mapping[str, Array], time: Node) -> dict[str, Array]:
        on_walls: dict[Any, dict[str, Value]] = {}

        def wall_values(fill: WallFill) -> dict[str, Value]:
            wall = (fill.placement, fill.strip.axis, fill.side)
            if wall not in on_walls:
                on_walls[wall] = {
                    role: self._on_wall(substitute(node, {names.TIME: time}))
                    for role, node in lower_wall(self.scope, *wall).items()
                }
            return on_walls[wall]

        return execute(plan, self.blocks, arrays, wall_values)

    def _on_wall(self, node: Node) -> Value:
        if node.kind == "constant":
            return node.detail
        # A kernel, so that with the native back end these too have the same bits on any split.
        block = self.blocks.storage.shape
        shape = tuple(length if axis in node.axes else 1 for axis, length in enumerate(block))
        kernel = Kernel((("@wall", node),), shape, (0,) * len(shape), shape)
        return self.run(kernel, {"@wall": jnp.zeros(shape, self.dtype)})["@wall"]
