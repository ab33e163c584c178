"""Every example gives its serial result on an uneven split, under shard_map and mpi4jax."""

import functools
import runpy

import jax
import numpy as np
import pytest
from support import EXAMPLES
from support.ranks import on_ranks

import halo

# The axis to cut in two, and what makes its cells odd in number and the grid small.
CASES = {
    "kelvin_wave": ("y", {"grid.x.cells": 25, "grid.y.cells": 25}),
    "munk_gyre": ("x", {"grid.x.cells": 25, "grid.y.cells": 10}),
    "acoustic": ("x", {"grid.x.cells": 25, "grid.y.cells": 20, "points.source.x": 100}),
    "yee_cavity": ("y", {"grid.y.cells": 31}),
    "heat": ("z", {"grid.x.cells": 9, "grid.y.cells": 9, "grid.z.cells": 9}),
    "square_wave": ("x", {"grid.x.cells": 51}),
    "tsunami": ("y", {}),
    "mountain": ("x", {"grid.x.cells": 15, "grid.y.cells": 8}),
    "ekman_layer": ("z", {"grid.z.cells": 15}),
    "cooling_can": ("r", {"grid.r.cells": 7, "grid.z.cells": 8}),
    "arctic_wave": ("y", {}),
    "inversion": ("x", {}),
}
LONG = (
    "munk_gyre",
    "yee_cavity",
    "square_wave",
    "tsunami",
    "mountain",
    "ekman_layer",
    "cooling_can",
)
REDUCED = {"volume", "error", "mass", "average"}


def outcome(name, transport):
    axis, overrides = CASES[name]
    how = {"transport": transport, "blocks": {axis: 1 if transport == "serial" else 2}}
    if name == "inversion":
        example = runpy.run_path(EXAMPLES / "inversion.py")
        simulation = halo.Simulation(example["wave_model"](cells=27), backend="native", **how)
        traces = jax.jit(example["survey"](simulation, 3))(np.full((27, 27), 2e3, "float32"))
        return {"traces": np.asarray(traces)}
    model = halo.load(EXAMPLES / f"{name}.yaml", overrides)
    assert model.grid[axis].cells % 2
    simulation = halo.Simulation(model, backend="native", **how)
    state, series = simulation.record(simulation.initial_state(), 60)
    return simulation.gather(state) | {name: np.asarray(each) for name, each in series.items()}


def outcomes(transport, are_long):
    return {name: outcome(name, transport) for name in CASES if (name in LONG) == are_long}


@functools.cache
def under_mpi(are_long):
    return on_ranks(2, outcomes, "mpi4jax", are_long)


def test_no_example_is_left_out():
    # The jet has tests of its own.
    assert {path.stem for path in EXAMPLES.glob("*.yaml")} - set(CASES) == {"shallow_water"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.long if name in LONG else ()) for name in CASES]
)
def test_an_uneven_split_gives_the_serial_result(name):
    serial = outcome(name, "serial")
    assert any(values.any() for values in serial.values())
    for split in (outcome(name, "shard_map"), *(rank[name] for rank in under_mpi(name in LONG))):
        for key, expected in serial.items():
            if key not in REDUCED:
                np.testing.assert_array_equal(split[key], expected, key)
            else:
                # The Kelvin wave's volume is a sum of large terms that cancel.
                size = 1e12 if (name, key) == ("kelvin_wave", "volume") else abs(expected).max()
                round_off = 100 * np.finfo(expected.dtype).eps * size
                np.testing.assert_allclose(split[key], expected, 0, round_off, err_msg=key)
