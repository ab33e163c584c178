"""The ways of saying how wide a halo is, and the storage that a width and some fields need."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..boundary.placement import Placement
from ..errors import InputError, under
from ..grid.grid import Grid, axis_index
from ..grid.topology import HIGH, SIDE_NAMES, is_end
from ..kernel.reach import Widths
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Storage
from ..validation import Steps, validate

WidthRequest = int | Mapping[str, int | Sequence[int] | Mapping[str, int]]


def parse_widths(grid: Grid, width: WidthRequest) -> Widths:
    if isinstance(width, tuple | list):
        raise InputError(
            f"{width} could mean axes or sides",
            f"Name the axes, as in {dict.fromkeys(grid, 1)} or {dict.fromkeys(grid, (1, 2))}.",
        )
    if not isinstance(width, Mapping):
        return (_sides(width),) * len(grid)
    widths = [(0, 0)] * len(grid)
    for name, sides in width.items():
        with under(name):
            widths[axis_index(grid, name)] = _sides(sides)
    return tuple(widths)


def _sides(width: Any) -> tuple[int, int]:
    if isinstance(width, Mapping) and set(width) <= set(SIDE_NAMES):
        width = [width.get(side, 0) for side in SIDE_NAMES]
    if isinstance(width, Mapping) or (isinstance(width, tuple | list) and len(width) != 2):
        raise InputError(f"cannot read the width {width}", "Give a number, or (low, high).")
    low, high = width if isinstance(width, tuple | list) else (width, width)
    return validate(Steps, low), validate(Steps, high)


def storage_for(
    decomposition: Decomposition, widths: Widths, placements: Collection[Placement]
) -> Storage:
    """A Dirichlet face on the high wall lives in the first ghost. Any other needs room."""
    wall_face = tuple(
        is_end(line, HIGH)
        and any(
            each.location[axis] and not (each.pins_wall_face(axis, HIGH) and widths[axis][HIGH])
            for each in placements
        )
        for axis, line in enumerate(decomposition.grid.axes)
    )
    return Storage(decomposition, widths, wall_face)
