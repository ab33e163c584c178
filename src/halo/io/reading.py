"""Opens a run's output for xarray and xgcm."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray


def open_output(path: str | os.PathLike[str]) -> xarray.Dataset:
    import xarray

    return xarray.open_dataset(Path(path), engine="zarr")
