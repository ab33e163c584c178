"""Evaluates a matrix's coefficients on the host, with stand-ins for what only a run knows.

Two graphs that agree on random numbers are the same function. That shows a matrix to be symmetric
or separable however its equation was written, which matching patterns would not.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..grid.axes import mirrored
from ..grid.grid import Grid
from ..grid.metrics import Metric
from ..grid.profiles import Profile
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Constant, Node, Read, in_order
from ..language.opaque import Opaque
from ..language.quantities import GridArray, Parameter, Role
from .naming import temporary_name

Values = NDArray[np.float64]
Indices = Sequence[ArrayLike]
"""For each axis, global indices. They broadcast together."""

_RATIONAL = ("add", "subtract", "negative", "multiply", "divide", "where", "rounded")
_LOGICAL = ("logical_and", "logical_or", "logical_not")
_EVENLY_SPREAD = 12
_BESIDE_WALLS = 3
_WET_SHARE = 0.8


class Trial:
    """Takes parameters as declared, masks as open water, and every field or input as 1."""

    def __init__(self, grid: Grid, fields: float = 1.0, parameters: float | None = None) -> None:
        self.grid, self._fields, self._parameters = grid, fields, parameters

    def values(self, roots: Sequence[Node], indices: Indices) -> list[Values]:
        """Each root's values, at all the points."""

        def fetch(node: Node, span: Span) -> Any:
            at = [np.add(along, step) for along, step in zip(indices, span.offset, strict=True)]
            if isinstance(node, Constant):
                return np.float64(node.value)
            if isinstance(node, Read) and isinstance(node.quantity, Profile):
                return node.quantity.values(at[node.quantity.axis])
            if isinstance(node, Read) and isinstance(node.quantity, Metric):
                return node.quantity.at({axis: at[axis] for axis in node.axes})
            return self._stand_in(node, at)

        def operate(node: Apply, operands: list[Any]) -> Any:
            return np.float64(node.primitive.compute(*map(np.float64, operands)))

        here, shape = Span((0,) * len(self.grid)), np.broadcast_shapes(*map(np.shape, indices))
        found = evaluate([(root, here) for root in roots], fetch, operate, self._replaced(roots))
        return [np.broadcast_to(np.float64(each), shape) for each in found]

    def _replaced(self, roots: Sequence[Node]) -> set[Node]:
        """The nodes other than reads that get a stand-in."""
        return {node for node in in_order(roots, stop_at=Opaque) if isinstance(node, Opaque)}

    def _stand_in(self, node: Node, at: Indices) -> Any:
        if _is_mask(node):
            return 1.0
        if not isinstance(node, Read) or node.quantity.typical is None:
            return self._fields
        if isinstance(node.quantity, Parameter) and self._parameters is not None:
            return self._parameters
        return node.quantity.typical


class RandomTrial(Trial):
    """Draws all that only a run knows, and all whose features a few points could miss."""

    def __init__(self, grid: Grid, seed: int) -> None:
        super().__init__(grid)
        self._seed = seed

    def _replaced(self, roots: Sequence[Node]) -> set[Node]:
        drawn, of_masks, of_grid = set[Node](), set[Node](), set[Node]()
        for node in in_order(roots, stop_at=Opaque):
            if isinstance(node, Opaque):
                drawn.add(node)
                continue
            is_read = isinstance(node, Read)
            if _is_mask(node) or (not is_read and of_masks.issuperset(node.operands)):
                of_masks.add(node)
            if _is_profile(node) or (not is_read and of_grid.issuperset(node.operands)):
                of_grid.add(node)
            is_exact = node in of_masks or (node in of_grid and len(node.axes) == 1)
            if isinstance(node, Apply) and not node.applies(*_RATIONAL) and not is_exact:
                drawn.add(node)
        return drawn

    def _stand_in(self, node: Node, at: Indices) -> Any:
        digest = hashlib.sha256(temporary_name(node, self._seed).encode()).digest()
        number: Any = int.from_bytes(digest[:4]) / 2**32 * 100
        for axis in sorted(node.axes):
            line, index = self.grid.axes[axis], np.asarray(at[axis])
            if isinstance(node, Read) and isinstance(node.quantity, GridArray) and _is_mask(node):
                index = mirrored(line, node.quantity.location[axis], index)
            elif line.periodic:
                index = index % line.cells
            number = np.sin(number * 12.9898 + index * 78.233 + axis) * 43758.5453 % 1
        number = number % 1
        is_truth = isinstance(node, Apply) and (
            node.primitive.is_comparison or node.applies(*_LOGICAL)
        )
        if _is_mask(node) or (is_truth and node.axes):
            return number < _WET_SHARE
        if is_truth:  # so that two trials take both branches
            return self._seed % 2
        typical = node.quantity.typical if isinstance(node, Read) else None
        return (0.5 + number) * (typical or 1)


def _is_mask(node: Node) -> bool:
    quantity = node.quantity if isinstance(node, Read) else None
    return isinstance(quantity, GridArray) and quantity.role is Role.MASK


def _is_profile(node: Node) -> bool:
    return isinstance(node, Read) and isinstance(node.quantity, Profile)


def telling_indices(
    grid: Grid, roots: Sequence[Node], span: Sequence[tuple[int, int]]
) -> list[NDArray[np.int64]]:
    """A few indices along each axis: beside the walls, and where any part has an extreme."""
    nodes, found = in_order(roots, stop_at=Opaque), []
    for axis, (first, last) in enumerate(span):
        line: list[ArrayLike] = [0] * len(grid)
        line[axis] = np.arange(first, last + 1)
        profiles = Trial(grid).values([node for node in nodes if node.axes == {axis}], line)
        extremes = [first + pick(each) for each in profiles for pick in (np.argmin, np.argmax)]
        chosen = np.concatenate(
            [
                np.linspace(first, last, _EVENLY_SPREAD).astype(int),
                np.add.outer([first, last], np.arange(-_BESIDE_WALLS, _BESIDE_WALLS + 1)).ravel(),
                np.add.outer(np.array(extremes, int), [-1, 0, 1]).ravel(),
            ]
        )
        found.append(np.unique(chosen.clip(first, last)))
    return found


def agree(a: ArrayLike, b: ArrayLike, scale: ArrayLike | None = None) -> bool:
    """Whether two results differ by no more than rounding, in terms of this size."""
    size = np.maximum(np.abs(a), np.abs(b)) if scale is None else np.abs(scale)
    with np.errstate(invalid="ignore"):
        return bool(np.all(np.abs(np.subtract(a, b)) <= 1e-11 * size))
