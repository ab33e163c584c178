"""A model with many fields, which share their compiled code wherever they are alike."""

import numpy as np

import halo

FIELDS, CELLS, STEPS, DT = 20, 12, 3, 0.1


def test_fields_that_share_their_code_keep_their_own_walls_and_values():
    grid = {axis: {"cells": CELLS, "extent": [0, CELLS]} for axis in "yx"}
    fields = {
        f"c{n}": {
            "initial": f"sin(x / {n + 2}) * y",
            "boundary": {"y": {"dirichlet": n + 1}, "x": {"neumann": 0}},
        }
        for n in range(FIELDS)
    }
    tendencies = {name: f"laplacian({name})" for name in fields}
    time = {"scheme": "euler", "dt": DT, "steps": STEPS}
    model = halo.Model(grid, fields, time, tendencies=tendencies)
    simulation = halo.Simulation(model, transport="serial", blocks=2, backend="native")
    found = simulation.gather(simulation.advance(simulation.initial_state(), STEPS))

    centres = np.arange(CELLS) + 0.5
    for n in range(FIELDS):
        c = np.sin(centres / (n + 2)) * centres[:, None]
        for _ in range(STEPS):
            wide = np.pad(c, 1, mode="edge")
            wide[[0, -1]] = 2 * (n + 1) - wide[[0, -1]]
            c += DT * (wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2] - 4 * c)
        np.testing.assert_allclose(found[f"c{n}"], c, rtol=1e-5, atol=1e-5)
