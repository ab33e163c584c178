"""Reads data as a model has matched it, without compiling anything."""

import numpy as np
import xarray as xr

import halo
from halo.grid.axes import point_count
from halo.model import program_of

from .small_models import model_of

EAST, NORTH = {"units": "degrees_east"}, {"units": "degrees_north"}
SPHERE = {"geometry": {"sphere": 1}}


def span(cells, low, high, periodic=False):
    return {"cells": cells, "extent": [low, high], "periodic": periodic}


def centres(cells, low, high):
    return low + (np.arange(cells) + 0.5) * (high - low) / cells


def on_earth(latitudes, longitudes, seed=0):
    """Random values, along dimensions that only their units explain."""
    values = np.random.default_rng(seed).normal(size=(len(latitudes), len(longitudes)))
    coords = {"ROW": ("ROW", latitudes, NORTH), "COLUMN": ("COLUMN", longitudes, EAST)}
    return xr.DataArray(values, coords, ("ROW", "COLUMN"), "a")


def matched(grid, source, sections=None, **options):
    """`source` is a file's name or an array."""
    data = halo.Data(**{"file" if isinstance(source, str) else "array": source}, **options)
    sections = dict(sections or {})
    inputs = sections.pop("inputs", {}) | {"a": data}
    return program_of(model_of(grid, {"h": {}}, inputs=inputs, **sections)).inputs["a"]


def every_index(grid, match):
    places = zip(halo.Grid(**grid).axes, match.dimensions.place, strict=True)
    return [np.arange(point_count(axis, bool(on_faces))) for axis, on_faces in places]


def on_grid(grid, source, sections=None, **options):
    """All of an input's values."""
    match = matched(grid, source, sections, **options)
    return match.read(every_index(grid, match), slice(None), np.float64)
