"""Decides how a compiled kernel streams through its arrays.

An array is a sequence of rows: its last axis. The kernel is one loop over the rows, around loops
over a row's vectors, and it writes its outputs in place. An intermediate that several points need
is computed once, at its *head*, the furthest point ahead that is needed. Points behind the head
come from registers if they are in the same row, and else from a ring of earlier rows.

    row - 1     ring  ring  ring
    row         kept  kept  HEAD  ->
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ...kernel.graph import Node, Offset, Read, Shift, in_order, moved
from ...kernel.reach import Reach, costs, reaches
from ...kernel.sweep import Kernel

_WORTH_KEEPING = 2  # operations: fewer are as cheap to repeat as to fetch
_SHORTEST_STAGGERED_ROW = 256


class RowColumn(NamedTuple):
    """An offset in rows and columns. They compare in the order in which the loops meet them."""

    row: int
    column: int


@dataclass(frozen=True)
class Stream:
    head: Offset
    rows: int
    """How many earlier rows its ring keeps."""


class Streams:
    """Where the loops of one kernel find each value: in an array, a table, a ring or a register."""

    def __init__(self, kernel: Kernel, lanes: int) -> None:
        self.kernel, self.lanes = kernel, lanes
        self.origin = (0,) * len(kernel.shape)
        self.tables: dict[Node, Reach] = {}
        """What varies along only some axes is computed first, wherever it is needed."""
        self.of_node: dict[Node, Stream] = {}
        """Shared intermediates, and the old values of arrays that are updated in place."""
        self.can_pair_rows = len(kernel.shape) == 2
        """Whether one loop may update two rows at once."""
        self._touched = {RowColumn(0, 0)}
        self.lags = Reach(frozenset([self.origin, *self._assign()]))
        """The loops begin early and end late by these, to compute streams before they are used."""
        self._first = self.row_column(moved(kernel.start, self.lags.low))
        ends = tuple(
            start + size - 1 for start, size in zip(kernel.start, kernel.size, strict=True)
        )
        self._last = self.row_column(moved(ends, self.lags.high))
        self.columns = range(self._first.column // lanes * lanes, self._last.column + 1, lanes)
        self.row_length = _staggered(len(self.columns) * lanes)
        """The distance from one row of scratch memory to the next."""

    def row_column(self, offset: Offset) -> RowColumn:
        shape = self.kernel.shape
        rows = (step * math.prod(shape[axis + 1 : -1]) for axis, step in enumerate(offset[:-1]))
        return RowColumn(sum(rows), offset[-1])

    @property
    def overrun(self) -> tuple[int, int]:
        """How many elements the loops touch before an array's start, and after its end."""
        stride = self.kernel.shape[-1]
        offsets = [at.row * stride + at.column for at in self._touched]
        first = self._first.row * stride + self.columns[0] + min(offsets)
        end = self._last.row * stride + self.columns[-1] + self.lanes + max(offsets)
        return max(0, -first), max(0, end - math.prod(self.kernel.shape))

    def _assign(self) -> list[Offset]:
        """Choose the tables and streams. Returns where streams are needed, from their heads."""
        roots, ndim = self.kernel.roots, len(self.origin)
        order, needed, outputs = in_order(roots), reaches(roots, ndim), dict(self.kernel.outputs)
        shifted = {node.operands[0] for node in order if isinstance(node, Shift)}
        cost = costs(order, ndim, lambda node, cost: node in shifted and cost >= _WORTH_KEEPING)
        uses: dict[Node, set[Offset]] = defaultdict(set, {root: {self.origin} for root in roots})
        lags = []
        for node in reversed(order):
            at, head = uses[node], None
            if not at or not node.axes:
                continue
            if isinstance(node, Shift):
                at = {moved(offset, node.offset) for offset in at}
            elif len(node.axes) < ndim:
                self.tables[node], at = needed[node], set()
            elif isinstance(node, Read):
                if node.name in outputs and min(at) < self.origin:
                    head = self.origin  # behind this, the array holds new values
                elif node.name in outputs and any(offset[-1] < 0 for offset in at):
                    self.can_pair_rows = False  # the next row would hold new values there too
                self._touched |= {self.row_column(o) for o in at if head is None or o >= head}
            elif len(at) > 1 and cost[node] >= _WORTH_KEEPING:
                head = max(at)
            if head is not None:
                self.of_node[node] = Stream(
                    head, self.row_column(head).row - self.row_column(min(at)).row
                )
                lags += [moved(o, tuple(-step for step in head)) for o in needed[node].offsets]
                at = {head}
            for operand in node.operands:
                uses[operand] |= at
        return lags


def _staggered(length: int) -> int:
    """A length at which rows in turn start far apart in a page, and so in the first cache."""
    if length < _SHORTEST_STAGGERED_ROW:
        return length
    return length + (80 - length) % 128
