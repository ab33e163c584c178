"""An xgcm grid that takes its metrics from the measures in an output."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray
import xgcm

from .conventions import AREA, AXES_ATTRIBUTE, MEASURES_ATTRIBUTE, VOLUME, length_along
from .staggering import shares_inside


class MeasuredGrid(xgcm.Grid):  # type: ignore[misc]
    """xgcm has one metric for both derivatives and integrals, and holds each one whole.

    Here an integral has the thickness, and half a cell on a wall or a fold. A derivative has
    neither. A product of tables is worked out only when it is asked for.
    """

    def __init__(self, dataset: xarray.Dataset, coords: dict[str, Any], **options: Any) -> None:
        super().__init__(dataset, coords=coords, **options)
        self._output, self._dimensions = dataset, dict(sorted(coords.items()))
        self._measures = json.loads(dataset.attrs[MEASURES_ATTRIBUTE])
        staggered = [each["center"] for each in self._dimensions.values()]
        self._axes = dataset.attrs.get(AXES_ATTRIBUTE, "").split() or staggered

    def get_metric(self, array: xarray.DataArray, axes: Iterable[str]) -> Any:
        """The weight of each point in an integral along these axes."""
        try:
            return super().get_metric(array, axes)  # one that the user has set
        except KeyError:
            if not set(axes) <= set(self._dimensions):
                raise
        letters, kinds = sorted(axes), self._measures_of(array)
        names = [self._dimensions[letter]["center"] for letter in letters]
        if names == self._axes and VOLUME in kinds:
            return self._measure(array, VOLUME)
        if names == self._axes[:2] and AREA in kinds:
            return self._measure(array, AREA)
        return math.prod(self._length_inside(array, letter) for letter in letters)

    def derivative(self, da: Any, axis: str, **kwargs: Any) -> Any:
        """The difference over the length. As in a model, it is 0 where there is no length."""
        difference = self.diff(da, axis, **kwargs)
        length = self._length(difference, axis)
        return difference / length.where(length > 0, np.inf)

    def _length(self, array: xarray.DataArray, letter: str) -> Any:
        return self._measure(array, length_along(self._dimensions[letter]["center"]))

    def _length_inside(self, array: xarray.DataArray, letter: str) -> Any:
        faces, length = f"{self._dimensions[letter]['center']}_f", self._length(array, letter)
        if faces not in array.dims:
            return length
        return length * xarray.DataArray(shares_inside(self._output, faces), dims=faces)

    def _measures_of(self, array: xarray.DataArray) -> Any:
        """The names of the measures at the array's location. A slice still has its coordinate."""
        fixed = {name for name, each in array.coords.items() if each.ndim == 0}
        if own := fixed & set(array.encoding.get("coordinates", "").split()):
            fixed -= {f"{name}_f" for name in own} | {a for a in fixed if f"{a}_f" in own}
        known = {*array.dims, *fixed}
        return self._measures[max(self._measures, key=lambda at: len(known & set(at.split())))]

    def _measure(self, array: xarray.DataArray, kind: str) -> Any:
        parts = []
        for name in self._measures_of(array)[kind]:
            part = self._output[name].reset_coords(drop=True)
            for lacking in set(part.dims) - set(array.dims):
                if lacking not in array.coords:
                    raise KeyError(f"{name} varies along {lacking}, which the array lacks")
                part = part.sel({lacking: array[lacking].item()}, drop=True)
            parts.append(part)
        return math.prod(parts)
