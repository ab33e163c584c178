"""How far each pass of a sweep must keep behind the front, to find its arrays as it expects."""

from __future__ import annotations

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...kernel.graph import offset_along
from ...kernel.reach import read_reaches
from ...kernel.sweep import Fill, Pass, Scatter

Swap = tuple[str, str]
Gaps = NDArray[np.float64]

_MOST_ADJUSTMENTS = 8


class Lags(NamedTuple):
    """Along one axis, how far behind the front each pass of the first repeat works."""

    passes: tuple[int, ...]
    per_repeat: int


class _Touch(NamedTuple):
    """The reads or the writes of one array by one pass."""

    number: int
    first: NDArray[np.int64]
    last: NDArray[np.int64]
    """The corners of the pass's region."""
    offsets: NDArray[np.int64]
    writes: bool


def least_lags(passes: Sequence[Pass], swaps: Sequence[Swap], repeats: int) -> list[Lags]:
    """For each axis but the last, lags at which a pass sees those before it as finished."""
    ndim, buffer_of = len(passes[0].shape), _sharing(swaps)
    by_buffer = defaultdict(list)
    for number, each in enumerate(passes):
        for name, touch in _touches(number, each):
            by_buffer[buffer_of.get(name, name)].append(touch)

    gaps = np.full((ndim, len(passes), len(passes)), -np.inf)
    for touches in by_buffer.values():
        for a, b in itertools.product(touches, repeat=2):
            if (a.writes or b.writes) and (repeats > 1 or a.number < b.number):
                gaps[:, a.number, b.number] = np.maximum(gaps[:, a.number, b.number], _gap(a, b))
    return [_closest(along) for along in gaps[:-1]]


def _sharing(swaps: Sequence[Swap]) -> dict[str, str]:
    """One name for all the arrays that trade places."""
    groups: dict[str, set[str]] = {}
    for a, b in swaps:
        group = groups.get(a, {a}) | groups.get(b, {b})
        groups |= dict.fromkeys(group, group)
    return {name: min(group) for name, group in groups.items()}


def _touches(number: int, one: Pass) -> Iterator[tuple[str, _Touch]]:
    ndim, first = len(one.shape), np.array(one.start)
    region, written = (number, first, first + one.size - 1), [(0,) * ndim]
    if isinstance(one, Fill):
        written = [offset_along(one.axis, n, ndim) for n in range(len(one.layers))]
    for name in one.written:
        yield name, _Touch(*region, np.array(written), writes=True)
    for name, reach in read_reaches(one.roots, ndim).items():
        yield name, _Touch(*region, np.array(list(reach.offsets)), writes=False)
    if isinstance(one, Scatter):
        yield one.values, _Touch(*region, np.array(written), writes=False)


def _gap(earlier: _Touch, later: _Touch) -> Gaps:
    """Along each axis, the least lag between two passes. It is -inf if they share no point."""
    steps = later.offsets - earlier.offsets[:, None]
    furthest = earlier.last - later.first
    meet = ((earlier.first - later.last <= steps) & (steps <= furthest)).all(axis=-1)
    if not meet.any():
        return np.full(len(furthest), -np.inf)
    if not later.writes:  # A kernel may read a value as soon as its stencil's head gets there.
        steps = np.broadcast_to(steps.max(axis=1, keepdims=True), steps.shape)
    return np.minimum(steps[meet].max(axis=0), furthest).astype(float)


def _closest(gaps: Gaps) -> Lags:
    """The lags that keep the repeats closest together, given the gap from each pass to each."""

    def lags_at(per_repeat: float) -> Gaps | None:
        across = gaps - per_repeat
        needed = np.where(np.tri(len(gaps), dtype=bool), across, gaps)
        lags = np.zeros(len(gaps))
        for _ in range(_MOST_ADJUSTMENTS):
            before = lags.copy()
            for n in range(len(gaps)):
                lags[n] = max(lags[n], (lags + needed[:, n]).max())
            if (lags == before).all():
                return lags
        return None

    enough = int(gaps.max(axis=0, initial=0).sum() + gaps.max(initial=0))
    per_repeat = bisect.bisect(range(enough), False, key=lambda n: lags_at(n) is not None)
    lags = lags_at(per_repeat)
    assert lags is not None
    return Lags(tuple(map(int, lags)), per_repeat)
