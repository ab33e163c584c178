"""External functions, moving points and `replace`, where they meet walls, land and solves."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.small_models import line, model_of, simulate
from support.taylor import assert_passes_taylor_test

import halo

GRID = {"y": line(7), "x": line(8)}
WEIGHTS = {"f": 0.7}


def with_f(supplied, fields, blocks=1, **sections):
    """f(a) is 0.7 * sqrt(a), which has no value in the ghosts below x = 0."""
    sections |= {"external": ["f"]} if supplied else {"define": {"f(a)": "0.7 * sqrt(a)"}}
    external = {"f": lambda weight, a: weight * jnp.sqrt(a)} if supplied else None
    model = model_of(GRID, fields, **sections)
    return halo.Simulation(
        model, transport="serial", backend="xla", blocks=blocks, external=external
    )


def assert_acts_as_the_formula(fields, blocks=1, **sections):
    written, sim = with_f(False, fields, **sections), with_f(True, fields, blocks, **sections)
    np.testing.assert_allclose(
        sim.gather(sim.advance(sim.initial_state(weights=WEIGHTS), 2))["c"],
        written.gather(written.advance(written.initial_state(), 2))["c"],
        rtol=1e-9,
    )


@pytest.mark.parametrize("value", ["f(x + 3)", "f(x + 3 + t)"])
def test_an_external_function_on_a_wall_reaches_the_corners_of_every_block(value):
    walls = {"y": {"dirichlet": value}, "x": {"dirichlet": value.replace("x", "y")}}
    mixed = {"c": "avg(avg(c, x, y), x, y)"}
    updates = [mixed, {"repeat": 2, "updates": [mixed]}]
    assert_acts_as_the_formula({"c": {"boundary": walls}}, {"x": 3, "y": 2}, updates=updates)


def test_an_external_function_on_a_wall_may_have_no_value_in_the_ghosts():
    walls = {"y": {"dirichlet": "f(x)"}, "x": {"neumann": 0}}
    sim = with_f(True, {"c": {"boundary": walls}}, updates=[{"c": "c + laplacian(c) / 9"}])

    def cost(weights):
        return sim.evaluate("sum(c**3)", sim.advance(sim.initial_state(weights=weights), 2))

    assert_passes_taylor_test(cost, WEIGHTS)


@pytest.mark.parametrize(
    "left",
    [
        "div(x=f(x + 1) * diff(c, x), y=f(y + 1) * diff(c, y)) - c",
        "laplacian(c) - (f(x) + f(y)) * c",
        "laplacian(c) + (f(x) - 1) * avg(diff(c, x), x) - c",
    ],
)
def test_a_solve_does_not_take_an_external_function_of_a_coordinate_for_a_constant(left):
    fields = {"c": {"boundary": {"x": {"dirichlet": 0}, "y": {"dirichlet": 0}}}}
    updates = [{"c": f"solve({left} == x * y, tolerance=1e-13)"}]
    assert_acts_as_the_formula(fields, updates=updates)


def with_constraint(constraint, wall=0, mask=None, **values):
    values = {"k": 1.0, "level": 1.0, "x": 2.0} | values
    return simulate(
        {"x": line(6)},
        {
            "c": {"boundary": {"x": "no_slip"}, "mask": mask},
            "e": {"boundary": {"x": {"dirichlet": wall}}},
        },
        parameters={"k": values["k"]},
        inputs={"level": halo.Data(array=np.full(11, values["level"]), dims=["time"])},
        points={"p": {"x": values["x"]}},
        constraints=[{"c": constraint}],
        time={"dt": 1, "steps": 10},
    )


@pytest.mark.parametrize(
    ("how", "replaced", "declared"),
    [
        ({"wall": "k"}, {"parameters": {"k": 3.0}}, {"k": 3.0}),
        ({"wall": "level"}, {"inputs": {"level": np.full(11, 3.0)}}, {"level": 3.0}),
        (
            {"mask": "x > k", "constraint": "solve(laplacian(c) == 1)"},
            {"parameters": {"k": 3.0}},
            {"k": 3.0},
        ),
        ({"constraint": "sum(sample(x, p))"}, {"points": {"p": {"x": 5.0}}}, {"x": 5.0}),
    ],
)
def test_replace_applies_a_constraint_that_depends_on_what_it_does_not_name(
    how, replaced, declared
):
    how = {"constraint": "laplacian(e)"} | how
    sim, other = with_constraint(**how), with_constraint(**how, **declared)
    np.testing.assert_allclose(
        sim.gather(sim.replace(sim.initial_state(), **replaced))["c"],
        other.gather(other.initial_state())["c"],
    )


@pytest.mark.parametrize("scheme", ["rk3", "rk4"])
def test_a_stage_sees_the_coordinates_of_points_that_have_wrapped(scheme):
    velocity = {"x": "where(x < 8, 1, 100)"}
    sim = simulate(
        {"x": line(8, periodic=True)},
        {"c": {}},
        points={"p": {"x": [7.1, 7.9], "velocity": velocity}},
        time={"dt": 1, "steps": 1, "scheme": scheme},
    )
    found = sim.evaluate("sample(x, p)", sim.advance(sim.initial_state(), 1))
    np.testing.assert_allclose(found, [0.1, 0.9])


@pytest.mark.parametrize(
    ("field", "update"),
    [
        ({"initial": "x", "mask": "x > 2"}, "f(c)"),
        ({"initial": "x", "mask": "x > 2", "coast": "free_slip"}, "c + laplacian(f(c - 1)) / 9"),
        ({"initial": "x - 2"}, "where(c > 0, f(c), c)"),
    ],
)
def test_values_of_an_external_function_that_are_not_used_spoil_no_gradient(field, update):
    sim = with_f(True, {"c": field}, {"x": 3}, updates=[{"c": update}])
    start = sim.gather(sim.initial_state(weights=WEIGHTS))

    def cost(point):
        return sim.evaluate("sum(c**3)", sim.advance(sim.initial_state(**point), 2))

    assert_passes_taylor_test(cost, {"weights": WEIGHTS, "fields": start})


def test_an_external_function_runs_once_unless_it_is_differentiated():
    sim = with_f(True, {"c": {"initial": "x"}}, updates=[{"c": "f(c)"}])
    step = jax.jit(lambda state: sim.advance(state, 3)).lower(sim.initial_state(weights=WEIGHTS))
    assert step.compile().as_text().count(" sqrt(") == 1
