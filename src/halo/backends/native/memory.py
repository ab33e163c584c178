"""The C names of what one pass reads, and the scratch memory that it has taken."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...kernel.graph import Node


@dataclass
class Memory:
    shape: tuple[int, ...]
    lanes: int
    arrays: dict[str, str]
    scalars: dict[Node, str] = field(default_factory=dict)
    tables: dict[Node, str] = field(default_factory=dict)
    constants: list[float] = field(default_factory=list)
    """The numbers that the pass finds in one more array, after all the others."""
    scratch: int = 0

    def allocate(self, elements: int) -> str:
        """Aligned memory, with margins for the lanes that fall off either end of a row."""
        margin = (2 * self.shape[-1] // self.lanes + 2) * self.lanes
        start = self.scratch + margin
        self.scratch = start + -(-elements // self.lanes) * self.lanes + margin
        return f"scratch + {start}"

    def index(self, node: Node, indices: Sequence[str]) -> str:
        """Into an array that has only the node's axes."""
        strides = {a: math.prod(self.shape[b] for b in node.axes if b > a) for a in node.axes}
        return " + ".join(f"{indices[axis]} * {strides[axis]}" for axis in sorted(strides))
