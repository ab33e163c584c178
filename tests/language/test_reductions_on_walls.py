"""In a boundary value each field stands for its edge, unless a reduction names the wall's axis."""

import logging

import numpy as np
import pytest
from support.small_models import fields_after, line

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
        ("x / integral(x)", np.arange(0.5, 4) / 8, False),
        ("integral(z)", 3 * 4, False),
    ],
)
def test_a_reduction_covers_the_wall_or_the_axes_named(value, expected, is_ambiguous, caplog):
    with caplog.at_level(logging.WARNING, "halo"):
        np.testing.assert_allclose(on_the_top(value), expected, rtol=1e-14)
    assert ("Write mean(..., z, x) for the whole grid" in caplog.text) == is_ambiguous


def face_in_the_east(value, grid, fields, axes=None, **sections):
    face = {"at": "u", "axes": axes, "boundary": {"east": {"dirichlet": value}}}
    return fields_after(0, grid, fields | {"u": face}, **sections)["u"][..., -1]


@pytest.mark.parametrize(
    ("value", "axes", "expected"),
    [
        ("integral(1)", None, 3 * 2),
        ("integral(1)", ["y", "x"], 2),
        ("edge(T * x, z, high)", None, (2.5 + 3.5) * 4),
        ("edge(cumint(T * x, z, low), z, high)", None, (4.5 + 3 * 3.5) * 4),
        ("edge(T * other, z, high)", None, (2.5 + 3.5) * 4),
    ],
)
def test_a_function_along_a_wall_has_the_wall_s_axes_and_coordinate(value, axes, expected):
    grid = {"z": line(3), "y": line(2), "x": line(4)}
    fields = {"T": {"initial": "z + x"}, "other": {"at": "u", "initial": "x"}}
    np.testing.assert_allclose(face_in_the_east(value, grid, fields, axes), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("value", "degrees"),
    [
        ("integral(T, x)", 40),
        ("mean(T, x) * integral(1, x)", 40),
        ("avg(cumint(T, x, low), x)", np.arange(5, 40, 10)),
    ],
)
def test_a_function_along_a_wall_on_the_sphere_has_the_wall_s_lengths(value, degrees):
    grid = {"y": {"cells": 3, "extent": [0, 60]}, "x": {"cells": 4, "extent": [0, 40]}}
    fields = {"T": {"initial": "y"}, "v": {"at": "v", "boundary": {"north": {"dirichlet": value}}}}
    north = fields_after(0, grid, fields, geometry={"sphere": 2})["v"][-1]
    np.testing.assert_allclose(north, 50 * np.radians(degrees), rtol=1e-14)


def test_the_wall_of_a_line_is_one_point():
    assert face_in_the_east("integral(T)", {"x": line(4)}, {"T": {"initial": "x"}}) == 3.5


def test_beside_a_field_an_input_on_the_centres_stands_for_its_edge():
    inputs, fields = {"H": np.array([1.0, 4, 9, 16])}, {"T": {"initial": "x"}}
    assert face_in_the_east("sqrt(H) * T", {"x": line(4)}, fields, inputs=inputs) == 4 * 3.5


@pytest.mark.parametrize("sides", [0, "-h"])
def test_a_stencil_without_corners_needs_no_condition_for_what_a_wall_reads(sides):
    walls = {"west": "free_slip", "east": {"dirichlet": "u"}, "y": {"neumann": sides}}
    fields = {"h": {"boundary": walls}, "u": {"at": "u", "initial": "y"}}
    h = fields_after(1, {"y": line(3), "x": line(4)}, fields, updates=[{"h": "laplacian(h)"}])["h"]
    np.testing.assert_equal(h, [[0, 0, 0, 1], [0, 0, 0, 3], [0, 0, 0, 5]])
