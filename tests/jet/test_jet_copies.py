"""An exchange costs the surface: with `native`, the compiled loop copies no whole field.

mpi4jax is checked in test_jet_agreement.py, where its ranks are running already.
"""

import jax
import pytest
from support import EXAMPLES, compiled_loop

import halo

pytestmark = pytest.mark.optimised

NY, NX = 721, 1441  # uneven on every split, and large enough to tell a deep halo from a field


def copies(transport, y, x):
    model = halo.load(EXAMPLES / "shallow_water.yaml", {"grid.y.cells": NY, "grid.x.cells": NX})
    blocks = {"y": y, "x": x}
    simulation = halo.Simulation(model, transport=transport, backend="native", blocks=blocks)
    state = jax.eval_shape(simulation.initial_state)
    loops = compiled_loop.loops(jax.jit(simulation.advance).lower(state, 10).compile().as_text())
    assert loops
    a_block = NY // y * (NX // x)
    return [line for loop in loops for line in compiled_loop.large_results(loop, a_block)]


@pytest.mark.parametrize(("transport", "y", "x"), [("serial", 1, 1), ("shard_map", 2, 3)])
def test_no_whole_field_is_copied(transport, y, x):
    assert copies(transport, y, x) == []


def test_a_copy_would_be_seen():
    def swap(a, b):
        return jax.lax.fori_loop(0, 9, lambda _, pair: (pair[1], pair[0].at[0].add(1)), (a, b))

    array = jax.ShapeDtypeStruct((50, 50), "float32")
    (loop,) = compiled_loop.loops(jax.jit(swap).lower(array, array).compile().as_text())
    assert any(" copy(" in line for line in compiled_loop.large_results(loop, 2500))
