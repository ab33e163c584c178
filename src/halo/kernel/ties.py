"""Float64 arithmetic in which numbers that differ only by rounding count as equal.

The face at 3 * 0.1 lies at 0.30000000000000004. Float32 rounds that to the same number as 0.3, and
`x <= 0.3` must stay true there when a float32 model works it out in float64.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .graph import Apply

TIE = 2.0**-46
"""Numbers that differ by less than this share of their size are the same."""


def apply_with_ties(
    node: Apply,
    function: Callable[..., Any],
    operands: Sequence[Any],
    where: Callable[..., Any],
    stop_gradient: Callable[[Any], Any] = lambda value: value,
) -> Any:
    """`function(*operands)`, for the primitive of `node`, in NumPy or in JAX."""
    if node.primitive.is_comparison:
        a, b = operands
        return function(where(abs(a - b) < TIE * abs(b), b, a), b)
    result = function(*operands)
    if node.applies("add", "subtract"):
        return result - stop_gradient(where(abs(result) < TIE * abs(operands[0]), result, 0))
    if node.applies("floor"):
        (a,) = operands
        return where((result + 1 - a < TIE * abs(a)) & (result != a), result + 1, result)
    if node.applies("remainder"):
        a, b = operands
        # A whole remainder is exact, however large the number that left it.
        is_tie = (abs(b - result) < TIE * abs(a)) & (result % 1 != 0)
        return result - stop_gradient(where(is_tie, result, 0))
    return result
