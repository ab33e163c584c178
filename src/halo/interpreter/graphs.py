"""Has a back end compute sweeps and single graphs on one block."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..backends.backend import Backend
from ..backends.registry import XLA
from ..grid.profiles import Coordinate, Profile
from ..kernel.graph import Constant, Node, Quantity, Read, read, reads, substitute
from ..kernel.sweep import Kernel, Sweep
from ..language.points import PointCoordinate
from ..parallel.blocks import Blocks
from ..program.operations import ReducedValue
from .double import evaluate_in_double

Values = dict[str, Array]
"""The value of each quantity, by its name."""

_RESULT = "the result"


@dataclass(frozen=True)
class Graphs:
    blocks: Blocks
    backend: Backend
    dtype: np.dtype[Any]

    def value(self, quantity: Quantity, values: Values) -> Array:
        """A quantity's value: from `values`, or else from what the quantity itself knows."""
        if quantity.name in values:
            return jnp.asarray(values[quantity.name], self.dtype)
        # Each is rounded once from float64, so that a point has the same bits in any block.
        if isinstance(quantity, Coordinate | PointCoordinate):
            return self.in_double(read(quantity), {})
        assert isinstance(quantity, Profile)
        table = quantity.values(self.blocks.storage.global_indices(quantity.axis))
        return self.blocks.profile(quantity.axis, table.astype(self.dtype))

    def in_double(self, node: Node, values: Values) -> Array:
        """As `tabulate`, computed in float64 and then rounded."""
        return evaluate_in_double(node, self.blocks, values, lambda v: [v.astype(self.dtype)])[0]

    def sweep(
        self, sweep: Sweep, values: Values, boxes: ArrayLike, repeats: ArrayLike
    ) -> dict[str, Array]:
        """The arrays that a sweep writes. One that does not exist yet starts as zeros."""
        given = {
            name: values[name] if name in values else jnp.zeros(sweep.shape, self.dtype)
            for name in sweep.written
        }
        roots = [root for each in sweep.passes for root in each.roots]
        given = self._read_by(roots, {**values, **given}) | given
        return self.backend.run_sweep(sweep, given, boxes, repeats)

    def tabulate(self, node: Node, values: Values) -> Array:
        """A graph without shifts: over all that a block stores, at a set of points, or once."""
        if isinstance(node, Constant):
            return jnp.asarray(node.value, self.dtype)
        if isinstance(node, Read):
            return self.value(node.quantity, values)
        given, quantities = self._read_by([node], values), reads([node]).values()
        if node.axes:
            block = self.blocks.storage.shape
            shape = tuple(n if axis in node.axes else 1 for axis, n in enumerate(block))
            return self._kernel(node, shape, given)
        # A sum over the grid has no fixed bits to keep, so it is not worth a compiled kernel.
        is_reduced = any(isinstance(each, ReducedValue) for each in quantities)
        graphs = replace(self, backend=XLA) if is_reduced else self
        points = max(each.points for each in quantities)
        along_points = {
            each.name: read(Quantity(each.name, frozenset({0}), may_be_missing=True))
            for each in quantities
            if each.points
        }
        result = graphs._kernel(substitute(node, along_points), (points or 1,), given)
        return result if points else result[0]

    def _read_by(self, roots: Iterable[Node], values: Values) -> dict[str, Array]:
        return {name: self.value(quantity, values) for name, quantity in reads(roots).items()}

    def _kernel(self, node: Node, shape: tuple[int, ...], given: Values) -> Array:
        kernel = Kernel(((_RESULT, node),), shape, (0,) * len(shape), shape)
        return self.backend.run(kernel, {**given, _RESULT: jnp.zeros(shape, self.dtype)})[_RESULT]
