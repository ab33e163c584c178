"""The range of values that a picture shows, and their colours."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import matplotlib

from ..errors import InputError, suggest

LAND = "0.6"  # grey

Range = tuple[float, float]
"""The least and the greatest value of the data."""


@dataclass(frozen=True)
class Scale:
    """What `--vmin`, `--vmax` and `--cmap` ask for. The data decides the rest."""

    vmin: float | None = None
    vmax: float | None = None
    cmap: str | None = None

    def __post_init__(self) -> None:
        for option, limit in (("--vmin", self.vmin), ("--vmax", self.vmax)):
            if limit is not None and not math.isfinite(limit):
                raise InputError(f"{option} is {limit}", "Give a finite number, or leave it out.")
        if self.vmin is not None and self.vmax is not None and self.vmin >= self.vmax:
            raise InputError(
                f"--vmin {self.vmin:.12g} is not below --vmax {self.vmax:.12g}",
                "Give --vmin the smaller number. To reverse the colours, add _r to the name of "
                "the colour map, as in --cmap viridis_r.",
            )
        if self.cmap is not None and self.cmap not in matplotlib.colormaps:
            raise InputError(
                f"matplotlib has no colour map '{self.cmap}'",
                suggest(self.cmap, matplotlib.colormaps),
            )

    def limits(self, values: Range) -> Range:
        """The limits that were given, and those of the data for the others."""
        low = values[0] if self.vmin is None else self.vmin
        high = values[1] if self.vmax is None else self.vmax
        if low >= high and (self.vmin, self.vmax) != (None, None):
            given, other = ("--vmin", "--vmax") if self.vmax is None else ("--vmax", "--vmin")
            raise InputError(
                f"{given} leaves no range, since the values run from {values[0]:.6g} "
                f"to {values[1]:.6g}",
                f"Give {other} too, or leave out {given}.",
            )
        return low, high

    def colours(self, values: Range, has_land: bool) -> dict[str, Any]:
        """The arguments for matplotlib's images."""
        reach = self._reach_from_zero(values)
        low, high = (-reach, reach) if reach else self.limits(values)
        colours = matplotlib.colormaps[self.cmap or ("RdBu_r" if reach else "viridis")]
        return {
            "cmap": colours.with_extremes(bad=LAND) if has_land else colours,
            "vmin": low,
            "vmax": high,
        }

    def _reach_from_zero(self, values: Range) -> float | None:
        """How far the colours run to each side, if zero is in their neutral middle."""
        if self.vmin is not None and self.vmax is not None:
            return self.vmax if self.vmin == -self.vmax else None
        low, high = values
        if min(-low, high) <= 0.05 * (high - low):  # no fair part of the range on each side
            return None
        # As in xarray, a single limit holds on both sides.
        if self.vmin is not None:
            return -self.vmin if self.vmin < 0 else None
        if self.vmax is not None:
            return self.vmax if self.vmax > 0 else None
        return max(-low, high)
