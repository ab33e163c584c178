"""A constant field's ghosts are filled once, and nothing may spoil them afterwards."""

import numpy as np
import pytest

import halo


@pytest.mark.parametrize(("at", "blocks", "ghost"), [("v", 1, 9), ("q", 2, 10)])
def test_the_ghost_at_the_end_of_a_dirichlet_wall_keeps_its_value(at, blocks, ghost):
    model = halo.Model(
        grid={"y": {"cells": 2, "extent": [0, 2]}, "x": {"cells": 5, "extent": [0, 5]}},
        fields={
            "c": {"at": at, "boundary": {"y": {"dirichlet": 8}, "x": {"neumann": 1}}},
            "copy": {"at": at},
        },
        updates=[{"copy": "shift(c, x, 1)"}],
        time={"dt": 1, "steps": 1},
    )
    simulation = halo.Simulation(model, transport="serial", backend="xla", blocks={"x": blocks})
    copy = simulation.gather(simulation.advance(simulation.initial_state(), 1))["copy"]
    np.testing.assert_array_equal(copy[:, -1], [ghost, ghost - 8, ghost])
