"""Which block holds each entry of a vector, and where."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..parallel.decomposition import Table


class Ownership:
    """Each block stores its `owned` global indices in the order given, then slack."""

    def __init__(self, owned: Sequence[ArrayLike], size: int, capacity: int = 1) -> None:
        self.owned = [
            checked_indices(f"what block {rank} owns", indices, size)
            for rank, indices in enumerate(owned)
        ]
        self.size, self.blocks = size, len(owned)
        self.counts = np.array([len(indices) for indices in self.owned])
        self.capacity = max(capacity, int(self.counts.max()))
        owners = np.bincount(np.concatenate(self.owned), minlength=size)
        if (wrong := np.flatnonzero(owners != 1)).size:
            raise InputError(
                f"entry {wrong[0]} has {owners[wrong[0]]} owners", "Give each to exactly one block."
            )
        self.places = np.empty(size, np.int64)
        """For each global index, `rank * capacity` plus its index in the block."""
        for rank, indices in enumerate(self.owned):
            self.places[indices] = rank * self.capacity + np.arange(len(indices))


def checked_indices(what: str, given: ArrayLike, limit: int) -> Table:
    """A list of whole numbers from 0 to below `limit`."""
    try:
        indices = np.asarray(given)
    except ValueError:
        raise InputError(f"{what} is ragged", "Give a flat list of integers.") from None
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise InputError(
            f"{what} has shape {indices.shape} and dtype {indices.dtype}",
            "Give a list of integers.",
        )
    if indices.size and (indices.min() < 0 or indices.max() >= limit):
        at = np.flatnonzero((indices < 0) | (indices >= limit))[0]
        raise InputError(
            f"{what} has {indices[at]} at position {at}, which is out of range",
            f"Use numbers from 0 to {limit - 1}.",
        )
    return indices.astype(np.int64, copy=False)
