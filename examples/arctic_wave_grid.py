"""Makes arctic_wave_grid.nc: a tripolar grid with its poles at 50 N, 100 W and 50 N, 80 E."""

from pathlib import Path

import halo

AXES = {
    "y": {"cells": 75, "extent": [15, 90], "fold": True},
    "x": {"cells": 180, "extent": [-100, 260], "periodic": True},
}

if __name__ == "__main__":
    grid = halo.tripolar(AXES, join=50)[["scale_x", "scale_y", "lon", "lat"]]
    small = {name: {"dtype": "float32", "zlib": True} for name in grid}
    grid.to_netcdf(Path(__file__).with_suffix(".nc"), encoding=small)
