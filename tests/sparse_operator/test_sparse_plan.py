"""The plan from index sets, followed by hand in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import halo
from halo.sparse.ownership import Ownership
from halo.sparse.plan import plan_indices


@st.composite
def index_sets(draw):
    size, blocks = draw(st.integers(1, 25)), draw(st.integers(1, 7))
    owners = draw(st.lists(st.integers(0, blocks - 1), min_size=size, max_size=size))
    order = draw(st.permutations(range(size)))
    owned = [[n for n in order if owners[n] == rank] for rank in range(blocks)]
    return owners, owned, [draw(st.lists(st.integers(0, size - 1), max_size=15)) for _ in owned]


@given(index_sets())
def test_each_block_gets_what_it_reads_once_in_the_fewest_rounds(sets):
    owners, owned, reads = sets
    plan = plan_indices(Ownership(owned, len(owners)), reads)
    picked = [
        [mine[at] if at < len(mine) else None for at in picks]
        for mine, picks in zip(owned, plan.picks, strict=True)
    ]
    for rank, wanted in enumerate(reads):
        buffer = picked[rank][: plan.copied]
        for each in plan.rounds:
            source, start = each.sources[rank], len(buffer)
            sent = [None] * len(picked[0]) if source < 0 else picked[source]
            buffer += sent[start : start + each.elements]
        assert [buffer[at] for at in plan.arrivals[rank]] == wanted
        assert sorted(n for n in buffer if n is not None) == sorted(set(wanted))

    for each in plan.rounds:
        senders = each.sources[each.sources >= 0]
        assert len(set(senders)) == len(senders)
    pairs = {(owners[n], rank) for rank, wanted in enumerate(reads) for n in wanted}
    links = np.array([pair for pair in pairs if pair[0] != pair[1]], int).reshape(-1, 2)
    assert len(plan.rounds) == max(np.bincount(ends, minlength=1).max() for ends in links.T)


def test_long_messages_share_a_round():
    owned = Ownership([[0, 1, 2], [3, 4, 5], [6, 7, 8]], 9)
    assert str(plan_indices(owned, [[3, 4, 5, 6], [0, 6, 7], [0, 1, 2, 3]])).splitlines() == [
        "blocks: 3, rounds: 2, ghosts: 11, sent: 12",
        "round 1, padded to 3: 1>0 (3), 2>1 (2), 0>2 (3)",
        "round 2, padded to 1: 2>0 (1), 0>1 (1), 1>2 (1)",
    ]


@pytest.mark.parametrize(
    ("owned", "reads", "message"),
    [
        ([[0, 1], [1, 2]], [[], []], "entry 1 has 2 owners"),
        ([[0], [2]], [[], []], "entry 1 has 0 owners"),
        ([[0, 1], [2]], [[], [0, 3]], "block 1 reads has 3 at position 1"),
        ([[0, 1], [2]], [[-1], []], "block 0 reads has -1"),
        ([[0, 1], [2]], [[]], "2 blocks own entries, and 1 read them"),
    ],
)
def test_wrong_index_sets_are_refused(owned, reads, message):
    with pytest.raises(halo.InputError, match=message):
        plan_indices(Ownership(owned, 3), reads)
