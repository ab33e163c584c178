"""Writes a scheduled kernel as C. Every identifier is numbered: no user's name reaches the text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources

import numpy as np

from ...kernel.graph import Kernel, Node, Offset, along_axes_of, in_order, moved, reads
from .schedule import Stored, overwritten, schedule

_TEMPLATES = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "power": "MATH(pow)({}, {})",
    "abs": "MATH(fabs)({})",
    "sign": "{0} > 0 ? ONE : {0} < 0 ? -ONE : {0}",
    "minimum": "({0} < {1}) | ({0} != {0}) ? {0} : {1}",
    "maximum": "({0} > {1}) | ({0} != {0}) ? {0} : {1}",
    "where": "{} != 0 ? {} : {}",
    "logical_not": "TRUTH({} == 0)",
    "logical_and": "TRUTH(({} != 0) & ({} != 0))",
    "logical_or": "TRUTH(({} != 0) | ({} != 0))",
    "less": "TRUTH({} < {})",
    "less_equal": "TRUTH({} <= {})",
    "greater": "TRUTH({} > {})",
    "greater_equal": "TRUTH({} >= {})",
    "equal": "TRUTH({} == {})",
    "not_equal": "TRUTH({} != {})",
    **{f: f"MATH({f})({{}})" for f in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "erf")},
}


@dataclass(frozen=True)
class Source:
    text: str
    arguments: tuple[str, ...]
    """The names of the arrays to pass, outputs first."""
    scratch: int
    """Elements of scratch memory that a call needs."""


def generate(kernel: Kernel, dtype: np.dtype[np.floating]) -> Source:
    return _Writer(kernel, dtype).source()


@dataclass
class _Loop:
    """The statements of one loop nest. Those that are the same all along a row come first."""

    target: Stored | None
    inner_axis: int
    per_row: list[str] = field(default_factory=list)
    per_point: list[str] = field(default_factory=list)
    names: dict[tuple[Node, Offset], str] = field(default_factory=dict)


class _Writer:
    def __init__(self, kernel: Kernel, dtype: np.dtype[np.floating]) -> None:
        self.kernel, self.dtype = kernel, dtype
        self.ndim = len(kernel.shape)
        self.origin, self.every_axis = (0,) * self.ndim, frozenset(range(self.ndim))
        self.schedule = schedule(kernel)
        self.axes_of = {name: self.every_axis for name, _ in kernel.outputs}
        self.axes_of |= {name: node.axes for name, node in reads(kernel.roots).items()}
        self.arguments = {name: f"a{n}" for n, name in enumerate(self.axes_of)}
        self.stored = {each.node: each for each in self.schedule.tables + self.schedule.rings}
        self.buffers = {node: f"b{n}" for n, node in enumerate(self.stored)}
        self.scalars: dict[Node, str] = {}

    def source(self) -> Source:
        body = [f"real *const {a} = arrays[{n}];" for n, a in enumerate(self.arguments.values())]
        scratch = 0
        for node, stored in self.stored.items():
            body.append(f"real *const {self.buffers[node]} = scratch + {scratch};")
            axes = node.axes - {0} if stored.depth else node.axes
            scratch += -(-max(stored.depth, 1) * self._elements(axes) // 16) * 16
        body += self._scalars()
        for table in self.schedule.tables:
            body += _block("/* a table */", self._nest(table, sorted(table.node.axes)))
        body += self._pass()
        sizes = ", ".join(str(self._elements(axes)) for axes in self.axes_of.values())
        single = self.dtype == np.float32
        text = [
            f"typedef {'float' if single else 'double'} real;",
            f"#define MATH(function) function{'##f' * single}",
            f"enum {{ ARRAYS = {len(self.arguments)}, OUTPUTS = {len(self.kernel.outputs)} }};",
            f"static const long ELEMENTS[] = {{{sizes}}};",
            resources.files(__package__).joinpath("handler.c").read_text(),
            *_block("static void kernel(real *const *arrays, real *scratch)", body),
        ]
        return Source("\n".join(text) + "\n", tuple(self.arguments), scratch)

    def _elements(self, axes: frozenset[int]) -> int:
        return math.prod(self.kernel.shape[axis] for axis in axes)

    def _scalars(self) -> list[str]:
        lines = []
        for node in in_order(self.kernel.roots):
            if node.axes:
                continue
            if node.kind == "constant":
                value = _literal(node.detail)
            elif node.kind == "read":
                value = f"*{self.arguments[node.detail]}"
            else:
                value = _TEMPLATES[node.kind].format(*(self.scalars[n] for n in node.operands))
            self.scalars[node] = f"s{len(self.scalars)}"
            lines.append(f"const real {self.scalars[node]} = {value};")
        return lines

    def _pass(self) -> list[str]:
        first, end = self.kernel.start[0], self.kernel.start[0] + self.kernel.size[0]
        inner, body = range(1, self.ndim), []
        for ring in [*self.schedule.rings, None]:
            low, lead = (ring.low[0], ring.lead) if ring else (0, 0)
            lines = [f"const long i0 = slice + {lead};", *self._nest(ring, inner)]
            body += _block(f"if (slice >= {first + low - lead})", lines)
        warm_up = max([0, *(ring.lead - ring.low[0] for ring in self.schedule.rings)])
        return _block(f"for (long slice = {first - warm_up}; slice < {end}; slice++)", body)

    def _nest(self, target: Stored | None, axes: Sequence[int]) -> list[str]:
        """Loops over `axes` that compute one stored value, or else the outputs."""
        loop = _Loop(target, axes[-1])
        if target:
            results = [self._value(loop, target.node)]
            places = [self._in_buffer(loop, target, self.origin)]
        else:
            results = [self._value(loop, root) for root in self.kernel.roots]
            index = self._index(self.every_axis, self.origin)
            places = [f"{self.arguments[name]}[{index}]" for name, _ in self.kernel.outputs]
        lines = loop.per_point + [f"{p} = {r};" for p, r in zip(places, results, strict=True)]
        low, high = (target.low, target.high) if target else (self.origin, self.origin)
        for axis in reversed(axes):
            start, i = self.kernel.start[axis], f"i{axis}"
            end = start + self.kernel.size[axis] + high[axis]
            lines = _block(f"for (long {i} = {start + low[axis]}; {i} < {end}; {i}++)", lines)
            if axis == loop.inner_axis:
                lines = [*loop.per_row, "#pragma omp simd", *lines]
        return lines

    def _value(self, loop: _Loop, root: Node) -> str:
        """Emit what `root` needs in this loop, and return the name that holds it."""
        stack = [self._key(root, self.origin)]
        while stack:
            node, offset = key = stack[-1]
            if key in loop.names or not node.axes:
                loop.names.setdefault(stack.pop(), self.scalars.get(node, ""))
                continue
            value = self._load(loop, node, offset)
            if value is None:
                operands = [self._key(operand, offset) for operand in node.operands]
                if missing := [each for each in operands if each not in loop.names]:
                    stack += reversed(missing)
                    continue
                value = _TEMPLATES[node.kind].format(*(loop.names[each] for each in operands))
            loop.names[key] = f"v{len(loop.names)}"
            lines = loop.per_point if loop.inner_axis in node.axes else loop.per_row
            lines.append(f"const real {loop.names[key]} = {value};")
        return loop.names[self._key(root, self.origin)]

    @staticmethod
    def _key(node: Node, offset: Offset) -> tuple[Node, Offset]:
        if node.kind == "shift":
            node, offset = node.operands[0], moved(offset, node.detail)
        return node, along_axes_of(node, offset)

    def _load(self, loop: _Loop, node: Node, offset: Offset) -> str | None:
        """Where to load a value from, or None if this loop computes it."""
        stored = self.stored.get(node)
        elsewhere = stored is not None and stored is not loop.target
        if stored and elsewhere and (node.kind != "read" or overwritten(loop.target, offset)):
            return self._in_buffer(loop, stored, offset)
        if node.kind == "read":
            return f"{self.arguments[node.detail]}[{self._index(node.axes, offset)}]"
        return None

    def _in_buffer(self, loop: _Loop, stored: Stored, offset: Offset) -> str:
        buffer, axes = self.buffers[stored.node], stored.node.axes
        if not stored.depth:
            return f"{buffer}[{self._index(axes, offset)}]"
        pointer = f"{buffer}_{offset[0]}".replace("-", "m")
        slot = f"(i0 + {offset[0]}) % {stored.depth} * {self._elements(axes - {0})}"
        if (declaration := f"real *const {pointer} = {buffer} + {slot};") not in loop.per_row:
            loop.per_row.append(declaration)
        return f"{pointer}[{self._index(axes - {0}, offset)}]"

    def _index(self, axes: frozenset[int], offset: Offset) -> str:
        strides = {a: self._elements(frozenset(b for b in axes if b > a)) for a in sorted(axes)}
        terms = [f"i{axis} * {stride}" for axis, stride in strides.items()]
        return " + ".join([*terms, str(sum(offset[a] * stride for a, stride in strides.items()))])


def _literal(value: float) -> str:
    if math.isfinite(value):
        return f"(real){value.hex()}"
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def _block(header: str, lines: Sequence[str]) -> list[str]:
    return [f"{header} {{", *(f"  {line}" for line in lines), "}"]
