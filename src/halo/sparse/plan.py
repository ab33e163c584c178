"""The exchange plan for irregular neighbours: rounds of permutations, as plain data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from ..errors import InputError
from ..parallel.decomposition import Table
from .ownership import Ownership, checked_indices

NOWHERE = np.iinfo(np.int32).max
"""Pads a table of indices. It is beyond any array, so a read gives zero and a write is dropped."""


@dataclass(frozen=True, eq=False)
class Round:
    """`sources[rank]` sends `counts[rank]` entries to `rank`; -1 is nobody."""

    sources: Table
    counts: Table

    @property
    def elements(self) -> int:
        """The length of each message, padding included."""
        return int(self.counts.max())


@dataclass(frozen=True, eq=False)
class IndexPlan:
    """Gives each block a buffer of what it reads: its own entries, then each round's message."""

    copied: int
    rounds: tuple[Round, ...]
    picks: Table
    """By rank: where in its block to find what it copies, then what it sends in each round."""
    arrivals: tuple[Table, ...]
    """By rank: where in its buffer to find each entry that it reads."""

    def __str__(self) -> str:
        lines, read, sent = [], 0, 0
        for number, each in enumerate(self.rounds, 1):
            takers = np.flatnonzero(each.sources >= 0)
            pairs = ", ".join(f"{each.sources[n]}>{n} ({each.counts[n]})" for n in takers)
            lines.append(f"round {number}, padded to {each.elements}: {pairs}")
            read, sent = read + each.counts.sum(), sent + each.elements * len(takers)
        total = f"blocks: {len(self.picks)}, rounds: {len(lines)}, ghosts: {read}, sent: {sent}"
        return "\n".join([total, *lines])


def plan_indices(owned: Ownership, reads: Sequence[ArrayLike]) -> IndexPlan:
    """`reads` has the global indices that each block reads, in any order, repeated or not."""
    blocks = owned.blocks
    if len(reads) != blocks:
        raise InputError(f"{blocks} blocks own entries, and {len(reads)} read them")
    wanted, repeats = [], []
    for rank, given in enumerate(reads):
        indices = checked_indices(f"what block {rank} reads", given, owned.size)
        places, inverse = np.unique(owned.places[indices], return_inverse=True)
        cuts = np.searchsorted(places, np.arange(1, blocks) * owned.capacity)
        wanted.append(np.split(places % owned.capacity, cuts))
        repeats.append(inverse)

    counts = np.array([[len(part) for part in row] for row in wanted])  # [taker, owner]
    own = Round(np.arange(blocks), counts.diagonal())
    rounds = tuple(_schedule(counts - np.diag(own.counts)))
    length = sum(each.elements for each in (own, *rounds))
    picks, starts = np.full((blocks, max(length, 1)), NOWHERE), np.zeros_like(counts)
    start = 0
    for each in (own, *rounds):
        for taker in np.flatnonzero(each.sources >= 0):
            owner = each.sources[taker]
            picks[owner, start : start + counts[taker, owner]] = wanted[taker][owner]
            starts[taker, owner] = start
        start += each.elements

    shifts = starts - (counts.cumsum(axis=1) - counts)
    arrivals = tuple(
        (np.arange(row.sum()) + np.repeat(shift, row))[inverse]
        for row, shift, inverse in zip(counts, shifts, repeats, strict=True)
    )
    return IndexPlan(picks.shape[1] - length + own.elements, rounds, picks, arrivals)


def _schedule(counts: Table) -> Iterator[Round]:
    """As few rounds as the busiest block has messages, with the long messages together.

    Some matching always serves all of the busiest senders and takers (König's theorem).
    """
    left = counts.copy()
    while (pending := left > 0).any():
        taking, sending = pending.sum(axis=1, keepdims=True), pending.sum(axis=0, keepdims=True)
        most = max(taking.max(), sending.max())
        urgency = (taking == most).astype(int) + (sending == most)
        weights = pending * (urgency + left / (left.sum() + 1))
        takers, sources = linear_sum_assignment(weights, maximize=True)
        sizes = left[takers, sources]
        left[takers, sources] = 0
        yield Round(np.where(sizes > 0, sources, -1), sizes)
