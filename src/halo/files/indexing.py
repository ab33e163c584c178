"""Takes an array's values at lists of indices, with as few reads and copies as it can."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
_MOST_RUNS = 3
_MOST_STRETCHES = 6


def covering_runs(indices: Indices) -> list[slice]:
    """A few slices that cover the indices. On a periodic axis, a block may need both ends."""
    distinct = np.unique(indices)
    steps = np.diff(distinct)
    breaks = np.flatnonzero(steps > 1)
    if len(breaks) >= _MOST_RUNS:
        widest = np.argmax(steps)
        breaks = np.array([widest] if steps[widest] > 2 * np.median(steps) else [], int)
    return [slice(int(run[0]), int(run[-1]) + 1) for run in np.split(distinct, breaks + 1)]


def covered(runs: Sequence[slice]) -> Indices:
    return np.concatenate([np.arange(run.start, run.stop) for run in runs])


def taken(values: NDArray[Any], indices: Sequence[Indices]) -> NDArray[Any]:
    """As `values[np.ix_(*indices)]`, but by slices, which are far faster. It may be a view."""
    stretches = []
    for axis, along in enumerate(indices):
        if (found := _stretches(along)) is None:
            values, found = values.take(along, axis), [(slice(None), slice(None))]
        stretches.append(found)
    shape = tuple(map(len, indices))
    if all(len(each) == 1 for each in stretches):
        slices: tuple[Any, ...] = (*(each[0][1] for each in stretches), ...)
        view = values[slices]
        if view.shape == shape:
            return view
    result = np.empty(shape, values.dtype)
    for parts in itertools.product(*stretches):
        targets, sources = zip(*parts, strict=True)
        result[targets] = values[sources]
    return result


def _stretches(indices: Indices) -> list[tuple[slice, slice]] | None:
    """Where the indices have one step: that part of them, and the same as a slice.

    None if there are many such parts.
    """
    found: list[tuple[slice, slice]] = []
    start = 0
    while start < len(indices):
        if len(found) == _MOST_STRETCHES:
            return None
        steps = np.diff(indices[start:])
        changes = np.flatnonzero(steps != steps[:1])
        stop = start + 1 + int(changes[0] if changes.size else steps.size)
        first, step = int(indices[start]), int(steps[0]) if steps.size else 0
        end = int(indices[stop - 1]) + (-1 if step < 0 else 1)
        found.append((slice(start, stop), slice(first, end if end >= 0 else None, step or 1)))
        start = stop
    return found
