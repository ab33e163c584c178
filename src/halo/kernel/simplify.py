"""Fewer operations per point, by carrying uniform factors outwards until they merge.

    (a + b) * 0.5 * (c - d) * k + e * k   ->   ((a + b) * (c - d) * 0.5 + e) * k

Sums keep their order, and the result depends on the graph alone, so it is the same on any split.

Factors merge in float64. One that is very large or very small is carried as a power of two, which
moves without rounding, so that `laplacian(c) * 1e-40` works in float32 on cells of width 1e-20.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from .graph import Apply, Constant, Node, Shift, apply, constant, in_order, typical_value
from .sweep import Kernel

# The product of two moderate numbers fits in float32. That also leaves room for a parameter to be
# given a value unlike the one that it was declared with.
_LARGEST_MODERATE = 1e18
_LARGEST_CONSTANT = 1e30
_LARGEST_APPLIED_AT_ONCE = 1e12
_LARGEST_MOVABLE_EXPONENT = 8
_DEEPEST_PRODUCT = 6
_ONE = constant(1)


def is_moderate(number: float) -> bool:
    return _is_within(number, _LARGEST_MODERATE)


def _is_within(number: float, largest: float) -> bool:
    return 1 / largest < abs(number) < largest


def _is_extreme(number: float | None) -> bool:
    return bool(number and math.isfinite(number) and not is_moderate(number))


def power_of_two_near(number: float) -> float:
    return math.ldexp(0.5, math.frexp(number)[1])


def _is_small_power_of_two(number: float) -> bool:
    mantissa, exponent = math.frexp(abs(number))
    return mantissa == 0.5 and abs(exponent) <= _LARGEST_MOVABLE_EXPONENT


class _Scaled(NamedTuple):
    """The value core * factor * scalar, where the scalar is known only at run time."""

    core: Node
    factor: float = 1.0
    scalar: Node = _ONE

    @property
    def size(self) -> float:
        """The expected size of factor * scalar."""
        return abs(self.factor * (typical_value(self.scalar) or 1))

    @property
    def half(self) -> float:
        """A power of two near the square root of that size."""
        return power_of_two_near(math.sqrt(self.size))

    @property
    def value(self) -> Node:
        if self.factor == -1 and self.scalar is _ONE:
            return -self.core
        if not _is_within(self.size, _LARGEST_APPLIED_AT_ONCE) and _has_product(self.core):
            inside = _scaled_inside(self.core, self.half)
            return _Scaled(apply("rounded", inside), self.factor / self.half, self.scalar).value
        if _is_within(self.size, _LARGEST_CONSTANT if self.scalar is _ONE else _LARGEST_MODERATE):
            return self.core * (self.scalar * self.factor)
        # In two halves, so that the value between them is in range whenever both ends are.
        return apply("rounded", self.core * (self.scalar * (self.factor / self.half))) * self.half

    def times(self, uniform: _Scaled) -> _Scaled:
        """The product with a value that is the same everywhere."""
        number = uniform.core * uniform.scalar
        factor = self.factor * uniform.factor
        if isinstance(number, Constant) and _is_usable(factor * number.value):
            return self._replace(factor=factor * number.value)
        if isinstance(number, Constant) or not typical_value(number) or not _is_usable(factor):
            return _Scaled(self.value * uniform.value)  # their product could have any size
        scalar = _near_one(_Scaled(self.scalar * number, factor))
        return _Scaled(self.core, scalar.factor, scalar.core)


def _has_product(node: Node, depth: int = _DEEPEST_PRODUCT) -> bool:
    """Whether a node is a product of two arrays, or a sum or a multiple of such products."""
    if node.applies("multiply") and all(operand.axes for operand in node.operands):
        return True
    if depth and node.applies("add", "subtract", "negative", "multiply"):
        return any(_has_product(operand, depth - 1) for operand in node.operands)
    return bool(depth) and node.applies("divide") and _has_product(node.operands[0], depth - 1)


def _scaled_inside(node: Node, power: float) -> Node:
    """The node times a power of two, which the arrays of a product share before they meet.

    Thus 1e-19 * n**2 does not overflow where n is 1e20.
    """
    if not _has_product(node):
        return apply("rounded", node * power)
    if node.applies("add", "subtract", "negative"):
        return node.with_operands([_scaled_inside(operand, power) for operand in node.operands])
    a, b = node.operands
    if node.applies("divide") or not b.axes:
        return node.with_operands([_scaled_inside(a, power), b])
    share = power_of_two_near(math.sqrt(power)) if a.axes else 1.0
    return _scaled_inside(a, share) * _scaled_inside(b, power / share)


def _is_usable(factor: float) -> bool:
    return factor != 0 and math.isfinite(factor)


def _near_one(form: _Scaled) -> _Scaled:
    """A uniform core of extreme size, with its exponent moved into the factor."""
    size = None if form.core.axes else typical_value(form.core)
    if not size or not _is_extreme(size):
        return form
    power = power_of_two_near(size)
    return _Scaled(apply("rounded", form.core * (1 / power)), form.factor * power, form.scalar)


def simplify(kernel: Kernel) -> Kernel:
    order, roots = in_order(kernel.roots), set(kernel.roots)
    delicate = _beneath_thresholds(order)
    forms: dict[Node, _Scaled] = {}
    for node in order:
        operands = [forms[operand] for operand in node.operands]
        # What varies along fewer axes costs little, and so is computed just as it was written.
        is_worthwhile = len(node.axes) == len(kernel.shape) and node not in delicate
        form = None
        if is_worthwhile or any(_is_extreme(operand.factor) for operand in operands):
            form = _with_factor_outside(node, operands)
        if form is None:
            plain = node.with_operands([operand.value for operand in operands])
            is_kept_apart = node in delicate and plain.applies("multiply")
            form = _Scaled(apply("rounded", plain) if is_kept_apart else plain)
        forms[node] = _Scaled(form.value) if node in roots else _near_one(form)
    return replace(kernel, outputs=tuple((name, forms[n].value) for name, n in kernel.outputs))


def _beneath_thresholds(order: list[Node]) -> set[Node]:
    """The nodes whose last bit can decide a comparison, or make a square root NaN."""
    found: set[Node] = set()
    for node in reversed(order):
        if node in found or (isinstance(node, Apply) and node.primitive.has_threshold):
            found.update(node.operands)
    return found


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
        case "multiply", [a, b] if not b.core.axes:
            return a.times(b)
        case "multiply", [a, b] if not a.core.axes:
            return b.times(a)
        case "divide", [a, b] if not b.core.axes:
            return _over_uniform(a, b)
        case "multiply", [a, b]:
            a, b = _movable(a, node), _movable(b, node)
            return _Scaled(a.core * b.core, a.factor * b.factor)
        case "divide", [a, b]:
            a, b = _movable(a, node), _movable(b, node)
            return _Scaled(a.core / b.core, a.factor / b.factor)
    return None


def _movable(form: _Scaled, user: Node) -> _Scaled:
    """An operand of a product of arrays, with no factor but a power of two."""
    if form.scalar is _ONE and _is_small_power_of_two(form.factor):
        return form
    if _is_extreme(form.factor) and form.core.axes < user.axes:
        return _Scaled(form.core * form.scalar, form.factor)
    # The arrays' sizes are not known, so a large factor could as well help as harm. Applying half
    # of it now, and half later, is within range in either case.
    half = 1.0 if _is_within(form.size, _LARGEST_APPLIED_AT_ONCE) else form.half
    return _Scaled(form._replace(factor=form.factor / half).value, half)


def _over_uniform(a: _Scaled, b: _Scaled) -> _Scaled:
    # It stays a division: with a rounded reciprocal, c / k would not be 1 where c is k.
    divisor = b.core * b.scalar
    if isinstance(divisor, Constant) and _is_small_power_of_two(divisor.value):
        return a._replace(factor=a.factor / (divisor.value * b.factor))
    return _Scaled(a.core / divisor, a.factor / b.factor, a.scalar)


def _sum(a: _Scaled, b: _Scaled) -> _Scaled:
    if a.scalar is b.scalar and abs(a.factor) == abs(b.factor):
        return a._replace(core=a.core + b.core if a.factor == b.factor else a.core - b.core)
    larger = max(abs(a.factor), abs(b.factor))
    common = power_of_two_near(larger) if _is_extreme(larger) and _are_alike(a, b) else 1.0
    a, b = (each._replace(factor=each.factor / common) for each in (a, b))
    return _Scaled(a.value + b.value, common)


def _are_alike(a: _Scaled, b: _Scaled) -> bool:
    """Whether two terms have factors of one order, as those of a stencil along two axes do."""
    return 1e-6 < abs(a.factor / b.factor) < 1e6
