"""How the faces along an axis of an opened output lie among its centres."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .conventions import WALLS_ATTRIBUTE

if TYPE_CHECKING:
    import xarray

_POSITIONS = {(True, True): "outer", (True, False): "left", (False, True): "right"}


def position_of_faces(dataset: xarray.Dataset, axis: str) -> str:
    """In xgcm's terms."""
    centres, faces = dataset[axis].values, dataset[f"{axis}_f"].values
    return _POSITIONS.get((faces[0] < centres[0], faces[-1] > centres[-1]), "inner")


def shares_inside(dataset: xarray.Dataset, dimension: str) -> NDArray[np.float64]:
    """How much of each point's cell lies in the grid: half for a face on a wall, and else all."""
    shares, axis = np.ones(dataset.sizes[dimension]), dimension.removesuffix("_f")
    if "c_grid_axis_shift" in dataset[dimension].attrs:
        usual = "low high" if position_of_faces(dataset, axis) == "outer" else "none"
        walls = dataset[dimension].attrs.get(WALLS_ATTRIBUTE, usual).split()
        shares[[index for index, end in ((0, "low"), (-1, "high")) if end in walls]] = 0.5
    return shares
