"""Writes one pass as two C functions: `prepare` fills its tables, and `run` computes a box."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...kernel.graph import (
    Constant,
    Node,
    Offset,
    Quantity,
    Read,
    along_axes_of,
    in_order,
    offset_along,
    read,
)
from ...kernel.sweep import Fill, Kernel
from .memory import Memory
from .rows import row_loop
from .statements import Statements, block, operation
from .streams import Streams


class Functions(NamedTuple):
    prepare: list[str]
    run: list[str]


class _Store(NamedTuple):
    pointer: str
    offset: Offset
    value: Node


def kernel_functions(streams: Streams, memory: Memory) -> Functions:
    kernel = streams.kernel
    head, tables = _head(kernel, memory), []
    for node in reversed(streams.tables):
        reach, name = streams.tables[node], f"t{len(memory.tables)}"
        elements = math.prod(kernel.shape[axis] for axis in node.axes)
        head.append(f"real *const {name} = {memory.allocate(elements)};")
        ranges = {
            a: (kernel.start[a] + reach.low[a], kernel.start[a] + kernel.size[a] + reach.high[a])
            for a in node.axes
        }
        tables += _loops(memory, ranges, node, [_Store(name, streams.origin, node)])
        memory.tables[node] = name
    return Functions(head + tables if tables else [], head + row_loop(streams, memory))


def fill_functions(fill: Fill, memory: Memory) -> Functions:
    axes = range(len(fill.shape))
    ranges: dict[int, tuple[int | str, int | str]] = {a: (f"from[{a}]", f"to[{a}]") for a in axes}
    ranges[fill.axis] = (fill.start[fill.axis], fill.start[fill.axis] + 1)
    stores = [
        _Store(memory.arrays[fill.array], offset_along(fill.axis, n, len(axes)), node)
        for n, node in enumerate(fill.layers)
    ]
    head = _head(fill, memory)
    return Functions(
        [], head + _loops(memory, ranges, read(Quantity(fill.array, frozenset(axes))), stores)
    )


def _head(one: Kernel | Fill, memory: Memory) -> list[str]:
    """Names the arrays that a pass uses, and computes its scalars."""
    lines = [f"real *const {a} = arrays[{n}];" for n, a in enumerate(memory.arrays.values())]
    for node in in_order(one.roots):
        if node.axes:
            continue
        if isinstance(node, Read):
            value = f"one_of(*{memory.arrays[node.name]})"
        elif isinstance(node, Constant) and isinstance(one, Fill):  # so that many walls share it
            value = f"one_of(arrays[{len(memory.arrays)}][{len(memory.constants)}])"
            memory.constants.append(node.value)
        else:
            value = operation(node, [memory.scalars[each] for each in node.operands], "one")
        memory.scalars[node] = f"s{len(memory.scalars)}"
        lines.append(f"const one {memory.scalars[node]} = {value};")
    return lines


def _loops(
    memory: Memory,
    ranges: Mapping[int, tuple[int | str, int | str]],
    target: Node,
    stores: Sequence[_Store],
) -> list[str]:
    """Plain loops that touch nothing outside their ranges: whole vectors, then single points."""
    *outer, inner = sorted(ranges)
    (first, end), i = ranges[inner], f"i{inner}"
    lines = [f"long {i} = {first};"]
    count = end - first if isinstance(first, int) and isinstance(end, int) else None
    has_vectors = inner == len(memory.shape) - 1 and (count is None or count >= memory.lanes)
    if has_vectors:
        body = _body(memory, "many", target, stores)
        lines += block(f"for (; {i} + LANES <= {end}; {i} += LANES)", body)
    if not has_vectors or count is None or count % memory.lanes:
        lines += block(f"for (; {i} < {end}; {i}++)", _body(memory, "one", target, stores))
    for axis in reversed(outer):
        first, end = ranges[axis]
        lines = block(f"for (long i{axis} = {first}; i{axis} < {end}; i{axis}++)", lines)
    return block("", lines)


def _body(memory: Memory, kind: str, target: Node, stores: Sequence[_Store]) -> list[str]:
    ndim = len(memory.shape)

    def index(node: Node, offset: Offset) -> str:
        along = along_axes_of(node, offset)
        return memory.index(node, [f"(i{axis} + {step})" for axis, step in enumerate(along)])

    def fetch(node: Node, offset: Offset) -> str | None:
        if not node.axes:
            return f"{kind}_of({memory.scalars[node]}[0])"
        if node in memory.tables:
            element = f"{memory.tables[node]}[{index(node, offset)}]"
        elif isinstance(node, Read):
            element = f"{memory.arrays[node.name]}[{index(node, offset)}]"
        else:
            return None
        is_vector = kind == "many" and ndim - 1 in node.axes
        return f"load(&{element})" if is_vector else f"{kind}_of({element})"

    statements, writes = Statements(kind, fetch), []
    for pointer, offset, node in stores:
        value, element = statements.value(node, (0,) * ndim), f"{pointer}[{index(target, offset)}]"
        writes.append(
            f"store(&{element}, {value});" if kind == "many" else f"{element} = {value}[0];"
        )
    return statements.lines + writes
