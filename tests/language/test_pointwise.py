"""What the table of primitives cannot show: signs, ties, the host's expressions, and splits."""

import numpy as np
import pytest

import halo

GRID = {"y": {"cells": 5, "extent": [-1, 1]}, "x": {"cells": 43, "extent": [-4, 4]}}
EVERY = (
    "c % 0.3 + c % -0.7 + floor(3 * c) + clip(c, -0.2, 0.4) + asin(c) + 2 * acos(c) + atan(c)"
    " + atan2(c, x) + sinh(c) + cosh(c)"
)


def in_numpy(c, x):
    steps = c % 0.3 + c % -0.7 + np.floor(3 * c) + np.clip(c, -0.2, 0.4)
    angles = np.arcsin(c) + 2 * np.arccos(c) + np.arctan(c) + np.arctan2(c, x)
    return steps + angles + np.sinh(c) + np.cosh(c)


@pytest.mark.optimised
@pytest.mark.parametrize("backend", ["native", "xla"])
def test_float32_agrees_with_numpy_on_any_split(backend):
    model = halo.Model(GRID, {"c": {}}, {"dt": 1, "steps": 1}, updates=[{"c": EVERY}])
    c = np.random.default_rng(0).uniform(-1, 1, (5, 43)).astype("float32")

    def updated(**how):
        simulation = halo.Simulation(model, backend=backend, **how)
        return simulation.gather(simulation.advance(simulation.initial_state({"c": c}), 1))["c"]

    whole, split = updated(transport="serial"), updated(transport="shard_map", blocks={"x": 3})
    np.testing.assert_allclose(whole, in_numpy(c, (np.arange(43) - 21) * 8 / 43), atol=1e-5)
    np.testing.assert_allclose(split, whole, rtol=0, atol=0 if backend == "native" else 1e-5)


def test_a_far_time_and_a_face_on_a_jump_are_not_spoilt_by_rounding():
    grid = {"x": {"cells": 10, "extent": [0, 1]}}
    fields = {
        "phase": {"initial": "t % 60"},
        "number": {"at": "u", "initial": "floor(x / 0.1)"},
        "rest": {"at": "u", "initial": "x % 0.1"},
    }
    simulation = halo.Simulation(halo.Model(grid, fields, {"dt": 1, "steps": 0, "start": 1e9 + 1}))
    values = simulation.gather(simulation.initial_state())
    np.testing.assert_array_equal(values["phase"], 41)
    np.testing.assert_array_equal(values["number"], np.arange(11))
    np.testing.assert_allclose(values["rest"], 0, atol=1e-15)


def test_they_work_in_a_geometry_and_leave_their_names_free():
    model = halo.Model(
        GRID,
        {"floor": {"initial": "floor(clip)"}},
        parameters={"clip": 2.5},
        geometry={"scale": {"x": "cosh(asin(clip(y, 0, 0))) + 7 % 4"}},
    )
    simulation = halo.Simulation(model)
    assert simulation.evaluate("integral(floor)", simulation.initial_state()) == pytest.approx(128)
