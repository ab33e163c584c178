"""The arrays that hold a model's masks."""

from __future__ import annotations

from collections.abc import Mapping

from ..boundary.placement import Placement
from ..declare.field import Field
from ..grid.grid import Place
from ..language.quantities import GridArray, Role, grid_array


def mask_array(owner: str, place: Place) -> GridArray:
    """The array for the mask of a field or a definition. No expression can spell its name."""
    return grid_array(f"{owner}@mask", place, Role.MASK)


def mask_arrays(
    fields: Mapping[str, Field], placements: Mapping[str, Placement]
) -> dict[str, GridArray]:
    """The array of each masked field. Fields that state one mask at one location share it."""
    shared: dict[tuple[str, Place], GridArray] = {}
    arrays = {}
    for name, field in fields.items():
        if field.mask:
            place = placements[name].place
            arrays[name] = shared.setdefault((field.mask, place), mask_array(name, place))
    return arrays
