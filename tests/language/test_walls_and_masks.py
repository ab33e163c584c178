"""Conditions on fields and definitions, and masks."""

import numpy as np
import pytest
from support.small_models import fields_after, line, simulate


@pytest.mark.parametrize("blocks", [1, 2])
def test_fields_and_definitions_have_the_same_ghosts(blocks):
    conditions = {
        "dirichlet": {"x": {"dirichlet": 0}},
        "neumann": {"x": {"neumann": 0}},
        "sloped": {"west": {"neumann": -1}, "east": {"neumann": 1}},
    }
    expected = {"dirichlet": [-2, -1, -4, -3], "neumann": [2, 1, 4, 3], "sloped": [-1, 0, 5, 6]}
    fields = {"bare": {"initial": "x + 0.5"}}
    define = {f"{n}_defined": {"expression": "bare", "boundary": b} for n, b in conditions.items()}
    fields |= {name: {"initial": "bare", "boundary": b} for name, b in conditions.items()}
    for name in (*conditions, *define):
        ghosts = f"where(x < 2, shift({name}, x, -2), shift({name}, x, 2))"
        fields[f"{name}_ghosts"] = {"initial": ghosts}
    found = fields_after(0, {"x": line(4)}, fields, blocks, define=define)
    for name in (*conditions, *define):
        assert found[f"{name}_ghosts"].tolist() == expected[name.removesuffix("_defined")]


def test_a_flux_through_a_wall_needs_no_condition_on_the_field():
    flux = {"west": {"dirichlet": "3 * t"}, "east": {"dirichlet": 1}}
    simulation = simulate(
        {"x": line(7)},
        {"c": {"initial": "x**2"}},
        blocks=3,
        define={"flux": {"expression": "-0.1 * diff(c, x)", "boundary": flux}},
        tendencies={"c": "-diff(flux, x)"},
        time={"dt": 0.5, "steps": 4},
        output={"series": {"total": "integral(c)"}},
    )
    state, series = simulation.record(simulation.initial_state(), 4)
    t = np.arange(5) / 2
    np.testing.assert_allclose(series["total"] - series["total"][0], 1.5 * t**2 - t, atol=1e-12)
    assert simulation.evaluate("flux", state)[::7].tolist() == [6, 1]


def test_a_masked_field_is_zero_whatever_is_computed_or_given_there():
    simulation = simulate(
        {"x": line(5)},
        {
            "depth": {"initial": "x - 2.5", "mask": "depth > 0"},
            "c": {"initial": 1, "mask": "depth"},
        },
        blocks=2,
        tendencies={"c": "2 / depth"},
        time={"dt": 1, "steps": 2, "scheme": "ab2"},
    )
    assert simulation.gather(simulation.initial_state())["depth"].tolist() == [0, 0, 0, 1, 2]
    state = simulation.initial_state({"c": np.array([np.nan, 7, 7, 7, 7])})
    assert simulation.gather(simulation.advance(state, 2))["c"].tolist() == [0, 0, 0, 11, 9]


def test_no_water_flows_in_through_the_masked_part_of_a_wall():
    inflow = {"west": {"dirichlet": 2}, "east": "no_slip"}
    found = fields_after(
        1,
        {"y": line(3), "x": line(3)},
        {"u": {"at": "u", "mask": "y > 1", "boundary": inflow}, "h": {}},
        blocks={"y": 2, "x": 2},
        tendencies={"h": "-diff(u, x)"},
    )
    assert found["u"][:, 0].tolist() == found["h"][:, 0].tolist() == [0, 2, 2]


def test_new_parameters_reach_the_walls_of_a_constant_field():
    simulation = simulate(
        {"x": line(2)},
        {"k": {"boundary": {"x": {"dirichlet": "edge"}}}, "u": {"at": "u"}},
        parameters={"edge": 1},
        updates=[{"u": "avg(k, x)"}],
    )
    state = simulation.advance(simulation.initial_state(), 1, {"edge": 5})
    assert simulation.gather(simulation.advance(state, 1))["u"].tolist() == [5, 0, 5]
