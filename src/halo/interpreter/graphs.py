"""Has a back end compute sweeps and single graphs on one block."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import DTypeLike, NDArray

from ..backends.backend import Backend
from ..grid.metrics import Metric
from ..grid.profiles import Coordinate, Profile
from ..jax_support.reordering import Order, each_reordered, inverse
from ..kernel.graph import Constant, Node, Quantity, Read, read, reads, substitute
from ..kernel.squeezing import kept_axes, on_axes
from ..kernel.sweep import Kernel, Sweep
from ..language.points import PointCoordinate
from ..language.quantities import GridArray, Precise
from ..parallel.blocks import Blocks
from ..parallel.storage import Storage
from .double import evaluate_in_double

Values = dict[str, Array]
"""The value of each quantity, by its name."""

_RESULT = "the result"


def metric_on_block(
    metric: Metric, storage: Storage, position: Mapping[int, int], dtype: DTypeLike
) -> NDArray[Any]:
    """A metric at all that a block stores. `position` says which block along each of its axes."""
    along = [
        storage.global_indices(axis)[position[axis]] if axis in metric.axes else [0]
        for axis in range(len(storage.grid))
    ]
    values = metric.at(dict(enumerate(np.ix_(*along))))
    return np.broadcast_to(values, [len(each) for each in along]).astype(dtype)


@dataclass(frozen=True)
class Graphs:
    blocks: Blocks
    backend: Backend
    dtype: np.dtype[Any]
    external: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """The functions that Python supplies."""

    def value(self, quantity: Quantity, values: Values) -> Array:
        """A quantity's value: from `values`, or else from what the quantity itself knows."""
        if quantity.name in values:
            value = jnp.asarray(values[quantity.name], self.dtype)
            if isinstance(quantity, Precise):
                return value[0]
            is_one_number = isinstance(quantity, GridArray) and not quantity.axes
            return value.reshape(()) if is_one_number else value
        # Each is rounded once from float64, so that a point has the same bits in any block.
        if isinstance(quantity, Coordinate | PointCoordinate):
            return self.in_double(read(quantity), {})
        if isinstance(quantity, Metric) and not isinstance(quantity, Profile):
            return self._metric(quantity)
        assert isinstance(quantity, Profile)
        table = quantity.values(self.blocks.storage.global_indices(quantity.axis))
        return self.blocks.profile(quantity.axis, table.astype(self.dtype))

    def _metric(self, metric: Metric) -> Array:
        """A metric along several axes that the state does not hold, from a table of all blocks."""
        storage, axes = self.blocks.storage, sorted(metric.axes)
        counts = storage.decomposition.counts
        tables = [
            metric_on_block(metric, storage, dict(zip(axes, position, strict=True)), self.dtype)
            for position in np.ndindex(*(counts[axis] for axis in axes))
        ]
        number = jnp.int32(0)
        for axis in axes:
            number = number * counts[axis] + self.blocks.position(axis)
        return jnp.asarray(np.stack(tables))[number]

    def in_double(self, node: Node, values: Values) -> Array:
        """As `tabulate`, computed in float64 and then rounded."""
        return evaluate_in_double([node], self.blocks, values, lambda v: [v.astype(self.dtype)])[0]

    def sweep(
        self,
        sweep: Sweep,
        axes: frozenset[int],
        values: Values,
        boxes: Array,
        repeats: ArrayLike,
        order: Order = None,
    ) -> dict[str, Array]:
        """The arrays along these axes that a sweep writes. A new one starts as zeros.

        The back end sees the axes in this `order`.
        """
        for name in [name for name in sweep.written if name not in values]:
            shape = sweep.shape_of(name) if name in sweep.lists else sweep.shape
            values = values | {name: self._blank(shape)}
        given = {name: self.value(each, values) for name, each in sweep.quantities.items()}
        given |= {name: values[name] for name in (*sweep.written, *sweep.lists)}
        if order:
            return self._in_order(tuple(order), sweep, given, boxes, repeats)
        if len(axes) == len(sweep.shape):
            return self.backend.run_sweep(sweep, given, boxes, repeats)

        kept = kept_axes(axes)
        smaller = on_axes(sweep, kept)
        for name, own in smaller.arguments.items():
            shape = given[name].shape
            given[name] = given[name].reshape([shape[a] for a in kept] if own and shape else ())
        results = self.backend.run_sweep(smaller, given, boxes[:, :, np.array(kept)], repeats)
        return {name: array.reshape(sweep.shape) for name, array in results.items()}

    def _in_order(
        self, order: tuple[int, ...], sweep: Sweep, given: Values, boxes: Array, repeats: ArrayLike
    ) -> Values:
        def on_grid(arrays: Values) -> Values:
            return {name: each for name, each in arrays.items() if sweep.arguments[name]}

        given = given | each_reordered(on_grid(given), order)
        results = self.backend.run_sweep(on_axes(sweep, order), given, boxes[:, :, order], repeats)
        return results | each_reordered(on_grid(results), inverse(order))

    def tabulate(self, node: Node, values: Values) -> Array:
        """A graph without shifts: over all that a block stores, at a set of points, or once."""
        if isinstance(node, Constant):
            return jnp.asarray(node.value, self.dtype)
        if isinstance(node, Read):
            return self.value(node.quantity, values)
        given, quantities = self._read_by([node], values), reads([node]).values()
        if node.axes:
            return self._kernel(node, self.blocks.storage.shape_along(node.axes), given)
        points = max(each.points for each in quantities)
        along_points = {
            each.name: read(Quantity(each.name, frozenset({0}), may_be_missing=True))
            for each in quantities
            if each.points
        }
        result = self._kernel(substitute(node, along_points), (points or 1,), given)
        return result if points else result[0]

    def over_capacity(self, nodes: Iterable[Node], values: Values) -> dict[Node, Array]:
        """Graphs that may have stencils, as stored arrays along the axes that each has.

        They are computed over the block's capacity, and are of no use around that.
        """
        storage, ndim = self.blocks.storage, len(self.blocks.storage.grid)
        by_axes: dict[frozenset[int], dict[str, Node]] = {}
        found: dict[Node, Array] = {}
        for number, node in enumerate(dict.fromkeys(nodes)):
            if not node.axes:
                found[node] = self.tabulate(node, values).reshape([1] * ndim)
            elif isinstance(node, Read):
                found[node] = self.tabulate(node, values)
            else:
                by_axes.setdefault(node.axes, {})[f"{_RESULT} {number}"] = node
        for axes, outputs in by_axes.items():
            along = zip(storage.shape, storage.start, storage.capacity, strict=True)
            ranges = (each if axis in axes else (1, 0, 1) for axis, each in enumerate(along))
            shape, start, size = zip(*ranges, strict=True)
            given = self._read_by(outputs.values(), values)
            given |= {name: self._blank(shape) for name in outputs}
            results = self.backend.run(Kernel(tuple(outputs.items()), shape, start, size), given)
            found |= {node: results[name] for name, node in outputs.items()}
        return found

    def _blank(self, shape: tuple[int, ...]) -> Array:
        return jnp.zeros(self.backend.blank_shape(shape), self.dtype)

    def _read_by(self, roots: Iterable[Node], values: Values) -> dict[str, Array]:
        return {name: self.value(quantity, values) for name, quantity in reads(roots).items()}

    def _kernel(self, node: Node, shape: tuple[int, ...], given: Values) -> Array:
        kernel = Kernel(((_RESULT, node),), shape, (0,) * len(shape), shape)
        return self.backend.run(kernel, {**given, _RESULT: self._blank(shape)})[_RESULT]
