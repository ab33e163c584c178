"""The mpi4jax transport on real ranks. They start slowly, so one job does everything."""

import numpy as np
import pytest
from support import small_channel
from support.folded import folds_and_transposes
from support.known_answers import KNOWN_ANSWERS
from support.ranks import on_ranks

import halo
from halo import testing
from halo.parallel.transport import load_transport


def fails_on_the_second_rank_alone(case):
    from mpi4py import MPI

    assert MPI.COMM_WORLD.Get_rank() != 1 or case.grid["x"].cells < 5, "only rank 1 minds"


def counterexample(transport):
    """The domain holds a lambda, which cannot be pickled, yet every rank must get each case."""
    field = halo.Field(boundary={"x": lambda wall: wall.mirror})
    domain = halo.Domain(halo.Grid(x=halo.Axis(8, (0, 1))), {"a": field}, transport=transport)
    with pytest.raises(AssertionError) as caught:
        testing.check(domain, properties=[fails_on_the_second_rank_alone])
    return str(caught.value)


def on_this_rank():
    mpi = load_transport("mpi4jax")
    everyone = mpi({"x": 4})
    rank, results = everyone.process, {"answers": 0}
    with pytest.raises(halo.InputError, match="mpiexec -n 6"):
        mpi({"y": 2, "x": 3})
    results["counterexample"] = counterexample("mpi4jax")
    results["cases"] = testing.check(
        transport="mpi4jax", examples=2, seed=1, properties=[testing.equals_oracle]
    )
    # Most ranks first: one that skipped ahead would spin on a core that the others need.
    for function, blocks in sorted(KNOWN_ANSWERS.values(), key=lambda pair: -pair[1]):
        if rank < blocks:
            function(mpi.among(blocks), blocks)
            results["answers"] += 1
    everyone.allgather(None)
    if rank < 3:
        testing.check_transport(mpi.among(3), {"x": 3}, examples=0)
        folds_and_transposes(mpi.among(3), {"x": 3})
    if rank < 2:
        results["cases"] += testing.check(transport=mpi.among(2), examples=1, seed=2)
        results["derivatives"] = small_channel.transformed(
            small_channel.split_loss(mpi.among(2), {"y": 2})
        )
    everyone.allgather(None)
    return results


def test_known_answers_conformance_derivatives_and_drawn_cases():
    ranks = on_ranks(4, on_this_rank)
    assert (ranks[0]["answers"], ranks[0]["cases"]) == (len(KNOWN_ANSWERS), 3)

    expected = small_channel.transformed(small_channel.whole_loss)
    for rank in ranks[:2]:
        np.testing.assert_allclose(rank["derivatives"], expected, rtol=1e-10, atol=1e-12)

    (message,) = {rank["counterexample"] for rank in ranks}
    assert "only rank 1 minds" in message
    assert "cells=5" in message
