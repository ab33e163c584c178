"""Lets the passes of a sweep follow each other closely, while their rows are still in the cache.

    rows ->   ..........[third]..[second]..[first]..........
                        |<- lag ->|

The front moves along the first axis in bands. In three dimensions it does so once for each tile of
the second axis, and the passes lag along that axis too.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...kernel.graph import Read
from ...kernel.reach import read_reaches
from ...kernel.sweep import Fill, Kernel, Pass

Swap = tuple[str, str]

_BAND_BYTES = 2**20
_TILE_BYTES = 2**20
EVERYTHING = 2**30


def without_renames(kernel: Kernel, stacked: Container[str]) -> tuple[Kernel, list[Swap]]:
    """A kernel that copies nothing, and the swaps of arrays that must then follow it.

    {p: f(p, old), old: p}   ->   {old: f(p, old)}, then swap p and old
    """
    outputs, swaps = dict(kernel.outputs), []
    for name in list(outputs):
        while isinstance(node := outputs.get(name), Read) and node.name != name:
            if node.name not in outputs or name in stacked or node.name in stacked:
                break
            outputs[name] = outputs.pop(node.name)
            swaps.append((name, node.name))
    return replace(kernel, outputs=tuple(outputs.items())), swaps[::-1]


class Lags(NamedTuple):
    """Along one axis, how far behind the front each pass of the first repeat works."""

    passes: tuple[int, ...]
    per_repeat: int


class _Touch(NamedTuple):
    buffer: str
    low: int
    high: int
    writes: bool


def lags_along(axis: int, passes: Sequence[Pass], swaps: Sequence[Swap]) -> Lags:
    """The least lags at which each pass finds its arrays as if those before it had finished."""
    buffer_of = _sharing(swaps)
    touches = [_touches(each, axis, buffer_of) for each in passes]

    def behind(earlier: int, later: int) -> float:
        gaps = [
            b.high - a.low
            for a in touches[earlier]
            for b in touches[later]
            if a.buffer == b.buffer and (a.writes or b.writes)
        ]
        last = passes[earlier].start[axis] + passes[earlier].size[axis] - 1
        return min(max(gaps, default=-math.inf), last - passes[later].start[axis])

    lags: list[int] = []
    every = range(len(passes))
    for later in every:
        lags.append(int(max([0, *(lags[n] + behind(n, later) for n in range(later))])))
    per_repeat = max(0, *(lags[a] + behind(a, b) - lags[b] for a in every for b in every))
    return Lags(tuple(lags), int(per_repeat))


def _sharing(swaps: Sequence[Swap]) -> dict[str, str]:
    """One name for all the arrays that trade places."""
    groups: dict[str, set[str]] = {}
    for a, b in swaps:
        group = groups.get(a, {a}) | groups.get(b, {b})
        groups |= dict.fromkeys(group, group)
    return {name: min(group) for name, group in groups.items()}


def _touches(one: Pass, axis: int, buffer_of: Mapping[str, str]) -> list[_Touch]:
    thickness = len(one.layers) if isinstance(one, Fill) and one.axis == axis else 1
    touches = [_Touch(name, 0, thickness - 1, True) for name in one.written]
    for name, reach in read_reaches(one.roots, len(one.shape)).items():
        touches.append(_Touch(name, reach.low[axis], reach.high[axis], False))
    return [each._replace(buffer=buffer_of.get(each.buffer, each.buffer)) for each in touches]


@dataclass(frozen=True)
class Front:
    lags: tuple[Lags, Lags]
    band: int
    tile: int


def plan_front(
    passes: Sequence[Pass], swaps: Sequence[Swap], row_bytes: int, can_tile: bool
) -> Front:
    """`row_bytes` counts one row of every array."""
    shape, still = passes[0].shape, Lags((0,) * len(passes), 0)
    if len(shape) == 1:
        return Front((still, still), EVERYTHING, EVERYTHING)
    first = lags_along(0, passes, swaps)
    if len(shape) == 2:
        return Front((first, still), max(1, _BAND_BYTES // row_bytes), EVERYTHING)
    # A tile holds the planes that one kernel reads at once.
    reaches = (r for each in passes if isinstance(each, Kernel) for r in _reaches(each))
    planes = 1 + max(reaches, default=0) / 2
    tile = max(8, int(_TILE_BYTES / (planes * row_bytes)))
    second = lags_along(1, passes, swaps)
    if not can_tile or tile >= shape[1]:
        tile, second = EVERYTHING, still
    return Front((first, second), max(1, _BAND_BYTES // (row_bytes * min(tile, shape[1]))), tile)


def _reaches(kernel: Kernel) -> list[int]:
    return [r.high[0] - r.low[0] for r in read_reaches(kernel.roots, len(kernel.shape)).values()]
