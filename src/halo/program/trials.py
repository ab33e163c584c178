"""Evaluates a matrix's coefficients on the host, with stand-ins for what only a run knows.

Two graphs that agree on random numbers are the same function. That shows a matrix to be symmetric
or separable however its equation was written, which matching patterns would not.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..grid.axes import mirrored
from ..grid.grid import Grid
from ..grid.metrics import Metric
from ..grid.profiles import Profile
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Constant, Node, Read, in_order
from ..language.external import External
from ..language.opaque import Opaque
from ..language.quantities import GridArray, Parameter, Role
from .naming import temporary_name

Values = NDArray[np.float64]
Indices = Sequence[ArrayLike]
"""For each axis, global indices. They broadcast together."""

_RATIONAL = ("add", "subtract", "negative", "multiply", "divide", "where", "rounded")
_DECADES_OF_SPREAD = (10, 30)
_EVENLY_SPREAD = 12
_BESIDE_WALLS = 3
_MOST_JUMPS = 8
_WET_SHARE = 0.8
_PRIME = 2**31 - 1


class Trial:
    """Takes parameters as declared, masks as open water, and every field or input as 1.

    The arguments replace those values: of all fields, of all parameters, or of fields by name.
    """

    def __init__(
        self,
        grid: Grid,
        fields: float = 1.0,
        parameters: float | None = None,
        named: Mapping[str, float] | None = None,
    ) -> None:
        self.grid, self._fields, self._parameters = grid, fields, parameters
        self._named = named or {}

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
            with np.errstate(all="ignore"):
                return np.float64(self._operate(node, list(map(np.float64, operands))))

        here, shape = Span((0,) * len(self.grid)), np.broadcast_shapes(*map(np.shape, indices))
        found = evaluate([(root, here) for root in roots], fetch, operate, self._replaced(roots))
        return [np.broadcast_to(np.float64(each), shape) for each in found]

    def _operate(self, node: Apply, operands: list[Any]) -> Any:
        return node.primitive.compute(*operands)

    def _replaced(self, roots: Sequence[Node]) -> set[Node]:
        """The nodes other than reads that get a stand-in."""
        return {node for node in in_order(roots, stop_at=Opaque) if isinstance(node, Opaque)}

    def _stand_in(self, node: Node, at: Indices) -> Any:
        if _is_mask(node):
            return 1.0
        if isinstance(node, Read) and node.name in self._named:
            return self._named[node.name]
        if not isinstance(node, Read) or node.quantity.typical is None:
            return self._fields
        if isinstance(node.quantity, Parameter) and self._parameters is not None:
            return self._parameters
        return node.quantity.typical


class RandomTrial(Trial):
    """Draws all that only a run knows, and all whose features a few points could miss.

    With a `spread` of 1 or -1, each draw is also many decades larger or smaller than usual, in
    opposite ways for the two. That shows a term which the others would otherwise drown.
    """

    def __init__(self, grid: Grid, seed: int, spread: int = 0) -> None:
        super().__init__(grid)
        self._seed, self._spread = seed, spread

    def _replaced(self, roots: Sequence[Node]) -> set[Node]:
        nodes = in_order(roots, stop_at=Opaque)
        # Walls and coasts are made of these, and must keep their exact logic.
        exact = _made_of(nodes, _is_mask)
        exact |= {node for node in _made_of(nodes, _is_profile) if len(node.axes) == 1}
        functions = {n for n in nodes if isinstance(n, Apply) and not n.applies(*_RATIONAL)}
        return super()._replaced(roots) | (functions - exact)

    def _operate(self, node: Apply, operands: list[Any]) -> Any:
        if not node.applies("where"):
            return super()._operate(node, operands)
        # A drawn condition is neither 0 nor 1. It blends its branches, so that both count.
        condition, if_true, if_false = operands
        share = 0.5 + 0.3 * np.sin(np.log(np.abs(condition)))
        blend = share * if_true + (1 - share) * if_false
        return np.where(condition == 0, if_false, np.where(condition == 1, if_true, blend))

    def _stand_in(self, node: Node, at: Indices) -> Any:
        name_hash = hashlib.sha256(temporary_name(node, self._seed).encode()).digest()
        generator = np.random.default_rng(list(name_hash))
        decades = generator.choice([-1, 1]) * generator.uniform(*_DECADES_OF_SPREAD)
        key: Any = generator.integers(_PRIME)
        for axis in sorted(node.axes):
            line, index = self.grid.axes[axis], np.asarray(at[axis])
            if isinstance(node, Read) and isinstance(node.quantity, GridArray) and _is_mask(node):
                index = mirrored(line, node.quantity.location[axis], index)
            elif line.periodic:
                index = index % line.cells
            key = _scrambled(key + index)
        uniform = key / _PRIME
        if _is_mask(node):
            return uniform < _WET_SHARE
        typical = node.quantity.typical if isinstance(node, Read) else None
        return (0.5 + uniform) * (typical or 1) * 10 ** (self._spread * decades)


def _scrambled(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Whole numbers below the prime, in which neighbours follow no pattern."""
    for _ in range(3):
        keys = (keys * keys + 1) % _PRIME
    return keys


