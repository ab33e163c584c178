"""The jet on every transport, back end and split: its values and its messages."""

import functools
from typing import NamedTuple

import jax
import numpy as np
import pytest
from support import EXAMPLES, compiled_loop, numpy_jet
from support.ranks import on_ranks

import halo

pytestmark = pytest.mark.optimised

NY, NX, DT, STEPS = 23, 37, 200, 60
SPLITS = {"1": (1, 1), "3x1": (3, 1), "2x2": (2, 2), "2x3": (2, 3)}
QUICK = {"serial": ["1"], "shard_map": ["3x1", "2x3"], "mpi4jax": ["2x2"]}
BACKENDS = ("native", "xla")


class Result(NamedTuple):
    fields: dict
    program: str
    stored_points: int


def simulate(transport, backend, split):
    settings = {"grid.y.cells": NY, "grid.x.cells": NX, "time.dt": DT, "dtype": "float64"}
    model = halo.load(EXAMPLES / "shallow_water.yaml", settings)
    blocks = dict(zip("yx", SPLITS[split], strict=True))
    simulation = halo.Simulation(model, transport=transport, backend=backend, blocks=blocks)
    state = simulation.initial_state()
    advance = jax.jit(simulation.advance).lower(state, STEPS).compile()
    return simulation.gather(advance(state, STEPS)), advance.as_text(), state.fields["h"].size


def simulate_on_this_rank(split):
    return {backend: simulate("mpi4jax", backend, split) for backend in BACKENDS}


@functools.cache
def launch(split):
    return on_ranks(int(np.prod(SPLITS[split])), simulate_on_this_rank, split)


@functools.cache
def results(transport, backend, split):
    """What each process saw."""
    if transport == "mpi4jax":
        return [Result(*rank[backend]) for rank in launch(split)]
    return [Result(*simulate(transport, backend, split))]


def most_messages(program):
    return max(map(compiled_loop.messages, compiled_loop.loops(program)))


def test_the_reference_moves_far_more_than_the_tolerance():
    start, end = numpy_jet.initial(NY, NX), numpy_jet.run(NY, NX, DT, STEPS)
    assert all(abs(end[name] - start[name]).max() > 1e-2 for name in "huv")


# One test for each launch, so that parallel workers do not repeat it.
@pytest.mark.parametrize(
    ("transport", "split"),
    [
        pytest.param(transport, split, marks=[] if split in quick else pytest.mark.long)
        for transport, quick in QUICK.items()
        for split in SPLITS
    ],
)
def test_the_jet_agrees_with_numpy_and_sends_two_messages_per_split_axis(transport, split):
    expected = numpy_jet.run(NY, NX, DT, STEPS)
    unsplit = results("serial", "native", "1")[0].fields
    split_axes = sum(count > 1 for count in SPLITS[split])

    for backend in BACKENDS:
        for fields, program, stored_points in results(transport, backend, split):
            for name in "huv":
                np.testing.assert_allclose(fields[name], expected[name], rtol=0, atol=1e-11)
                if backend == "native":
                    assert fields[name].tobytes() == unsplit[name].tobytes()
            if transport != "serial":
                assert most_messages(program) == 2 * split_axes
            if (transport, backend) == ("mpi4jax", "native"):
                for loop in compiled_loop.loops(program):
                    assert compiled_loop.large_results(loop, stored_points) == []
