"""Fewer operations per point, by carrying uniform factors outwards until they merge.

    (a + b) * 0.5 * (c - d) * k + e * k   ->   ((a + b) * (c - d) * 0.5 + e) * k

Sums keep their order, and the result depends on the graph alone, so it is the same on any split.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from .graph import CLOCK, Kernel, Node, apply, constant, in_order, reads, rebuild

# Merged constants stay far from the limits of float32, which the separate ones may have respected.
_LARGEST_FACTOR = 1e18


class _Scaled(NamedTuple):
    """core * factor * scalar, where the scalar is known only at run time."""

    core: Node
    factor: float = 1.0
    scalar: Node = constant(1)

    @property
    def value(self) -> Node:
        if self.factor == -1 and self.scalar is constant(1):
            return -self.core
        return self.core * (self.scalar * self.factor)

    @property
    def exact(self) -> _Scaled:
        """The same value, with no factor but a small power of two, which moves without rounding."""
        mantissa, exponent = math.frexp(abs(self.factor))
        movable = self.scalar is constant(1) and mantissa == 0.5 and abs(exponent) <= 8
        return self if movable else _Scaled(self.value)

    def times(self, uniform: Node) -> _Scaled:
        if _has_any_size(self.scalar) and _has_any_size(uniform):
            return _Scaled(self.value, scalar=uniform)  # their product might not fit in float32
        if uniform.kind != "constant":
            return self._replace(scalar=self.scalar * uniform)
        if 1 / _LARGEST_FACTOR < abs(self.factor * uniform.detail) < _LARGEST_FACTOR:
            return self._replace(factor=self.factor * uniform.detail)
        return _Scaled(self.value * uniform)


def _has_any_size(scalar: Node) -> bool:
    return any(name not in CLOCK for name in reads([scalar]))


def simplify(kernel: Kernel) -> Kernel:
    forms: dict[Node, _Scaled] = {}
    roots = set(kernel.roots)
    for node in in_order(kernel.roots):
        operands = [forms[operand] for operand in node.operands]
        # What varies along fewer axes costs little, and is left exactly as it was written.
        varies = len(node.axes) == len(kernel.shape)
        form = _with_factor_outside(node, operands) if varies else None
        forms[node] = form or _Scaled(rebuild(node, [operand.value for operand in operands]))
        if node in roots:  # it is computed in full anyway
            forms[node] = _Scaled(forms[node].value)
    return replace(kernel, outputs=tuple((name, forms[n].value) for name, n in kernel.outputs))


def _with_factor_outside(node: Node, operands: list[_Scaled]) -> _Scaled | None:
    match node.kind, operands:
        case "shift", [a]:
            return a._replace(core=rebuild(node, [a.core]))
        case "negative", [a]:
            return a._replace(factor=-a.factor)
        case "add", [a, b]:
            return _sum(a, b)
        case "subtract", [a, b]:
            return _sum(a, b._replace(factor=-b.factor))
        case ("multiply", [a, b]) | ("multiply", [b, a]) if not b.core.axes:
            return a.times(b.value)
        case "divide", [a, b] if not b.core.axes and _has_reciprocal(b.value):
            return a.times(apply("divide", 1, b.value))
        case "multiply" | "divide", [a, b]:
            a, b = a.exact, b.exact
            factor = a.factor * b.factor if node.kind == "multiply" else a.factor / b.factor
            return _Scaled(apply(node.kind, a.core, b.core), factor)
    return None


def _has_reciprocal(node: Node) -> bool:
    return node.kind != "constant" or 1 / _LARGEST_FACTOR < abs(node.detail) < _LARGEST_FACTOR


def _sum(a: _Scaled, b: _Scaled) -> _Scaled:
    if a.scalar is b.scalar and abs(a.factor) == abs(b.factor):
        return a._replace(core=a.core + b.core if a.factor == b.factor else a.core - b.core)
    return _Scaled(a.value + b.value)


def fuse_multiply_adds(kernel: Kernel) -> Kernel:
    """Fuse each product into the one sum that uses it.

    A shared product is rounded first, so that a flux leaves one cell just as it enters the next.
    """
    order = in_order(kernel.roots)
    uses = Counter([*kernel.roots, *(operand for node in order for operand in node.operands)])
    fused: dict[Node, Node] = {}
    for node in order:
        operands = [fused[operand] for operand in node.operands]
        fused[node] = rebuild(node, operands)
        if node.kind not in ("add", "subtract") or len(node.axes) < len(kernel.shape):
            continue
        products = [each.kind == "multiply" and each.axes == node.axes for each in operands]
        if node.kind == "subtract" and all(products):
            continue  # a*b - c*d must be zero, and never below, when the products are equal
        for side in (1, 0):
            if products[side] and uses[node.operands[side]] == 1:
                (a, b), c = operands[side].operands, operands[1 - side]
                if node.kind == "subtract":
                    a, c = (-a, c) if side else (a, -c)
                fused[node] = apply("fma", a, b, c)
                break
    return replace(kernel, outputs=tuple((name, fused[n]) for name, n in kernel.outputs))
