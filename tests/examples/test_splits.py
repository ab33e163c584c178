"""Every example gives its serial result on an uneven split, under shard_map and mpi4jax."""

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
    "sod": ("x", {"grid.x.cells": 151}),
    "riemann": ("y", {"grid.x.cells": 60, "grid.y.cells": 71}),
    "tsunami": ("y", {}),
    "mountain": ("x", {"grid.x.cells": 15, "grid.y.cells": 8}),
    "ekman_layer": ("z", {"grid.z.cells": 15}),
    "cooling_can": ("r", {"grid.r.cells": 7, "grid.z.cells": 8}),
    "arctic_wave": ("y", {}),
    "inversion": ("x", {}),
    "closure": ("x", {}),
    "floats": ("y", {"grid.x.cells": 20, "grid.y.cells": 45, "points.floats.x": 1795e3}),
    "lid_driven_cavity": ("x", {"grid.x.cells": 13, "grid.y.cells": 12}),
    "taylor_green": ("y", {"grid.x.cells": 6, "grid.y.cells": 7, "grid.z.cells": 6}),
    "cylinder": ("y", {"grid.x.cells": 44, "grid.y.cells": 11}),
    "two_layer_qg": ("x", {"grid.x.cells": 15, "grid.y.cells": 8}),
    "rayleigh_benard": ("z", {"grid.x.cells": 16, "grid.z.cells": 9}),
    "lock_exchange": ("x", {"grid.x.cells": 15, "grid.z.cells": 6}),
    "tidal_bay": ("y", {"grid.x.cells": 12, "grid.y.cells": 7}),
    "pml": ("x", {"grid.x.cells": 25, "grid.y.cells": 20}),
}
LONG = (
    "closure",
    "floats",
    "munk_gyre",
    "yee_cavity",
    "square_wave",
    "sod",
    "riemann",
    "tsunami",
    "mountain",
    "ekman_layer",
    "cooling_can",
    "lid_driven_cavity",
    "taylor_green",
    "cylinder",
    "two_layer_qg",
    "rayleigh_benard",
    "lock_exchange",
    "tidal_bay",
    "pml",
)


def outcome(name, transport):
    axis, overrides = CASES[name]
    how = {"transport": transport, "blocks": {axis: 1 if transport == "serial" else 2}}
    if name == "inversion":
        example = runpy.run_path(EXAMPLES / "inversion.py")
        simulation = halo.Simulation(example["wave_model"](cells=27), backend="native", **how)
        velocity = np.full((27, 27), 2e3, "float32")
        wavelet = example["ricker"](simulation.model.time, width=25, delay=30)
        return {"traces": np.asarray(jax.jit(example["survey"](simulation, 3))(velocity, wavelet))}
    if name == "closure":
        example = runpy.run_path(EXAMPLES / "closure.py")
        model, external = example["burgers"](33, closed=True), {"closure": example["network"]}
        simulation = halo.Simulation(model, backend="native", external=external, **how)
        weights = example["untrained"]() | {"outer": np.full((3, 16), 0.002, "float32")}
        start = np.sin(2 * np.pi * np.arange(33, dtype="float32") / 33) / 4
        return {"u": np.asarray(example["history"](simulation, start, {"closure": weights}))}
    model = halo.load(EXAMPLES / f"{name}.yaml", overrides)
    assert model.grid[axis].cells % 2
    simulation = halo.Simulation(model, backend="native", **how)
    state, series = simulation.record(simulation.initial_state(), 60)
    return simulation.gather(state) | {name: np.asarray(each) for name, each in series.items()}


def outcomes(transport, are_long):
    return {name: outcome(name, transport) for name in CASES if (name in LONG) == are_long}


def test_no_example_is_left_out():
    # The jet and the ocean have tests of their own.
    assert {path.stem for path in EXAMPLES.glob("*.yaml")} - set(CASES) == {
        "shallow_water",
        "ocean",
    }


@pytest.mark.parametrize("are_long", [False, pytest.param(True, marks=pytest.mark.long)])
def test_an_uneven_split_gives_the_serial_bits(are_long):
    """Ranks start slowly, so one test takes many examples."""
    serial = outcomes("serial", are_long)
    assert all(any(values.any() for values in each.values()) for each in serial.values())
    assert all(np.isfinite(values).all() for each in serial.values() for values in each.values())
    np.testing.assert_equal(outcomes("shard_map", are_long), serial)
    for rank in on_ranks(2, outcomes, "mpi4jax", are_long, timeout=600):
        np.testing.assert_equal(rank, serial)
