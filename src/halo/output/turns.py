"""Two processes that write one chunk at once lose data, so the blocks that share one take turns."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ..parallel.storage import Storage
from ..program.windows import Span, Window


def turns_along(
    storage: Storage, window: Window, axis: int, chunks: Iterable[tuple[bool, int]]
) -> list[int]:
    """A turn for each block along an axis.

    `chunks` says of each array whether it is on faces, and how long its chunks are.
    """
    touched: list[set[tuple[bool, int, int]]] = [
        set() for _ in range(storage.decomposition.counts[axis])
    ]
    for on_faces, size in chunks:
        counts, starts = storage.points(axis, on_faces), storage.decomposition.offsets[axis]
        whole = Span(0, int(counts.sum()), int(counts.sum()))
        span = window.get((storage.grid.names[axis], on_faces), whole)
        for own, start, count in zip(touched, starts, counts, strict=False):
            for _, part in span.kept(slice(int(start), int(start + count))):
                places = range(part.start // size, (part.stop - 1) // size + 1)
                own.update((on_faces, size, place) for place in places)
    turns, taken = [], set[tuple[int, tuple[bool, int, int]]]()
    for own in touched:
        turn = next(n for n in itertools.count() if taken.isdisjoint((n, each) for each in own))
        taken.update((turn, each) for each in own)
        turns.append(turn)
    return turns
