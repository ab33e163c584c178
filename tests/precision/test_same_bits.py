"""What is worked out in float64 has the same bits in every block, and at any depth of blocking."""

import jax
import numpy as np
import pytest

import halo

pytestmark = pytest.mark.optimised  # it is the optimiser that fuses a product into a sum


@pytest.mark.parametrize("blocks", [1, 3])
def test_float64_coordinates_are_those_of_the_output(blocks):
    jax.config.update("jax_enable_x64", True)
    low, high = 1.193, 32.97449601791463
    grid, fields = {"x": {"cells": 37, "extent": [low, high]}}, {"u": {"at": "u", "initial": "x"}}
    model = halo.Model(grid, fields, {"dt": 1, "steps": 0}, dtype="float64")
    simulation = halo.Simulation(model, transport="shard_map", blocks=blocks, backend="xla")
    expected = np.append(low + np.arange(37) * ((high - low) / 37), high)
    np.testing.assert_array_equal(simulation.gather(simulation.initial_state())["u"], expected)


def test_float32_results_are_the_same_on_any_split_even_where_terms_cancel():
    def run(blocks, steps_per_exchange):
        model = halo.Model(
            {"x": {"cells": 211, "extent": [5400000.1, 5400003.4]}},
            {"c": {"initial": "(exp((x - 5400000) * 1e-9) - 1) * 1e9"}, "d": {}},
            {"dt": 0.013, "steps": 9, "start": 1e9},
            tendencies={"d": "sin(0.7 * (x - 5400001) - 0.3 * t) + tanh(x * 0.1 - 540000) - d"},
            run={"steps_per_exchange": steps_per_exchange},
        )
        simulation = halo.Simulation(model, transport="shard_map", blocks=blocks, backend="native")
        return simulation.gather(simulation.advance(simulation.initial_state(), 9))

    np.testing.assert_equal(run(3, 4), run(1, 1))