def _made_of(nodes: Sequence[Node], is_part: Callable[[Node], bool]) -> set[Node]:
    """Those of the nodes, which are in order, that read only such parts."""
    found: set[Node] = set()
    for node in nodes:
        is_computed = not isinstance(node, Read | Opaque | External)
        if is_part(node) or (is_computed and found.issuperset(node.operands)):
            found.add(node)
    return found


def _is_mask(node: Node) -> bool:
    quantity = node.quantity if isinstance(node, Read) else None
    return isinstance(quantity, GridArray) and quantity.role is Role.MASK


def _is_profile(node: Node) -> bool:
    return isinstance(node, Read) and isinstance(node.quantity, Profile)


def telling_indices(
    grid: Grid, roots: Sequence[Node], span: Sequence[tuple[int, int]]
) -> list[NDArray[np.int64]]:
    """A few indices along each axis: beside the walls, and where a part peaks or jumps."""
    nodes, found = in_order(roots, stop_at=Opaque), []
    for axis, (first, last) in enumerate(span):
        line: list[ArrayLike] = [0] * len(grid)
        line[axis] = np.arange(first, last + 1)
        profiles = Trial(grid).values([node for node in nodes if node.axes == {axis}], line)
        extremes = [first + pick(each) for each in profiles for pick in (np.argmin, np.argmax)]
        # A condition has its extremes in many places, of which the first may not tell all.
        jumps = (first + np.flatnonzero(np.diff(each)) for each in profiles)
        extremes += [index for each in jumps if len(each) <= _MOST_JUMPS for index in each]
        chosen = np.concatenate(
            [
                np.linspace(first, last, _EVENLY_SPREAD).astype(int),
                np.add.outer([first, last], np.arange(-_BESIDE_WALLS, _BESIDE_WALLS + 1)).ravel(),
                np.add.outer(np.array(extremes, int), [-1, 0, 1]).ravel(),
            ]
        )
        found.append(np.unique(chosen.clip(first, last)))
    return found


def typical_value(grid: Grid, root: Node) -> float:
    """A middling one of a graph's values that are finite and not zero, or else 1."""
    indices = (np.linspace(0, axis.cells - 1, _EVENLY_SPREAD).astype(int) for axis in grid.axes)
    (values,) = Trial(grid).values([root], np.ix_(*indices))
    telling = np.sort(values[np.isfinite(values) & (values != 0)])
    return float(telling[len(telling) // 2]) if len(telling) else 1.0


def agree(a: ArrayLike, b: ArrayLike, scale: ArrayLike | None = None) -> bool:
    """Whether two results differ by no more than rounding, in terms of this size."""
    size = np.maximum(np.abs(a), np.abs(b)) if scale is None else np.abs(scale)
    with np.errstate(invalid="ignore"):
        return bool(np.all(np.abs(np.subtract(a, b)) <= 1e-11 * size))
