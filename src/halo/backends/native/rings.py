"""Lays out the rings, in which streams keep their earlier rows."""

from __future__ import annotations

from collections import defaultdict

from ...kernel.graph import Node
from .memory import Memory
from .streams import Streams
from .vector_loop import Row


def scratch_rows(name: str, rows: int, streams: Streams, memory: Memory) -> str:
    """Declares a buffer of rows, which have the same column numbers as those of the arrays."""
    return (
        f"real *const {name} = {memory.allocate(rows * streams.row_length)} - {streams.columns[0]};"
    )


class Rings:
    """Rings of one size share a buffer, and so a pointer."""

    def __init__(self, streams: Streams, memory: Memory) -> None:
        self._streams = streams
        self.nodes = [node for node, stream in streams.of_node.items() if stream.rows]
        self._by_rows: dict[int, list[Node]] = defaultdict(list)
        for node in self.nodes:
            self._by_rows[streams.of_node[node].rows].append(node)
        self.declarations = [
            scratch_rows(f"r{rows}", rows * len(nodes), streams, memory)
            for rows, nodes in self._by_rows.items()
        ]

    def row(self, node: Node, age: int) -> Row:
        """Where the stream's row lies that is so many behind its head."""
        rows, length = self._streams.of_node[node].rows, self._streams.row_length
        sharing = self._by_rows[rows]
        base = f"r{rows} + (size_t)(row + {-age % rows}) % {rows} * {len(sharing) * length}"
        return Row(base, sharing.index(node) * length)
