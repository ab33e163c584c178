"""Writes one loop over the vectors of a row.

It runs from column `begin` to `end`, and writes outputs only from `left` up to `right`.

    begin   left                           right   end
      [masked ][ whole ][ whole ][ whole ][ masked ]
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from ...kernel.graph import Node, Offset
from .statements import Key, Statements, block

_PREFETCH_DISTANCE = 8  # vectors


class Row(NamedTuple):
    """A row in memory. Rows with one `base` share a pointer, since registers are scarce."""

    base: str
    """The C for an address."""
    offset: int = 0
    """How many elements beyond that address the row starts."""


class _Store(NamedTuple):
    address: str
    value: str
    is_output: bool


class VectorLoop:
    """`fetch` is that of `Statements`, but is first given the loop that asks."""

    def __init__(
        self, lanes: int, fetch: Callable[[VectorLoop, Node, Offset], str | Key | None]
    ) -> None:
        self.statements = Statements("many", functools.partial(fetch, self))
        self.rows_read: set[Row] = set()
        self._lanes = lanes
        self._pointers: dict[str, str] = {}
        self._declarations: list[str] = []
        self._prefetches: list[str] = []
        self._stores: list[_Store] = []
        self._kept: dict[Key, list[str]] = {}

    def load(self, row: Row, column: int = 0) -> str:
        """The vector that lies so many columns beyond the current one."""
        self.rows_read.add(row)
        return f"load({self._address(row, column)})"

    def store(self, row: Row, value: str, *, is_output: bool) -> None:
        """Only an output keeps its old values outside the box."""
        self._stores.append(_Store(self._address(row, 0), value, is_output))

    def prefetch(self, row: Row) -> None:
        address = self._address(row, _PREFETCH_DISTANCE * self._lanes)
        self._prefetches.append(f"__builtin_prefetch({address});")

    def uniform(self, address: str) -> str:
        """One number for the whole row."""
        name = f"u{len(self._declarations)}"
        self._declarations.append(f"const many {name} = many_of(*({address}));")
        return name

    def behind(self, ahead: Key, columns: int) -> str | Key:
        """A vector that starts behind one already at hand, from that and its predecessors."""
        if ahead not in self.statements.names:
            return ahead
        whole, lanes = divmod(columns, self._lanes)
        kept = self._kept.setdefault(ahead, [])
        while len(kept) < whole + bool(lanes):
            kept.append(f"k{self.statements.names[ahead]}_{len(kept)}")
            self._declarations.append(f"many {kept[-1]} = {{0}};")
        chain = [self.statements.names[ahead], *kept]
        if not lanes:
            return chain[whole]
        order = ", ".join(map(str, range(self._lanes - lanes, 2 * self._lanes - lanes)))
        return f"SHUFFLE({chain[whole + 1]}, {chain[whole]}, {order})"

    def lines(self, *, masks_all: bool) -> list[str]:
        """Unless it `masks_all` vectors, those wholly inside the box get a body of their own."""
        body = self._body(is_masked=True)
        if not masks_all:
            header = "for (; i + LANES <= right; i += LANES)"
            whole = block(header, self._body(is_masked=False))
            body = block("if (i >= left)", [*whole, "if (i >= end) break;"]) + body
        pointers = [f"real *{name} = {base} + begin;" for base, name in self._pointers.items()]
        loop = block("for (long i = begin; i < end; i += LANES)", body)
        return block("", pointers + self._declarations + loop)

    def _body(self, *, is_masked: bool) -> list[str]:
        lines = self._prefetches + self.statements.lines
        if is_masked:
            lines.append("const lanes inside = lanes_below(counting_from(i - left), right - left);")
        # Everything is stored last, once the old values have been read.
        for address, value, is_output in self._stores:
            if is_masked and is_output:
                lines.append(f"store_inside({address}, {value}, inside);")
            else:
                lines.append(f"store({address}, {value});")
        for key, names in self._kept.items():
            chain = [self.statements.names[key], *names]
            lines += [f"{chain[n]} = {chain[n - 1]};" for n in range(len(names), 0, -1)]
        return lines + [f"{name} = opaque({name} + LANES);" for name in self._pointers.values()]

    def _address(self, row: Row, column: int) -> str:
        pointer = self._pointers.setdefault(row.base, f"p{len(self._pointers)}")
        return f"{pointer} + {row.offset + column}"
