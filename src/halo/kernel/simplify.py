"""Fewer operations per point, by carrying uniform factors outwards until they merge.

    (a + b) * 0.5 * (c - d) * k + e * k   ->   ((a + b) * (c - d) * 0.5 + e) * k

Sums keep their order, and the result depends on the graph alone, so it is the same on any split.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from .graph import Apply, Constant, Node, Shift, apply, constant, in_order, typical_value
from .sweep import Kernel

# Factors merge only while their product stays far inside the range of float32. The margin leaves
# room for a parameter to be given a value unlike the one that it was declared with.
_LARGEST_FACTOR = 1e18
_LARGEST_MOVABLE_EXPONENT = 8


class _Scaled(NamedTuple):
    """The value core * factor * scalar, where the scalar is known only at run time."""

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
        if self.scalar is constant(1) and _is_small_power_of_two(self.factor):
            return self
        return _Scaled(self.value)

    def times(self, uniform: Node) -> _Scaled:
        if isinstance(uniform, Constant):
            merged = self._replace(factor=self.factor * uniform.value)
        else:
            merged = self._replace(scalar=self.scalar * uniform)
        scalar = typical_value(merged.scalar) or 0
        if all(map(_is_moderate, (merged.factor, scalar, merged.factor * scalar))):
            return merged
        if isinstance(uniform, Constant):
            return _Scaled(self.value * uniform)
        return _Scaled(self.value, scalar=uniform)


def _is_moderate(factor: float) -> bool:
    return 1 / _LARGEST_FACTOR < abs(factor) < _LARGEST_FACTOR


def _is_small_power_of_two(factor: float) -> bool:
    mantissa, exponent = math.frexp(abs(factor))
    return mantissa == 0.5 and abs(exponent) <= _LARGEST_MOVABLE_EXPONENT


def simplify(kernel: Kernel) -> Kernel:
    forms: dict[Node, _Scaled] = {}
    roots = set(kernel.roots)
    for node in in_order(kernel.roots):
        operands = [forms[operand] for operand in node.operands]
        # What varies along fewer axes costs little, and is left exactly as it was written.
        varies = len(node.axes) == len(kernel.shape)
        form = _with_factor_outside(node, operands) if varies else None
        forms[node] = form or _Scaled(node.with_operands([operand.value for operand in operands]))
        if node in roots:  # it is computed in full anyway
            forms[node] = _Scaled(forms[node].value)
    return replace(kernel, outputs=tuple((name, forms[n].value) for name, n in kernel.outputs))


def _with_factor_outside(node: Node, operands: list[_Scaled]) -> _Scaled | None:
    if isinstance(node, Shift):
        return operands[0]._replace(core=node.with_operands([operands[0].core]))
    if not isinstance(node, Apply):
        return None
    match node.primitive.name, operands:
        case "negative", [a]:
            return a._replace(factor=-a.factor)
        case "add", [a, b]:
            return _sum(a, b)
        case "subtract", [a, b]:
            return _sum(a, b._replace(factor=-b.factor))
        case ("multiply", [a, b]) | ("multiply", [b, a]) if not b.core.axes:
            return a.times(b.value)
        # Any other divisor stays one: with a rounded reciprocal, c / k is not 1 where c is k.
        case "divide", [a, _Scaled(Constant(value=b))] if _is_small_power_of_two(b):
            return a.times(constant(1 / b))
        case "multiply", [a, b]:
            return _Scaled(a.exact.core * b.exact.core, a.exact.factor * b.exact.factor)
        case "divide", [a, b]:
            return _Scaled(a.exact.core / b.exact.core, a.exact.factor / b.exact.factor)
    return None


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
        fused[node] = node.with_operands(operands)
        if not node.applies("add", "subtract") or len(node.axes) < len(kernel.shape):
            continue
        is_product = [each.applies("multiply") and each.axes == node.axes for each in operands]
        if node.applies("subtract") and all(is_product):
            continue  # a*b - c*d must be zero, and never below, when the products are equal
        left, right = operands
        if is_product[1] and uses[node.operands[1]] == 1:
            a, b = right.operands
            fused[node] = apply("fma", -a if node.applies("subtract") else a, b, left)
        elif is_product[0] and uses[node.operands[0]] == 1:
            a, b = left.operands
            fused[node] = apply("fma", a, b, -right if node.applies("subtract") else right)
    return replace(kernel, outputs=tuple((name, fused[n]) for name, n in kernel.outputs))
