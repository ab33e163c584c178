"""Writes a scheduled kernel as a C file: its scalars, its tables, then its loop over the rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from importlib import resources

import numpy as np

from ...kernel.graph import Node, Offset, along_axes_of, in_order, reads
from .rows import Memory, row_loop
from .schedule import Schedule
from .statements import Statements, block, operation


@dataclass(frozen=True)
class Source:
    text: str
    arguments: tuple[str, ...]
    """The names of the arrays to pass, outputs first."""
    scratch: int
    """Elements of scratch memory that a call needs."""


def generate(schedule: Schedule, dtype: np.dtype[np.floating]) -> Source:
    kernel = schedule.kernel
    axes_of = {name: frozenset(range(len(kernel.shape))) for name, _ in kernel.outputs}
    axes_of |= {name: node.axes for name, node in reads(kernel.roots).items()}
    memory = Memory(schedule, {name: f"a{n}" for n, name in enumerate(axes_of)})

    body = [f"real *const {a} = arrays[{n}];" for n, a in enumerate(memory.arrays.values())]
    body += _scalars(memory)
    for node in reversed(schedule.tables):
        body += _table(memory, node)
    body += row_loop(memory)

    sizes = (math.prod(kernel.shape[axis] for axis in axes) for axes in axes_of.values())
    single, files = dtype == np.float32, resources.files(__package__)
    text = [
        f"#define SINGLE {int(single)}",
        f"#define LANES {schedule.lanes}",
        f"enum {{ ARRAYS = {len(axes_of)}, OUTPUTS = {len(kernel.outputs)} }};",
        f"static const long ELEMENTS[] = {{{', '.join(map(str, sizes))}}};",
        files.joinpath("vectors.c").read_text(),
        files.joinpath("handler.c").read_text(),
        *block("static void kernel(real *const *arrays, real *scratch)", body),
    ]
    return Source("\n".join(text) + "\n", tuple(axes_of), memory.scratch)


def _scalars(memory: Memory) -> list[str]:
    lines = []
    for node in in_order(memory.schedule.kernel.roots):
        if node.axes:
            continue
        if node.kind == "read":
            value = f"one_of(*{memory.arrays[node.detail]})"
        else:
            value = operation(node, [memory.scalars[each] for each in node.operands], "one")
        memory.scalars[node] = f"s{len(memory.scalars)}"
        lines.append(f"const one {memory.scalars[node]} = {value};")
    return lines


def _table(memory: Memory, table: Node) -> list[str]:
    schedule = memory.schedule
    kernel, reach = schedule.kernel, schedule.tables[table]

    def index(node: Node, offset: Offset) -> str:
        along = along_axes_of(node, offset)
        return memory.index(node, [f"(i{axis} + {step})" for axis, step in enumerate(along)])

    def fetch(node: Node, offset: Offset) -> str | None:
        if node is not table and node in memory.tables:
            return f"one_of({memory.tables[node]}[{index(node, offset)}])"
        if node.kind == "read" and node.axes:
            return f"one_of({memory.arrays[node.detail]}[{index(node, offset)}])"
        return memory.scalars.get(node)

    statements = Statements("one", fetch)
    value = statements.value(table, schedule.origin)
    name = memory.tables[table] = f"t{len(memory.tables)}"
    lines = [*statements.lines, f"{name}[{index(table, schedule.origin)}] = {value}[0];"]
    for axis in sorted(table.axes, reverse=True):
        start, i = kernel.start[axis], f"i{axis}"
        end = start + kernel.size[axis] + reach.high[axis]
        lines = block(f"for (long {i} = {start + reach.low[axis]}; {i} < {end}; {i}++)", lines)
    elements = math.prod(kernel.shape[axis] for axis in table.axes)
    return [f"real *const {name} = {memory.allocate(elements, margins=True)};", *lines]
