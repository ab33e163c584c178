"""Writes a kernel's main loop: over the rows, then over the vectors of a row."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...kernel.graph import Node, Offset
from .schedule import Schedule
from .statements import Key, Statements, block

_PREFETCH_DISTANCE = 256  # elements


@dataclass
class Memory:
    """The C names of what the loop reads, and the scratch memory handed out so far."""

    schedule: Schedule
    arrays: dict[str, str]
    scalars: dict[Node, str] = field(default_factory=dict)
    tables: dict[Node, str] = field(default_factory=dict)
    scratch: int = 0

    def allocate(self, elements: int, margins: bool = False) -> str:
        """Aligned memory. Margins take the lanes that fall off either end of a row."""
        lanes = self.schedule.lanes
        margin = (2 * self.schedule.kernel.shape[-1] // lanes + 2) * lanes if margins else 0
        start = self.scratch + margin
        self.scratch = start + -(-elements // lanes) * lanes + margin
        return f"scratch + {start}"

    def index(self, node: Node, indices: Sequence[str]) -> str:
        """Into an array that has only the node's axes."""
        shape = self.schedule.kernel.shape
        strides = {a: math.prod(shape[b] for b in node.axes if b > a) for a in sorted(node.axes)}
        return " + ".join(f"{indices[axis]} * {stride}" for axis, stride in strides.items())


def row_loop(memory: Memory) -> list[str]:
    return _RowLoop(memory).lines()


class _RowLoop:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.schedule = memory, memory.schedule
        self.kernel, self.lanes = self.schedule.kernel, self.schedule.lanes
        self.statements = Statements("many", self._fetch)
        self.before: list[str] = []
        self.per_row: dict[str, str] = {}
        self.pointers: dict[str, str] = {}
        self.kept: dict[Key, list[str]] = {}
        self.furthest: dict[str, int] = {}
        self.rings: dict[Node, tuple[str, int, int]] = {}
        self._lay_out_rings()

    def _lay_out_rings(self) -> None:
        """Rings of one depth share a buffer, and so a pointer: registers are scarce."""
        by_depth = defaultdict(list)
        for node, stream in self.schedule.streams.items():
            if stream.depth:
                by_depth[stream.depth].append(node)
        self.ring_length = len(self.schedule.columns) * self.lanes
        for depth, nodes in by_depth.items():
            slot = len(nodes) * self.ring_length
            buffer = self.memory.allocate(depth * slot, margins=True)
            self.before.append(f"real *const r{depth} = {buffer} - {self.schedule.columns[0]};")
            self.rings |= {node: (f"r{depth}", slot, n) for n, node in enumerate(nodes)}

    def lines(self) -> list[str]:
        schedule, origin, value = self.schedule, self.schedule.origin, self.statements.value
        # Everything is stored last, once the old values have been read.
        stores = [
            f"store_inside({self._in_array(name, origin)}, {value(root, origin)}, inside);"
            for name, root in self.kernel.outputs
        ]
        for node in self.rings:
            head = schedule.streams[node].head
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
            "const mask inside = (column >= 0) & (column < width);",
            *prefetches,
            *self.statements.lines,
            *stores,
        ]
        rows, columns = schedule.rows, schedule.columns
        row = [
            *(f"{declaration} = {text};" for declaration, text in self.per_row.items()),
            *(f"many {name} = {{0}};" for names in self.kept.values() for name in names),
            f"const integer width = {self._row_is_inside()} ? {self.kernel.size[-1]} : 0;",
            f"mask column = counting_from({columns.start - self.kernel.start[-1]});",
            *block(
                f"for (long i = {columns.start}; i < {columns.stop}; i += LANES, column += LANES)",
                vector,
            ),
        ]
        return self.before + block(f"for (long row = {rows.start}; row < {rows.stop}; row++)", row)

    def _row_is_inside(self) -> str:
        start, size = self.kernel.start, self.kernel.size
        tests = [f"row >= {self.schedule.place(start).row}"]
        if len(start) == 3:
            tests.append(f"(unsigned long)(row % {self.kernel.shape[1]} - {start[1]}) < {size[1]}")
        return " && ".join(tests)

    def _fetch(self, node: Node, offset: Offset) -> str | Key | None:
        if not node.axes:
            return f"many_of({self.memory.scalars[node]}[0])"
        if node in self.memory.tables:
            return self._from_table(node, offset)
        stream = self.schedule.streams.get(node)
        if stream and offset < stream.head:
            head, place = self.schedule.place(stream.head), self.schedule.place(offset)
            if place.column < head.column:
                return self._from_registers((node, (*offset[:-1], head.column)), place.column)
            return f"load({self._in_ring(node, head.row - place.row, place.column - head.column)})"
        return f"load({self._in_array(node.detail, offset)})" if node.kind == "read" else None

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
        if row_start not in self.per_row.values():
            self.per_row[f"real *const b{len(self.per_row)}"] = row_start
        base = next(d for d, text in self.per_row.items() if text == row_start).split()[-1]
        return self.pointers.setdefault(base, f"p{len(self.pointers)}")

    def _in_array(self, name: str, offset: Offset) -> str:
        stride, (row, column) = self.kernel.shape[-1], self.schedule.place(offset)
        pointer = self._pointer(f"{self.memory.arrays[name]} + row * {stride}")
        self.furthest[pointer] = max(row * stride, self.furthest.get(pointer, row * stride))
        return f"{pointer} + {row * stride + column}"

    def _in_ring(self, node: Node, age: int, column: int) -> str:
        (buffer, slot, number), depth = self.rings[node], self.schedule.streams[node].depth
        turn = -(age + self.schedule.rows[0]) % depth + depth * abs(self.schedule.rows[0])
        pointer = self._pointer(f"{buffer} + (row + {turn}) % {depth} * {slot}")
        return f"{pointer} + {number * self.ring_length + column}"

    def _from_table(self, node: Node, offset: Offset) -> str:
        shape, (row, column) = self.kernel.shape, self.schedule.place(offset)
        at = f"clamp(row + {row}, {math.prod(shape[:-1])})"
        outer = [f"({at} / {shape[1]})", f"({at} % {shape[1]})"] if len(shape) == 3 else [at]
        start = f"{self.memory.tables[node]} + {self.memory.index(node, [*outer, '0'])}"
        if len(shape) - 1 in node.axes:
            return f"load({self._pointer(start)} + {column})"
        name = f"u{len(self.per_row)}"
        self.per_row[f"const many {name}"] = f"many_of(*({start}))"
        return name
