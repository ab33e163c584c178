"""Lets the passes of a sweep follow each other closely, while their rows are still in the cache.

    rows ->   ..........[third]..[second]..[first]..........
                        |<- lag ->|

The front moves along the first axis in bands, with as many repeats behind it as the cache holds.
In three dimensions it does so once for each tile of the second axis, and the passes lag along that
axis too. Each such crossing is a *leg*, and threads can take several legs at once, one behind the
other.
"""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from ...kernel.graph import Read
from ...kernel.reach import read_reaches
from ...kernel.sweep import Fill, Kernel, Pass
from .caches import host_caches
from .lags import Lags, Swap, least_lags

_NARROWEST_TILE = 8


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


@dataclass(frozen=True)
class Front:
    lags: tuple[Lags, Lags]
    band: int
    depth: int
    """The most repeats in one leg."""
    clearance: int
    """The layers that a leg keeps behind the one before, beyond the lag of its repeats."""
    tiled: range
    """Where the front is along the second axis while the first repeat's kernels are at work."""
    tiles: int
    most_tiles: int
    """More than `tiles` serve only to give each thread a leg."""


def plan_front(
    passes: Sequence[Pass], swaps: Sequence[Swap], repeats: int, row_bytes: int, lanes: int
) -> Front:
    """`row_bytes` counts one row of every array."""
    shape, still, caches = passes[0].shape, Lags((0,) * len(passes), 0), host_caches()
    if len(shape) == 1:
        return Front((still, still), shape[0], 1, shape[0], range(1), 1, 1)
    first, second, *_ = *least_lags(passes, swaps, repeats), still
    kernels = {n: each for n, each in enumerate(passes) if isinstance(each, Kernel)}
    span = max((_span(each, 0) for each in kernels.values()), default=0)

    tiled, tiles, most_tiles, rows = range(1), 1, 1, math.prod(shape[1:-1])
    if len(shape) == 3 and kernels and all(map(_can_tile, kernels.values())):
        n, last = kernels.popitem()
        start = last.start[1] + (second.passes[n] + min(second.passes)) // 2
        tiled = range(start, start + last.size[1])
        most_tiles = max(1, len(tiled) // max(_NARROWEST_TILE, second.per_repeat))
        # A tile holds the planes that one kernel reads at once.
        tile_bytes = (1 + span / 2) * row_bytes * len(tiled)
        tiles = min(most_tiles, math.ceil(tile_bytes / max(caches.own, caches.share / 8)))

    layer_bytes = row_bytes * rows / tiles
    band, depth = max(1, int(max(caches.own, caches.share / 16) / layer_bytes)), repeats
    while depth > 2:
        layers = min(shape[0], depth * first.per_repeat + span + band)
        if layers * layer_bytes <= caches.share:
            break
        depth = -(-depth // 2)
    clearance = max(0, max(first.passes) - first.per_repeat) + _stray_layers(passes, lanes)
    return Front((first, second), band, depth, clearance, tiled, tiles, most_tiles)


def _can_tile(kernel: Kernel) -> bool:
    """Tiles change the order of the rows, on which reading an array beside its update relies."""
    reaches = read_reaches(kernel.roots, len(kernel.shape))
    updated = [reaches[name] for name in kernel.written if name in reaches]
    return not any(any(offset[:-1]) for each in updated for offset in each.offsets)


def _span(kernel: Kernel, axis: int) -> int:
    """The distance between the furthest points that a kernel reads for one of its own."""
    widths = [each.widths[axis] for each in read_reaches(kernel.roots, len(kernel.shape)).values()]
    return sum(map(max, zip(*widths, strict=True)))


def _stray_layers(passes: Sequence[Pass], lanes: int) -> int:
    """How far apart two threads must work, so that neither stores where the other does.

    A kernel starts early by its stencil's span, and its vectors run over the ends of rows. There it
    stores what it has just loaded, which would undo another thread's store in between.
    """
    shape, strays = passes[0].shape, [0]
    for each in passes:
        if isinstance(each, Kernel):
            beyond_rows = 2 * lanes + _span(each, len(shape) - 1)
            if len(shape) == 3:
                beyond_rows += _span(each, 1) * shape[2]
            strays.append(_span(each, 0) + math.ceil(beyond_rows / math.prod(shape[1:])))
        elif isinstance(each, Fill) and each.axis == 0:
            strays.append(len(each.layers))
    return 2 * max(strays)
