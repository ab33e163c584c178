"""Small float64 models with unit spacing, for tests that know the exact values."""

import numpy as np

import halo


def line(cells, periodic=False):
    return {"cells": cells, "extent": [0, cells], "periodic": periodic}


def model_of(grid, fields, **sections):
    defaults = {"time": {"dt": 1, "steps": 1, "scheme": "euler"}, "dtype": "float64"}
    return halo.Model(grid=grid, fields=fields, **defaults | sections)


def simulate(grid, fields, blocks=1, backend="xla", **sections):
    transport = "serial" if blocks == 1 else "shard_map"
    model = model_of(grid, fields, **sections)
    return halo.Simulation(model, transport=transport, blocks=blocks, backend=backend)


def fields_after(steps, *arguments, **sections):
    simulation = simulate(*arguments, **sections)
    state = simulation.initial_state()
    return simulation.gather(simulation.advance(state, steps) if steps else state)


def values_of(texts, *arguments, **sections):
    """Numbers, or values at points, in the initial state."""
    series = {f"s{n}": text for n, text in enumerate(texts)}
    simulation = simulate(*arguments, **sections, output={"series": series})
    found = simulation.record(simulation.initial_state(), 0)[1]
    return [np.asarray(found[name][0]).tolist() for name in series]
