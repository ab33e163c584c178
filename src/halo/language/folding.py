"""Folds a source's weight beyond a wall back into the grid, by the rule of the field that it feeds.

`sample` reads ghosts, which a condition makes from the points inside. The fold is the transpose of
that, in the inner product of `integral`: each ghost hands its weight to the points that made it.
"""

from __future__ import annotations

from dataclasses import replace

from ..boundary.placement import Placement
from ..grid.grid import Grid
from ..grid.metrics import Metric, Wall, edge_index
from ..grid.profiles import is_at
from ..grid.topology import HIGH, outwards
from ..kernel.graph import Node, Read, Shift, apply, constant, interned
from ..kernel.reach import reaches
from .opaque import Injected, leaves, outermost, replaced
from .shifts import shift_along
from .wall_values import ValuesByWall
from .walled import ghost_weights


def fold_sources(grid: Grid, root: Node, field: Placement, walls: ValuesByWall) -> Node:
    """The right-hand side of a field's equation, with its sources folded by the field's rules."""
    for leaf in leaves([root]):
        if isinstance(leaf, Injected):
            root = _Folder(grid, field, walls, leaf).fold_within(root)
    return root


class _Folder:
    """Folds one `inject`, and the stencils on it."""

    def __init__(self, grid: Grid, field: Placement, walls: ValuesByWall, source: Injected) -> None:
        self._grid, self._field, self._walls, self._source = grid, field, walls, source

    def fold_within(self, root: Node) -> Node:
        order = outermost([root])
        shifts = [node for node in order if isinstance(node, Shift)]
        # A stencil's taps are folded whole. That includes the one at offset zero, its operand.
        taps = {self._source, *shifts, *(node.operands[0] for node in shifts)}
        parts = _linear_parts(order, self._source)
        folded = {tap: tap for tap in taps}
        for tap in taps.intersection(parts):
            linear, rest = parts[tap]
            if layers := self._layers_reached(linear):
                folded[tap] = rest + self._folded(linear, layers)
        return replaced([root], folded)[0]

    def _layers_reached(self, linear: Node) -> dict[Wall, int]:
        """For each wall that the deltas or this stencil on them touch, its ghosts with weight."""
        source, found = self._source, {}
        reach = reaches([linear], len(self._grid))[source]
        for axis, side in self._walls:
            own_faces, on_faces = source.location[axis], self._field.location[axis]
            first, last = source.points.span(axis, own_faces)
            own = self._layers((axis, side), own_faces, first, last)
            first, last = first - reach.high[axis], last - reach.low[axis]
            layers = self._layers((axis, side), on_faces, first, last)
            # On an axis of very few cells, the far wall's ghosts mirror those of this one.
            far = self._layers((axis, HIGH - side), on_faces, first, last)
            layers = max(layers, far - self._grid.axes[axis].cells)
            if own > 0 or layers > 0 or (own_faces and own == 0) or (on_faces and layers == 0):
                found[axis, side] = layers
        return found

    def _layers(self, wall: Wall, on_faces: bool, first: int, last: int) -> int:
        """How far the indices `first` to `last` reach beyond the outermost point inside a wall."""
        edge = edge_index(self._grid, *wall, on_faces)
        return max((index - edge) * outwards(wall[1]) for index in (first, last))

    def _folded(self, linear: Node, layers: dict[Wall, int]) -> Node:
        unfolded = interned(replace(self._source, open_walls=tuple(layers)))
        (node,) = replaced([linear], {self._source: unfolded})
        for axis in reversed(range(len(self._grid))):  # ghosts are filled in the opposite order
            node = self._along(axis, node, {s: n for (a, s), n in layers.items() if a == axis})
        return node

    def _along(self, axis: int, node: Node, layers: dict[int, int]) -> Node:
        """Fold the ghosts of one axis. `layers` says how many have weight, on each side."""
        grid, on_faces = self._grid, self._field.location[axis]
        edges = {side: edge_index(grid, axis, side, on_faces) for side in layers}
        folded, has_received = node, set[int]()
        for layer in range(max(layers.values(), default=0), 0, -1):
            for side in (side for side in layers if layers[side] >= layer):
                ghost = edges[side] + layer * outwards(side)
                held = folded if ghost in has_received else node
                closure, values = self._field.closure(axis, side), self._walls[axis, side]
                for steps, weight in ghost_weights(grid, closure, values, layer).items():
                    handed = shift_along(grid, held, axis, -steps) * weight
                    folded = folded + apply("where", is_at(axis, ghost + steps), handed, 0)
                    has_received.add(ghost + steps)
        if on_faces:
            for edge in edges.values():  # a wall face has half a cell's volume
                folded = folded * (is_at(axis, edge) + 1)
        return folded


def _linear_parts(order: list[Node], source: Node) -> dict[Node, tuple[Node, Node]]:
    """Each node that has a term linear in `source`, as that term and the rest."""
    zero = constant(0)
    parts: dict[Node, tuple[Node, Node]] = {source: (source, zero)}
    for node in order:
        positions = _linear_operands(node)
        if any(node.operands[n] in parts for n in positions):
            linear, rest = list(node.operands), list(node.operands)
            for n in positions:
                linear[n], rest[n] = parts.get(node.operands[n], (zero, node.operands[n]))
            parts[node] = node.with_operands(linear), node.with_operands(rest)
    return parts


def _linear_operands(node: Node) -> list[int]:
    """The operands of which a node is a linear function, with weights that a wall mirrors."""
    is_uniform = [not operand.axes or _is_metric(operand) for operand in node.operands]
    if isinstance(node, Shift) or node.applies("add", "subtract", "negative"):
        return list(range(len(node.operands)))
    if node.applies("multiply", "divide") and is_uniform[1]:
        return [0]
    if node.applies("multiply") and is_uniform[0]:
        return [1]
    if node.applies("where") and is_uniform[0]:
        return [1, 2]
    return []


def _is_metric(node: Node) -> bool:
    return all(
        isinstance(leaf, Read) and isinstance(leaf.quantity, Metric) for leaf in leaves([node])
    )
