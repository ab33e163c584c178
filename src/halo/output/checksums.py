"""Checksums of arrays that do not depend on how the array is cut into parts.

The checksums of the parts add up to that of the whole. So each process sums what it holds, and a
later run can check the total on any other split.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from .shares import Region, slabs, within

_MODULUS = 2**64
_SCRAMBLER = 0x9E3779B97F4A7C15  # any large odd number with irregular bits


class Checked(TypedDict):
    """The checksum of an array's first `length` records or samples."""

    length: int
    checksum: int


def checksum(region: Region, values: NDArray[Any]) -> int:
    """The sum of each value's bits, times a weight for its place along each axis."""
    total = 0
    for part in slabs(region):
        sums = values[within(part, region)].view(f"u{values.itemsize}")
        if values.itemsize == 8:  # a round number has only high bits, which a product would lose
            sums = sums ^ (sums >> 32)
        for axis in reversed(range(len(part))):
            sums = np.einsum("...i,i", sums, _weights(axis, part[axis]))
        total += int(sums)
    return total % _MODULUS


def _weights(axis: int, span: slice) -> NDArray[np.uint64]:
    """They are odd, so that a change to any one value changes the sum."""
    offset = (axis + 1) << 40
    weights = np.arange(offset + span.start, offset + span.stop, dtype=np.uint64)
    weights *= _SCRAMBLER
    weights ^= weights >> 29
    weights |= 1
    return weights


def add_up(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """The checksum of each named array, from those of its parts."""
    totals: dict[str, int] = {}
    for part in parts:
        for name, each in part.items():
            totals[name] = (totals.get(name, 0) + each) % _MODULUS
    return totals
