"""Random models with fewer axes and coupled walls agree with a NumPy oracle, across splits.

HALO_RANDOM_MODELS makes the long run take every seed up to that number.
"""

import os

import jax
import numpy as np
import pytest
from support.numpy_columns import NumpyColumns
from support.random_basins import ColumnBasin
from support.random_columns import STEPS, ColumnModel
from support.random_model import STAGES

import halo

SHAPES = ("box", "stretched", "sphere", "scaled", "fold", "stretched", "box")
KINDS = ("plain", "repeat", "solves", "repeat", "deep", "whole repeat", "plain", "repeat")
QUICK, QUICK_BASINS = (26, 56), (12,)
MORE, MORE_BASINS = (0, 13, 18, 21, 23, 38, 67, 131), (2, 8, 9)
if count := int(os.environ.get("HALO_RANDOM_MODELS", 0)):
    MORE = MORE_BASINS = range(count)


def draw(seed):
    scheme, shape, kind = list(STAGES)[seed % 6], SHAPES[seed % 7], KINDS[seed % 11 % 8]
    if kind in ("deep", "whole repeat"):
        return ColumnModel(seed, scheme, 2, "box" if shape == "fold" else shape, kind)
    return ColumnModel(seed, scheme, (3, 2, 3, 2)[seed % 5 % 4], shape, kind)


def draw_basin(seed):
    return ColumnBasin(seed, ("euler", "ab2")[seed % 2], (2, 3, 2, 2)[seed % 4], KINDS[seed % 3])


def fields_of(data, blocks, backend, transport="serial"):
    simulation = halo.Simulation(
        halo.Model(**data), transport=transport, blocks=blocks, backend=backend
    )
    state, series = simulation.record(simulation.initial_state(), STEPS)
    return simulation.gather(state) | jax.device_get(series)


def expected_of(data):
    oracle = NumpyColumns(data)
    rows = oracle.run()
    fields = {name: oracle.stored(name, rows[name][-1]) for name in data["fields"]}
    return fields | {"total": rows["total"].reshape(STEPS + 1, -1)[:, 0]}


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert np.isfinite(values).all()
        np.testing.assert_allclose(found[name], values, 1e-9, 1e-9, err_msg=name, strict=True)


def cases(quick, more):
    return [*quick, *(pytest.param(n, marks=pytest.mark.long) for n in more if n not in quick)]


@pytest.mark.parametrize("seed", cases(QUICK, MORE))
def test_a_random_model_agrees_with_numpy(seed):
    drawn = draw(seed)
    print(drawn.blocks, drawn.data | {"inputs": list(drawn.data["inputs"])})
    backend = "native" if seed % 3 == 2 and seed not in QUICK else "xla"
    found = fields_of(drawn.data, drawn.blocks, backend, ("shard_map", "serial")[seed % 2])
    assert_close(found, expected_of(drawn.data))
    if backend == "native":
        np.testing.assert_equal(found, fields_of(drawn.data | {"run": {}}, 1, backend))
    if seed not in QUICK:
        jax.clear_caches()  # or the compiled programs of many models fill the memory


@pytest.mark.parametrize("seed", cases(QUICK_BASINS, MORE_BASINS))
def test_a_basin_within_coasts_has_the_values_that_numpy_finds_within_walls(seed):
    drawn = draw_basin(seed)
    print(drawn.blocks, drawn.with_land())
    found = fields_of(drawn.with_land(), drawn.blocks, "xla", "shard_map")
    at_sea = {name: drawn.sea_of(name, values) for name, values in found.items()}
    assert_close(at_sea, expected_of(drawn.data))


def test_the_seeds_cover_every_feature():
    kinds = ("dirichlet", "neumann", "robin")
    assert set().union(*(draw(seed).features() for seed in (*QUICK, *MORE))) >= {
        *(*SHAPES, *KINDS, "2 axes", "3 axes", "constraints"),
        *("sum", "mean", "integral", "amin", "amax", "cumint", "edge"),
        *(f"{kind} on {points}" for kind in kinds for points in ("centres", "faces")),
        *("a stencil along a wall", "a wall of fewer axes"),
        *("a wall that reads a wall's face", "a wall that reads its unknown"),
    }
