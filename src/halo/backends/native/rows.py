"""Writes a kernel's main loop: over the rows, then over the vectors of a row."""

from __future__ import annotations

import math
from collections import defaultdict

from ...kernel.graph import Node, Offset, Read
from .memory import Memory
from .statements import Key, Statements, block
from .streams import Streams

_PREFETCH_DISTANCE = 256  # elements


def row_loop(streams: Streams, memory: Memory) -> list[str]:
    return _RowLoop(streams, memory).lines()


class _RowLoop:
    def __init__(self, streams: Streams, memory: Memory) -> None:
        self.memory, self.streams = memory, streams
        self.kernel, self.lanes = self.streams.kernel, self.streams.lanes
        self.statements = Statements("many", self._fetch)
        self.before: list[str] = []
        self.per_row: dict[str, str] = {}
        self.bases: dict[str, str] = {}
        self.pointers: dict[str, str] = {}
        self.kept: dict[Key, list[str]] = {}
        self.furthest: dict[str, int] = {}
        self.rings: dict[Node, tuple[str, int, int]] = {}
        self._lay_out_rings()

    def _lay_out_rings(self) -> None:
        """Rings of one size share a buffer, and so a pointer: registers are scarce."""
        by_rows = defaultdict(list)
        for node, stream in self.streams.of_node.items():
            if stream.rows:
                by_rows[stream.rows].append(node)
        self.ring_length = len(self.streams.columns) * self.lanes
        for rows, nodes in by_rows.items():
            slot = len(nodes) * self.ring_length
            buffer = self.memory.allocate(rows * slot)
            self.before.append(f"real *const r{rows} = {buffer} - {self.streams.columns[0]};")
            self.rings |= {node: (f"r{rows}", slot, n) for n, node in enumerate(nodes)}

    def lines(self) -> list[str]:
        streams, origin, value = self.streams, self.streams.origin, self.statements.value
        # Everything is stored last, once the old values have been read.
        stores = [
            f"store_inside({self._in_array(name, origin)}, {value(root, origin)}, inside);"
            for name, root in self.kernel.outputs
        ]
        for node in self.rings:
            head = streams.of_node[node].head
            stores.append(f"store({self._in_ring(node, 0, 0)}, {value(node, head)});")
        for key, names in self.kept.items():
            chain = [self.statements.names[key], *names]
            stores += [f"{chain[n]} = {chain[n - 1]};" for n in range(len(names), 0, -1)]
        prefetches = [
            f"__builtin_prefetch({pointer} + {offset + _PREFETCH_DISTANCE});"
            for pointer, offset in self.furthest.items()
        ]
        vector = [
            *(f"real *const {name} = opaque({at} + i);" for at, name in self.pointers.items()),
            "const lanes inside = lanes_below(column, width);",
            *prefetches,
            *self.statements.lines,
            *stores,
        ]
        return self.before + self._around(vector)

    def _around(self, vector: list[str]) -> list[str]:
        """The loops over the box, widened by the lags. Outside the box they store nothing."""
        shape, low, high = self.kernel.shape, self.streams.lags.low, self.streams.lags.high
        last = len(shape) - 1
        inside = [f"i{axis} >= from[{axis}] && i{axis} < to[{axis}]" for axis in range(last)]
        row = ["0", "i0", f"i0 * {shape[-2] if last else 0} + i1"][last]
        lines = [
            f"const long row = {row};",
            *(f"{declaration} = {text};" for declaration, text in self.per_row.items()),
            *(f"many {name} = {{0}};" for names in self.kept.values() for name in names),
            f"const integer width = {' && '.join(inside) or 1} ? to[{last}] - from[{last}] : 0;",
            f"const long begin = (from[{last}] + {low[last]}) & -LANES;",
            f"mask column = counting_from(begin - from[{last}]);",
            *block(
                f"for (long i = begin; i < to[{last}] + {high[last]}; i += LANES, column += LANES)",
                vector,
            ),
        ]
        if last == 2:  # Rows beyond a plane's end are the next one's first: visit them once.
            end = f"least(to[1] + {high[1]}, from[1] + {low[1] + shape[1]})"
            lines = block(f"for (long i1 = from[1] + {low[1]}; i1 < {end}; i1++)", lines)
        if last:
            first = f"from[0] + (box.is_first ? {low[0]} : 0)"
            lines = block(f"for (long i0 = {first}; i0 < to[0]; i0++)", lines)
        return lines

    def _fetch(self, node: Node, offset: Offset) -> str | Key | None:
        if not node.axes:
            return f"many_of({self.memory.scalars[node]}[0])"
        if node in self.memory.tables:
            return self._from_table(node, offset)
        stream = self.streams.of_node.get(node)
        if stream and offset < stream.head:
            head, here = self.streams.row_column(stream.head), self.streams.row_column(offset)
            if here.column < head.column:
                return self._from_registers((node, (*offset[:-1], head.column)), here.column)
            return f"load({self._in_ring(node, head.row - here.row, here.column - head.column)})"
        return f"load({self._in_array(node.name, offset)})" if isinstance(node, Read) else None

    def _from_registers(self, ahead: Key, column: int) -> str | Key:
        """A vector that starts behind one already at hand, from that and its predecessors."""
        if ahead not in self.statements.names:
            return ahead
        whole, lanes = divmod(ahead[1][-1] - column, self.lanes)
        kept = self.kept.setdefault(ahead, [])
        while len(kept) < whole + bool(lanes):
            kept.append(f"k{self.statements.names[ahead]}_{len(kept)}")
        chain = [self.statements.names[ahead], *kept]
        if not lanes:
            return chain[whole]
        order = ", ".join(map(str, range(self.lanes - lanes, 2 * self.lanes - lanes)))
        return f"SHUFFLE({chain[whole + 1]}, {chain[whole]}, {order})"

    def _pointer(self, row_start: str) -> str:
        """A pointer to the current vector of a row."""
        if row_start not in self.bases:
            self.bases[row_start] = f"b{len(self.per_row)}"
            self.per_row[f"real *const {self.bases[row_start]}"] = row_start
        return self.pointers.setdefault(self.bases[row_start], f"p{len(self.pointers)}")

    def _in_array(self, name: str, offset: Offset) -> str:
        stride, (row, column) = self.kernel.shape[-1], self.streams.row_column(offset)
        pointer = self._pointer(f"{self.memory.arrays[name]} + row * {stride}")
        self.furthest[pointer] = max(row * stride, self.furthest.get(pointer, row * stride))
        return f"{pointer} + {row * stride + column}"

    def _in_ring(self, node: Node, age: int, column: int) -> str:
        (buffer, slot, number), rows = self.rings[node], self.streams.of_node[node].rows
        pointer = self._pointer(f"{buffer} + (size_t)(row + {-age % rows}) % {rows} * {slot}")
        return f"{pointer} + {number * self.ring_length + column}"

    def _from_table(self, node: Node, offset: Offset) -> str:
        shape, (row, column) = self.kernel.shape, self.streams.row_column(offset)
        outer = [f"clamp(row + {row}, {math.prod(shape[:-1])})"]
        if len(shape) == 3:
            outer = [f"({outer[0]} / {shape[1]})", f"({outer[0]} % {shape[1]})"]
        start = f"{self.memory.tables[node]} + {self.memory.index(node, [*outer, '0'])}"
        if len(shape) - 1 in node.axes:
            return f"load({self._pointer(start)} + {column})"
        name = f"u{len(self.per_row)}"
        self.per_row[f"const many {name}"] = f"many_of(*({start}))"
        return name
