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
    point = f"array[{element}]"
    if isinstance(one, Gather):
        moves = [f"listed[n] = {point};"]
    elif one.adds:
        moves = [f"{point} += listed[n];"]
    else:
        moves = [f"{point} = 0;", f"{point} += listed[n];"]
    bisection = [
        "const long middle = (first + end) / 2;",
        "if (indices[middle * AXES] < from[0]) first = middle + 1; else end = middle;",
    ]
    lines = [
        f"real *const array = arrays[{numbers[one.array.name]}];",
        f"real *const listed = arrays[{numbers[one.values]}];",
        f"const integer *const indices = (const integer *)arrays[{numbers[one.indices]}];",
        "long first = 0;",
        *block(f"for (long end = {one.count}; first < end;)", bisection),
    ]
    axes = range(len(one.shape))
    inside = " && ".join(f"at[{axis}] >= from[{axis}] && at[{axis}] < to[{axis}]" for axis in axes)
    for move in moves:
        lines += block(
            f"for (long n = first; n < {one.count} && indices[n * AXES] < to[0]; n++)",
            ["const integer *const at = indices + n * AXES;", f"if ({inside}) {move}"],
        )
    return lines
