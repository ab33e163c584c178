"""Writes a kernel's main loop: over the rows, each with one or more loops over its vectors."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from ...kernel.graph import Apply, Node, Offset, Read, in_order
from ...kernel.sweep import Kernel
from .memory import Memory
from .statements import Key, block, unshifted
from .streams import Streams
from .vector_loop import Row, VectorLoop

# Large arrays start at the same place in a page, so their current vectors compete for one set of
# the first cache, which commonly has this many ways.
_ARRAYS_IN_A_LOOP = 8
_MOST_STATEMENTS_TO_COPY = 2000  # a second body for more takes too long to compile


class _Ring(NamedTuple):
    buffer: str
    slot: int
    """The elements in one row of all the rings that share the buffer."""
    number: int


class _Result(NamedTuple):
    """A value that replaces a row of an output or of a ring."""

    value: Key
    computed_by: VectorLoop
    row: Row
    is_output: bool


def row_loop(streams: Streams, memory: Memory) -> list[str]:
    return _RowLoop(streams, memory).lines()


def _outputs_by_loop(kernel: Kernel) -> list[dict[str, Node]]:
    """The outputs, in groups that each touch few arrays."""
    ndim = len(kernel.shape)
    if ndim == 1:  # its one row would leave the cache between two loops
        return [dict(kernel.outputs)]
    groups: list[dict[str, Node]] = [{}]
    arrays: set[str] = set()
    computed: set[Node] = set()
    for name, root in kernel.outputs:
        nodes = in_order([root], skip=computed)
        own = {name, *(n.name for n in nodes if isinstance(n, Read) and len(n.axes) == ndim)}
        if arrays and len(arrays | own) > max(_ARRAYS_IN_A_LOOP, len(arrays)):
            groups.append({})
            arrays = set()
        groups[-1][name] = root
        arrays |= own
        computed.update(node for node in nodes if isinstance(node, Apply))
    return groups


class _RowLoop:
    def __init__(self, streams: Streams, memory: Memory) -> None:
        self.memory, self.streams = memory, streams
        self.kernel, self.lanes = self.streams.kernel, self.streams.lanes
        self.row_length = len(self.streams.columns) * self.lanes
        self.buffers: list[str] = []
        self.loops: list[VectorLoop] = []
        self.computed_by: dict[Key, VectorLoop] = {}
        self.handed_on: dict[tuple[Key, VectorLoop], Row] = {}
        """Where a value waits between the loop that computes it and a later one."""
        self.rings: dict[Node, _Ring] = {}
        self._lay_out_rings()

    def _lay_out_rings(self) -> None:
        """Rings of one size share a buffer, and so a pointer."""
        by_rows = defaultdict(list)
        for node, stream in self.streams.of_node.items():
            if stream.rows:
                by_rows[stream.rows].append(node)
        for rows, nodes in by_rows.items():
            slot = len(nodes) * self.row_length
            self._allocate(f"r{rows}", rows * slot)
            self.rings |= {node: _Ring(f"r{rows}", slot, n) for n, node in enumerate(nodes)}

    def _allocate(self, name: str, elements: int) -> None:
        buffer = self.memory.allocate(elements)
        self.buffers.append(f"real *const {name} = {buffer} - {self.streams.columns[0]};")

    def lines(self) -> list[str]:
        for result in self._compute():
            self._store(result)
        if self.handed_on:
            self._allocate("handed", len(self.handed_on) * self.row_length)
        self._prefetch()
        size = sum(len(loop.statements.lines) for loop in self.loops)
        masks_all = size > _MOST_STATEMENTS_TO_COPY
        loops = [line for loop in self.loops for line in loop.lines(masks_all=masks_all)]
        return self.buffers + self._around(loops)

    def _compute(self) -> list[_Result]:
        results, origin = [], self.streams.origin
        for outputs in _outputs_by_loop(self.kernel):
            loop = VectorLoop(self.lanes, self._fetch)
            self.loops.append(loop)
            for name, root in outputs.items():
                loop.statements.value(root, origin)
                row = self._in_array(name, 0)
                results.append(_Result(unshifted(root, origin), loop, row, is_output=True))
        for node in self.rings:
            head, row = self.streams.of_node[node].head, self._in_ring(node, 0)
            loop = self._last_to_read(row, self.loops[0])
            loop.statements.value(node, head)
            results.append(_Result((node, head), loop, row, is_output=False))
        return results

    def _store(self, result: _Result) -> None:
        """A result waits for the last loop that reads the row that it replaces."""
        source = result.computed_by
        loop = self._last_to_read(result.row, source)
        value = source.statements.names[result.value]
        if loop is not source:
            value = loop.load(self._hand_on(result.value, source))
        loop.store(result.row, value, is_output=result.is_output)

    def _last_to_read(self, row: Row, earliest: VectorLoop) -> VectorLoop:
        later = self.loops[self.loops.index(earliest) :]
        return next((loop for loop in reversed(later) if row in loop.rows_read), earliest)

    def _hand_on(self, key: Key, source: VectorLoop) -> Row:
        if (key, source) not in self.handed_on:
            row = Row("handed", len(self.handed_on) * self.row_length)
            source.store(row, source.statements.names[key], is_output=False)
            self.handed_on[key, source] = row
        return self.handed_on[key, source]

    def _prefetch(self) -> None:
        """Only an array's furthest row is new to the cache, and only to the first loop."""
        for name in self.memory.arrays:
            base = self._in_array(name, 0).base
            rows = (row for loop in self.loops for row in loop.rows_read if row.base == base)
            if furthest := max(rows, default=None):
                next(loop for loop in self.loops if furthest in loop.rows_read).prefetch(furthest)

    def _around(self, loops: list[str]) -> list[str]:
        """The loops over the box, widened by the lags. Outside the box they store nothing."""
        shape, low, high = self.kernel.shape, self.streams.lags.low, self.streams.lags.high
        last = len(shape) - 1
        inside = [f"i{axis} >= from[{axis}] && i{axis} < to[{axis}]" for axis in range(last)]
        row = ["0", "i0", f"i0 * {shape[-2] if last else 0} + i1"][last]
        lines = [
            f"const long row = {row};",
            f"const long left = from[{last}];",
            f"const long right = {' && '.join(inside) or 1} ? to[{last}] : left;",
            f"const long begin = (left + {low[last]}) & -LANES, end = to[{last}] + {high[last]};",
            *loops,
        ]
        if last == 2:  # Rows beyond a plane's end are the next one's first: visit them once.
            end = f"least(to[1] + {high[1]}, from[1] + {low[1] + shape[1]})"
            lines = block(f"for (long i1 = from[1] + {low[1]}; i1 < {end}; i1++)", lines)
        if last:
            first = f"from[0] + (box.is_first ? {low[0]} : 0)"
            lines = block(f"for (long i0 = {first}; i0 < to[0]; i0++)", lines)
        return lines

    def _fetch(self, loop: VectorLoop, node: Node, offset: Offset) -> str | Key | None:
        if not node.axes:
            return f"many_of({self.memory.scalars[node]}[0])"
        if node in self.memory.tables:
            return self._from_table(loop, node, offset)
        stream, here = self.streams.of_node.get(node), self.streams.row_column(offset)
        if stream and offset < stream.head:
            head = self.streams.row_column(stream.head)
            if here.column < head.column:
                return loop.behind((node, (*offset[:-1], head.column)), head.column - here.column)
            return loop.load(self._in_ring(node, head.row - here.row), here.column - head.column)
        if isinstance(node, Read):
            return loop.load(self._in_array(node.name, here.row), here.column)
        source = self.computed_by.setdefault((node, offset), loop)
        if source is not loop and self.loops.index(source) < self.loops.index(loop):
            return loop.load(self._hand_on((node, offset), source))
        return None

    def _in_array(self, name: str, rows_ahead: int) -> Row:
        stride = self.kernel.shape[-1]
        return Row(f"{self.memory.arrays[name]} + row * {stride}", rows_ahead * stride)

    def _in_ring(self, node: Node, age: int) -> Row:
        (buffer, slot, number), rows = self.rings[node], self.streams.of_node[node].rows
        base = f"{buffer} + (size_t)(row + {-age % rows}) % {rows} * {slot}"
        return Row(base, number * self.row_length)

    def _from_table(self, loop: VectorLoop, node: Node, offset: Offset) -> str:
        shape, (row, column) = self.kernel.shape, self.streams.row_column(offset)
        outer = [f"clamp(row + {row}, {math.prod(shape[:-1])})"]
        if len(shape) == 3:
            outer = [f"({outer[0]} / {shape[1]})", f"({outer[0]} % {shape[1]})"]
        start = f"{self.memory.tables[node]} + {self.memory.index(node, [*outer, '0'])}"
        if len(shape) - 1 in node.axes:
            return loop.load(Row(start), column)
        return loop.uniform(start)
