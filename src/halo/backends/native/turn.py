"""Writes one turn of a kernel's main loop: a row or two, in one or more loops over the vectors."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...kernel.graph import Apply, Node, Offset, Read, in_order
from ...kernel.sweep import Kernel
from .memory import Memory
from .rings import Rings, scratch_rows
from .statements import Key, unshifted
from .streams import Streams
from .vector_loop import Row, VectorLoop

# Large arrays start at the same place in a page, so their current vectors compete for one set of
# the first cache, which commonly has this many ways.
_ARRAYS_IN_A_LOOP = 8
_MOST_STATEMENTS_TO_COPY = 2000  # a second body for more takes too long to compile


class _Result(NamedTuple):
    """A value that replaces a row of an output or of a ring."""

    value: Key
    computed_by: VectorLoop
    row: Row
    is_output: bool


class Turn:
    """Computes so many `rows` at once, which follow each other along the first axis."""

    def __init__(self, streams: Streams, memory: Memory, rings: Rings, rows: int) -> None:
        self._streams, self._memory, self._rings, self._rows = streams, memory, rings, rows
        self._loops: list[VectorLoop] = []
        self._computed_by: dict[Key, VectorLoop] = {}
        self._handed_on: dict[tuple[Key, VectorLoop], Row] = {}
        """Where a value waits between the loop that computes it and a later one."""
        for result in self._compute_outputs() + self._compute_rings():
            self._store(result)
        self._prefetch()

    @property
    def size(self) -> int:
        """In statements."""
        return sum(len(loop.statements.lines) for loop in self._loops)

    def lines(self) -> list[str]:
        lines = []
        if self._handed_on:
            lines.append(scratch_rows("handed", len(self._handed_on), self._streams, self._memory))
        masks_all = self.size > _MOST_STATEMENTS_TO_COPY
        return lines + [line for loop in self._loops for line in loop.lines(masks_all=masks_all)]

    def _compute_outputs(self) -> list[_Result]:
        results = []
        for outputs in _outputs_by_loop(self._streams.kernel):
            loop = VectorLoop(self._streams.lanes, self._fetch)
            self._loops.append(loop)
            for name, root in outputs.items():
                for n in range(self._rows):
                    key = unshifted(root, _rows_on(self._streams.origin, n))
                    loop.statements.value(*key)
                    results.append(_Result(key, loop, self._in_array(name, n), is_output=True))
        return results

    def _compute_rings(self) -> list[_Result]:
        results = []
        for node in self._rings.nodes:
            stream = self._streams.of_node[node]
            for n in range(self._rows)[-stream.rows :]:
                key, row = (node, _rows_on(stream.head, n)), self._rings.row(node, -n)
                loop = self._last_to_read(row, self._loops[0])
                loop.statements.value(*key)
                results.append(_Result(key, loop, row, is_output=False))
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
        later = self._loops[self._loops.index(earliest) :]
        return next((loop for loop in reversed(later) if row in loop.rows_read), earliest)

    def _hand_on(self, key: Key, source: VectorLoop) -> Row:
        if (key, source) not in self._handed_on:
            row = Row("handed", len(self._handed_on) * self._streams.row_length)
            source.store(row, source.statements.names[key], is_output=False)
            self._handed_on[key, source] = row
        return self._handed_on[key, source]

    def _prefetch(self) -> None:
        """Only an array's furthest rows are new to the cache, and only to the first loop."""
        rows_read = {row for loop in self._loops for row in loop.rows_read}
        for name in self._memory.arrays:
            base = self._in_array(name, 0).base
            for row in sorted(row for row in rows_read if row.base == base)[-self._rows :]:
                next(loop for loop in self._loops if row in loop.rows_read).prefetch(row)

    def _fetch(self, loop: VectorLoop, node: Node, offset: Offset) -> str | Key | None:
        if not node.axes:
            return f"many_of({self._memory.scalars[node]}[0])"
        if node in self._memory.tables:
            return self._from_table(loop, node, offset)
        here, stream = self._streams.row_column(offset), self._streams.of_node.get(node)
        if stream:
            head = self._streams.row_column(stream.head)
            if here.row < head.row + self._rows and here.column < head.column:
                return loop.behind((node, (*offset[:-1], head.column)), head.column - here.column)
            if here.row < head.row:
                row = self._rings.row(node, head.row - here.row)
                return loop.load(row, here.column - head.column)
        if isinstance(node, Read):
            return loop.load(self._in_array(node.name, here.row), here.column)
        source = self._computed_by.setdefault((node, offset), loop)
        if source is not loop and self._loops.index(source) < self._loops.index(loop):
            return loop.load(self._hand_on((node, offset), source))
        return None

    def _in_array(self, name: str, rows_ahead: int) -> Row:
        stride = self._streams.kernel.shape[-1]
        return Row(f"{self._memory.arrays[name]} + row * {stride}", rows_ahead * stride)

    def _from_table(self, loop: VectorLoop, node: Node, offset: Offset) -> str:
        shape, (row, column) = self._streams.kernel.shape, self._streams.row_column(offset)
        outer = [f"clamp(row + {row}, {math.prod(shape[:-1])})"]
        if len(shape) == 3:
            outer = [f"({outer[0]} / {shape[1]})", f"({outer[0]} % {shape[1]})"]
        start = f"{self._memory.tables[node]} + {self._memory.index(node, [*outer, '0'])}"
        if len(shape) - 1 in node.axes:
            return loop.load(Row(start), column)
        return loop.uniform(start)


def _rows_on(offset: Offset, rows: int) -> Offset:
    return (offset[0] + rows, *offset[1:])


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
