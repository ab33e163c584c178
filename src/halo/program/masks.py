"""The arrays that hold a model's masks."""

from __future__ import annotations

from collections.abc import Mapping

from ..boundary.placement import Placement
from ..declare.field import Field
from ..grid.grid import Location
from ..language.quantities import GridArray, Role, grid_array


def mask_array(owner: str, location: Location) -> GridArray:
    """The array for the mask of a field or a definition. No expression can spell its name."""
    return grid_array(f"{owner}@mask", location, Role.MASK)


def mask_arrays(
    fields: Mapping[str, Field], placements: Mapping[str, Placement]
) -> dict[str, GridArray]:
    """The array of each masked field. Fields that state one mask at one location share it."""
    shared: dict[tuple[str, Location], GridArray] = {}
    arrays = {}
    for name, field in fields.items():
        if field.mask:
            location = placements[name].location
            arrays[name] = shared.setdefault((field.mask, location), mask_array(name, location))
    return arrays
