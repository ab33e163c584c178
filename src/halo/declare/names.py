"""The names that every expression knows, and that a model therefore cannot declare."""

from __future__ import annotations

from ..errors import InputError
from ..grid.grid import Grid


def built_in_names(grid: Grid) -> dict[str, str]:
    """The names that every expression knows, and what each means."""
    known = {"t": "the time", "dt": "the time step", "pi": "a constant"}
    known |= {f"d{name}": f"the spacing along {name}" for name in grid}
    for name in grid:
        if name in known:
            raise InputError(f"{name} is {known[name]} already", "Rename it.", path=("grid", name))
    return known | dict.fromkeys(grid, "an axis")
