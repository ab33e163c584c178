"""Reads the inputs that a model's geometry names, so that its grid can measure itself."""

from __future__ import annotations

import numpy as np

from ..data.curvilinear import names_that_place_cells
from ..data.matching import Matcher
from ..declare.model import ModelDeclaration
from ..errors import InputError, KeyPath, under
from ..grid.axes import point_count
from ..grid.geometry import expressions_in
from ..grid.grid import GeometryInput, Grid, with_geometry
from ..grid.scales import require_valid_scales
from ..syntax.pointwise import names_in


def measured_grid(model: ModelDeclaration) -> Grid:
    """The model's grid, with a geometry that has been checked at every point."""
    grid, inputs = model.grid, dict[str, GeometryInput]()
    matcher, within = Matcher(grid, {}, model._time), model._geometry_within
    readers: dict[str, KeyPath] = {}
    for path, text in expressions_in(grid.geometry).items():
        with under(*within, "geometry", *path):
            readers |= {
                name: path
                for name in names_in(text)
                if name in model.inputs and name not in readers
            }
    # Other inputs may be regridded to where the longitude and the latitude say.
    first = names_that_place_cells(grid)
    for names in (first, readers.keys() - first):
        for name, path in readers.items():
            if name not in names:
                continue
            matched = matcher.match(model.inputs[name], ("inputs", name))
            if matched.dimensions.times:
                raise InputError(
                    f"the geometry is fixed, and {name} varies in time",
                    f"Give {name} without the dimension of time.",
                    path=(*within, "geometry", *path),
                )
            place = matched.dimensions.place
            along = [np.arange(count) for count in map(point_count, grid.axes, map(bool, place))]
            inputs[name] = GeometryInput(matched.read(along, slice(0), np.float64), place)
        in_order = {name: inputs[name] for name in readers if name in inputs}
        matcher.grid = grid = with_geometry(grid, grid.geometry, in_order)
    with under(*within):
        require_valid_scales(grid)
    return grid
