"""Makes tsunami_bathymetry.nc from topobathy.npz, a sample data set that ships with Matplotlib.

It covers 48 to 50 degrees north and 126 to 122 degrees west, in cells very near 2430 m square.
"""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.cbook import get_sample_data

CELL = 2430.0

if __name__ == "__main__":
    elevation = get_sample_data("topobathy.npz")["topo"]
    centres = {
        axis: (axis, (np.arange(cells) + 0.5) * CELL, {"units": "m"})
        for axis, cells in zip("yx", elevation.shape, strict=True)
    }
    xr.Dataset(
        {"elevation": (("y", "x"), elevation.astype(np.int16), {"units": "m"})},
        centres,
        {"source": "topobathy.npz, from the sample data of Matplotlib (matplotlib.org)"},
    ).to_netcdf(Path(__file__).with_suffix(".nc"), format="NETCDF3_CLASSIC")
