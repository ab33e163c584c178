"""In a boundary value each field stands for its edge, unless a reduction names the wall's axis."""

import logging

import numpy as np
import pytest

import halo

GRID = {"z": {"cells": 3, "extent": [0, 3]}, "x": {"cells": 4, "extent": [0, 4], "periodic": True}}
T = np.arange(12.0).reshape(3, 4) ** 2


def on_the_top(value):
    fields = {"T": {}, "w": {"at": "w", "boundary": {"top": {"dirichlet": value}}}}
    simulation = halo.Simulation(halo.Model(GRID, fields, dtype="float64"), backend="xla")
    return simulation.gather(simulation.initial_state({"T": T}))["w"][-1]


@pytest.mark.parametrize(
    ("value", "expected", "is_ambiguous"),
    [
        ("mean(T)", T[-1].mean(), True),
        ("T - mean(T * z, x)", T[-1] - 3 * T[-1].mean(), False),
        ("mean(T, z, x)", T.mean(), False),
        ("integral(T, z)", T.sum(0), False),
    ],
)
def test_a_reduction_covers_the_wall_or_the_axes_named(value, expected, is_ambiguous, caplog):
    with caplog.at_level(logging.WARNING, "halo"):
        np.testing.assert_allclose(on_the_top(value), expected, rtol=1e-14)
    assert ("Write mean(..., z, x) for the whole grid" in caplog.text) == is_ambiguous
