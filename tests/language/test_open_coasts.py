"""Flather's condition on a sea with coasts, whose depth is an input."""

import numpy as np
import pytest

import halo

DEPTH = np.array([[1.0, 2, 3, 4], [5, 6, 7, 0], [2, 4, 8, 9]])
FLATHER = {"east": {"dirichlet": "sqrt(depth) * u"}}


def sea(u_boundary, h_boundary=FLATHER, level="h"):
    """The velocity is 2 everywhere, and the sea level is 1."""
    u = {"at": "u", "initial": 2, "mask": "avg(wet, x) == 1", "coast": "free_slip"}
    h = {"initial": 1, "mask": "wet", "coast": "free_slip"}
    model = halo.Model(
        halo.Grid(y=halo.Axis(3, (0, 3)), x=halo.Axis(4, (0, 4))),
        inputs={"elevation": -DEPTH},
        fields={"h": h | {"boundary": h_boundary}, "u": u | {"boundary": u_boundary}},
        define={"depth": "-elevation", "wet": "depth > 0", "level": level},
        tendencies={"u": "-diff(level, x)"},
        time=halo.Time(dt=0.1, steps=1),
    )
    return halo.Simulation(model, transport="shard_map", blocks={"x": 2}, backend="xla")


def test_an_input_on_centres_stands_for_its_edge_in_a_value_that_reads_a_field():
    simulation = sea({"east": {"neumann": 0}})
    on_the_wall = simulation.evaluate("avg(h, x)", simulation.initial_state())[:, -1]
    np.testing.assert_allclose(on_the_wall, [4, 0, 6], rtol=1e-6)


@pytest.mark.parametrize(
    "where", [{}, {"h_boundary": {}, "level": {"expression": "h", "boundary": FLATHER}}]
)
def test_a_wall_that_only_a_coast_closes_gets_a_warning_whose_remedies_end_it(where, caplog):
    sea({}, **where)
    [said] = caplog.messages
    assert "reads u on the high side of x, which is closed" in said
    assert "`boundary: {x: {high: {neumann: 0}}}`" in said
    caplog.clear()
    for condition in ({"neumann": 0}, "free_slip"):
        sea({"x": {"high": condition}}, **where)
    assert not caplog.messages
