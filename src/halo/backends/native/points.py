"""Writes a gather or a scatter as C."""

from __future__ import annotations

from collections.abc import Mapping

from ...kernel.sweep import Gather, Scatter
from .statements import block


def points_loop(one: Gather | Scatter, numbers: Mapping[str, int]) -> list[str]:
    """The loop over the points within a box. `numbers` gives each argument's place in `arrays`."""
    element = "at[0]"
    for axis, length in enumerate(one.shape[1:], start=1):
        element = f"({element}) * {length}l + at[{axis}]"
    point, listed = f"array[{element}]", "listed[n]"
    if isinstance(one, Gather):
        move = f"{listed} = {point};"
    else:
        move = f"{point} {'+=' if one.adds else '='} {listed};"
    inside = [f"at[{a}] >= from[{a}] && at[{a}] < to[{a}]" for a in range(len(one.shape))]
    bisection = [
        "const long middle = (n + end) / 2;",
        "if (indices[middle * AXES] < from[0]) n = middle + 1; else end = middle;",
    ]
    return [
        f"real *const array = arrays[{numbers[one.array.name]}];",
        f"real *const listed = arrays[{numbers[one.values]}];",
        f"const integer *const indices = (const integer *)arrays[{numbers[one.indices]}];",
        "long n = 0;",
        *block(f"for (long end = {one.count}; n < end;)", bisection),
        *block(
            f"for (; n < {one.count} && indices[n * AXES] < to[0]; n++)",
            ["const integer *const at = indices + n * AXES;", f"if ({' && '.join(inside)}) {move}"],
        ),
    ]
