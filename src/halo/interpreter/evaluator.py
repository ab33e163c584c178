"""Kernels, boundary values and special nodes, inside a mapped function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..backends.choice import XLA, Backend
from ..exchange.executor import execute
from ..exchange.plan import Plan, WallFill
from ..exchange.walls import Value
from ..grid.axes import Location
from ..kernel.graph import Kernel, Node, read, reads, substitute
from ..language import names, tables
from ..language.inputs import array_name
from ..language.scope import Scope
from ..language.specials import KINDS, PointCoordinate, leaves, lifted, name_of, replaced
from ..language.wall_values import lower_wall
from ..parallel.blocks import Blocks
from . import at_points, records
from .noise import uniform

Arrays = Mapping[str, Array]
Computed = dict[Node, Array]
"""The special nodes that have been computed from some arrays."""

_RESULT = "@result"


@dataclass(frozen=True)
class Evaluator:
    """`given` holds the parameters, the clock and the inputs."""

    blocks: Blocks
    scope: Scope
    backend: Backend
    dtype: np.dtype[Any]
    given: Arrays

    def known(self, wanted: Iterable[str]) -> dict[str, Array]:
        """Those of these names that are neither fields nor special nodes."""
        grid, found = self.scope.grid, {}
        for name in wanted:
            if name in self.given:
                found[name] = self.given[name]
            elif (axis := tables.axis_of(grid, name)) is not None:
                # Rounded once from float64, so a point has the same bits in any block.
                indices = self.blocks.storage.global_indices(axis)
                table = tables.tabulate(grid, self.scope.points, name, indices)
                found[name] = self.blocks.profile(axis, table.astype(self.dtype))
        return found

    def run(
        self, kernel: Kernel, arrays: Arrays, computed: Computed | None = None
    ) -> dict[str, Array]:
        computed = {} if computed is None else computed
        roots, specials = lifted(kernel.roots)
        values = {name: self.special(node, arrays, computed) for name, node in specials.items()}
        outputs = tuple(zip((name for name, _ in kernel.outputs), roots, strict=True))
        values |= {**self.known(reads(roots)), **arrays}
        return self.backend.run(replace(kernel, outputs=outputs), values)

    def exchange(self, plan: Plan, arrays: Arrays, time: Node) -> dict[str, Array]:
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

    def on_grid(self, node: Node, location: Location, arrays: Arrays, computed: Computed) -> Array:
        """A block that holds the node's values at the points that it owns."""
        storage = self.blocks.storage
        if node.kind == "read" and node.detail in arrays:
            return arrays[node.detail]
        along = zip(storage.most_cells, location, storage.wall_face, strict=True)
        size = tuple(cells + (on_faces and wall) for cells, on_faces, wall in along)
        kernel = Kernel(((_RESULT, node),), storage.shape, storage.start, size)
        blank = {_RESULT: jnp.zeros(storage.shape, self.dtype)}
        return self.run(kernel, {**arrays, **blank}, computed)[_RESULT]

    def off_grid(self, node: Node, arrays: Arrays, computed: Computed) -> Array:
        """A node without axes: one number, or one for each of a set of points."""
        return self._pointwise(
            node, {leaf: self._leaf(leaf, arrays, computed) for leaf in leaves([node])}
        )

    def special(self, node: Node, arrays: Arrays, computed: Computed | None = None) -> Array:
        """Over the block's whole storage, if the node has axes."""
        computed = {} if computed is None else computed
        if node not in computed:
            computed[node] = self._special(node, arrays, computed)
        return computed[node]

    def _special(self, node: Node, arrays: Arrays, computed: Computed) -> Array:
        blocks, detail = self.blocks, node.detail
        if node.kind == "reduce" and detail.location:
            block = self.on_grid(node.operands[0], detail.location, arrays, computed)
            return blocks.reduce(block, detail.location, detail.reduction)
        if node.kind == "sample":
            readings = self.scope.points[detail.points].readings(detail.location)
            return at_points.sample(
                blocks,
                readings,
                node.operands,
                lambda leaf: self._leaf(leaf, arrays, computed),
                self._pointwise,
            ).astype(self.dtype)
        if isinstance(detail, PointCoordinate):
            coordinates = self.scope.points[detail.points].coordinates
            return jnp.asarray(coordinates[detail.axis], self.dtype)
        if node.kind == "record":
            # The time only picks a record here, so a compiled kernel would add nothing.
            plain = replace(self, backend=XLA)
            time = plain.off_grid(node.operands[0], arrays, computed) if node.operands else None
            layout, stored = self.scope.inputs[detail.input], self.given[array_name(detail.input)]
            return records.look_up(blocks, layout, stored, detail, time)
        operand = self.off_grid(node.operands[0], arrays, computed) if node.operands else None
        if node.kind == "uniform":
            return uniform(blocks, detail, operand, self.dtype)
        assert operand is not None
        if node.kind == "spread":
            deltas = self.scope.points[detail.points].deltas(detail.location)
            return at_points.spread(blocks, deltas, operand)
        count = self.scope.points[detail.points].count
        return getattr(jnp, detail.reduction)(jnp.broadcast_to(operand, (count,)))

    def _leaf(self, leaf: Node, arrays: Arrays, computed: Computed) -> Array:
        if leaf.kind in KINDS:
            return self.special(leaf, arrays, computed)
        return {**self.known([leaf.detail]), **arrays}[leaf.detail]

    def _pointwise(self, node: Node, values: Mapping[Node, Array]) -> Array:
        """`values` holds a number or a vector for everything that the node reads."""
        if node in values:
            return values[node]
        if node.kind == "constant":
            return jnp.asarray(node.detail, self.dtype)
        shape = jnp.broadcast_shapes(*(value.shape for value in values.values()))
        named = {leaf: read(f"?{name_of(leaf)}", range(v.ndim)) for leaf, v in values.items()}
        size = shape or (1,)
        kernel = Kernel(((_RESULT, replaced([node], named)[0]),), size, (0,), size)
        given = {named[leaf].detail: value for leaf, value in values.items()}
        # A sum over the grid has no fixed bits to keep, so it is not worth a compiled kernel.
        backend = XLA if any(leaf.kind == "reduce" for leaf in values) else self.backend
        result = backend.run(kernel, {**given, _RESULT: jnp.zeros(size, self.dtype)})
        return result[_RESULT].reshape(shape)

    def everywhere(self, node: Node, arrays: Arrays, computed: Computed | None = None) -> Array:
        """A node without shifts, over the block's whole storage along the axes that it has."""
        computed = {} if computed is None else computed
        if node.kind == "read" or node.kind in KINDS:
            return self._leaf(node, arrays, computed)
        # A kernel, so that with the native back end these too have the same bits on any split.
        block = self.blocks.storage.shape
        shape = tuple(length if axis in node.axes else 1 for axis, length in enumerate(block))
        kernel = Kernel(((_RESULT, node),), shape, (0,) * len(shape), shape)
        blank = {_RESULT: jnp.zeros(shape, self.dtype)}
        return self.run(kernel, {**arrays, **blank}, computed)[_RESULT]

    def _on_wall(self, node: Node) -> Value:
        return node.detail if node.kind == "constant" else self.everywhere(node, {})
