"""The time-stepping schemes, and updates."""

import numpy as np
import pytest
from support.small_models import fields_after, line, simulate

GRID = {"x": line(1, periodic=True)}


def history(steps, tendency, initial=1, **time):
    simulation = simulate(
        GRID,
        {"c": {"initial": initial}},
        tendencies={"c": tendency},
        time={"steps": steps, **time},
        output={"series": {"value": "sum(c)"}},
    )
    return np.asarray(simulation.record(simulation.initial_state(), steps)[1]["value"])


@pytest.mark.parametrize(
    ("scheme", "order"), [("euler", 1), ("ab2", 2), ("ab3", 3), ("rk3", 3), ("rk4", 4)]
)
def test_a_scheme_has_its_order(scheme, order):
    # The solution, t + t**4, has no curvature at first, so that ab3's start costs it no order.
    tendency = "1 + 4 * t**3 + sin(t + t**4 - c)"
    coarse, fine = (
        history(steps, tendency, initial=0, scheme=scheme, dt=1 / steps)[-1] - 2
        for steps in (64, 128)
    )
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.15)


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ({"scheme": "ab2"}, [1, 1 / 2, 3 / 8, 7 / 32, 19 / 128]),
        ({"scheme": "ab2", "epsilon": 0.5}, [1, 1 / 2, 1 / 2, 1 / 4, 1 / 4]),
        ({"scheme": "ab3"}, [1, 1 / 2, 3 / 8, 9 / 64]),
        ({"scheme": "rk3"}, [1, 29 / 48]),
        ({"scheme": "rk4"}, [1, 233 / 384]),
    ],
)
def test_a_scheme_has_its_coefficients(time, expected):
    np.testing.assert_allclose(history(len(expected) - 1, "-c", dt=0.5, **time), expected, 1e-14)


def test_walls_are_taken_at_the_time_of_each_stage():
    fields = {
        "u": {"at": "u", "boundary": {"x": {"dirichlet": "t**2"}}},
        "c": {},
    }
    time = {"scheme": "rk3", "start": 1, "dt": 1, "steps": 2}
    found = fields_after(2, {"x": line(1)}, fields, tendencies={"c": "avg(u, x)"}, time=time)
    assert found["c"] == pytest.approx([26 / 3])  # Simpson's rule is exact here
    assert found["u"].tolist() == [9, 9]


def test_an_item_of_updates_assigns_at_once_and_later_items_see_it():
    found = fields_after(
        1,
        GRID,
        {"a": {"initial": 1}, "b": {"initial": 2}, "c": {}},
        updates=[{"a": "b", "b": "a"}, {"c": "10*a + b + t"}],
        time={"dt": 1, "steps": 1, "start": 100},
    )
    assert [found[name].item() for name in "abc"] == [2, 1, 121]
