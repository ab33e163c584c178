"""A basin that masks cut out has the values of the same basin within real walls."""

import jax
import numpy as np
import pytest
from support.numpy_model import NumpyModel
from support.random_coasts import Basins
from support.random_model import STEPS

import halo

GRIDS = ("box", "stretched", "sphere", "box", "poles", "scaled", "fold")
SCHEMES = ("euler", "updates", "ab2", "rk3")
FEW, MANY = range(3), range(3, 14)


def draw(seed):
    axes, deep = (2, 1, 2, 3, 2)[seed % 5], seed % 8 == 6
    return Basins(seed, SCHEMES[seed % len(SCHEMES)], axes, deep, GRIDS[seed % len(GRIDS)])


def run(data, **how):
    simulation = halo.Simulation(halo.Model(**data), transport="serial", **how)
    state, series = simulation.record(simulation.initial_state(), STEPS)
    return simulation.gather(state) | series


def assert_close(found, expected, name):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found, expected, 1e-9, 1e-9, err_msg=name, strict=True)


@pytest.mark.parametrize("seed", [*FEW, *(pytest.param(n, marks=pytest.mark.long) for n in MANY)])
def test_a_masked_basin_equals_a_walled_one(seed):
    drawn = draw(seed)
    print(drawn.blocks, drawn.spans, drawn.data | {"inputs": list(drawn.data["inputs"])})
    found = run(drawn.data, blocks=drawn.blocks, backend=("xla", "xla", "native")[seed % 3])
    walled = {box: NumpyModel(drawn.walled(box)).run() for box in drawn.boxes()}
    for name in "ab":
        expected = np.zeros_like(found[name])
        for box, values in walled.items():
            corner, last = np.transpose(box)[0], values[name][-1]
            expected[tuple(map(slice, corner, corner + last.shape))] = last
        assert_close(found[name], expected, name)
    for name, combine in {"integral": np.sum, "amin": np.min}.items():
        assert_close(found[name], combine([each[name] for each in walled.values()], 0), name)
    if seed in MANY:
        jax.clear_caches()
