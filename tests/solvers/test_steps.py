"""The order of a step: stages, constraints, updates and repeats; and steady problems."""

import jax
import numpy as np
import pytest
from support.short_runs import finish
from support.small_models import fields_after, line, model_of, simulate

import halo
from halo import ops

RING = {"x": line(5, periodic=True)}


def stepping(scheme, dt=0.5):
    return {"scheme": scheme, "dt": dt, "steps": 2, "start": 3}


@pytest.mark.parametrize(
    ("scheme", "weights", "times"),
    [
        ("euler", [1], [1]),
        ("ab2", [1], [1]),
        ("rk3", [1, 1 / 4, 2 / 3], [1, 1 / 2, 1]),
        ("rk4", [1 / 2, 1 / 2, 1, 1], [1 / 2, 1 / 2, 1, 1]),
    ],
)
def test_constraints_follow_each_stage_with_its_weight_and_time(scheme, weights, times):
    found = fields_after(
        1,
        RING,
        {"c": {}, "weights": {}, "times": {}},
        tendencies={"c": 1},
        constraints=[{"weights": "10 * weights + stage_dt", "times": "10 * times + t"}],
        time=stepping(scheme),
    )
    np.testing.assert_allclose(found["weights"], np.polyval(0.5 * np.array([1, *weights]), 10))
    np.testing.assert_allclose(found["times"], np.polyval(3 + 0.5 * np.array([0, *times]), 10))


@pytest.mark.parametrize("scheme", ["ab3", "rk3", "rk4"])
def test_the_multiplier_of_a_projection_is_the_pressure(scheme):
    """A force that is a gradient moves nothing, and the pressure is its potential."""
    found = fields_after(
        1,
        RING,
        {"u": {"at": "u"}, "p": {}, "potential": {"initial": "noise(1)"}},
        tendencies={"u": "diff(potential, x)"},
        constraints=[
            {"p": "solve(laplacian(p) == diff(u, x) / stage_dt)"},
            {"u": "u - stage_dt * diff(p, x)"},
        ],
        time=stepping(scheme),
    )
    np.testing.assert_allclose(found["u"], 0, atol=1e-13)
    np.testing.assert_allclose(found["p"], found["potential"] - found["potential"].mean())


def test_updates_follow_the_scheme_and_only_the_constraints_that_they_affect_follow_them():
    found = fields_after(
        1,
        RING,
        {"c": {"initial": 9}, "count": {}, "seen": {}},
        tendencies={"c": -2},
        constraints=[{"c": "min(c, 5)"}, {"count": "count + 1"}],
        updates=[{"seen": "c + 100 * t"}, {"c": "3 * c"}],
        time=stepping("euler"),
    )
    assert {name: each[0] for name, each in found.items()} == {"c": 5, "count": 2, "seen": 304}


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_repeats_nest(backend):
    inner = {"repeat": 3, "updates": [{"c": "shift(c, x, 1) + 1"}]}
    found = fields_after(
        2,
        RING,
        {"c": {"initial": "x"}},
        blocks=2,
        backend=backend,
        updates=[{"repeat": 2, "updates": [inner, {"c": "2 * c"}]}, {"c": "c - mean(c)/2"}],
    )
    c = np.arange(5) + 0.5
    for _ in range(2):
        for _ in range(2):
            c = 2 * (np.roll(c, -3) + 3)
        c = c - c.mean() / 2
    np.testing.assert_allclose(found["c"], c, rtol=1e-14)


def test_a_repeat_is_compiled_once():
    def size(times):
        updates = [{"repeat": times, "updates": [{"c": "c + 0.1 * laplacian(c)"}]}]
        simulation = simulate(RING, {"c": {}}, updates=updates)
        state = jax.eval_shape(simulation.initial_state)
        return len(str(jax.make_jaxpr(lambda state: simulation.advance(state, 1))(state)))

    assert size(900) == size(100)


def test_an_implicit_step_has_its_walls_at_the_end_of_the_step():
    """T = t + x**2/2 satisfies backward Euler exactly, on faces."""
    walls = {"x": {"dirichlet": "t + x**2/2"}}
    found = fields_after(
        2,
        {"x": line(7)},
        {"T": {"at": "u", "initial": "t + x**2/2", "boundary": walls}},
        blocks=3,
        updates=[{"T": "solve(T - dt * laplacian(T) == old(T))"}],
        time=stepping("euler"),
    )
    np.testing.assert_allclose(found["T"], 4 + np.arange(8) ** 2 / 2)


@pytest.mark.parametrize("in_repeat", [False, True])
def test_later_items_see_the_walls_that_a_solve_saw(in_repeat):
    items = [{"T": "solve(laplacian(T) == 0)"}, {"slope": "diff(T, x)"}]
    fields = {"T": {"boundary": {"x": {"dirichlet": "t"}}}, "slope": {"at": "u"}}
    updates = [{"repeat": 2, "updates": items}] if in_repeat else items
    found = fields_after(1, {"x": line(4)}, fields, updates=updates)
    np.testing.assert_allclose(found["T"], 1)
    np.testing.assert_allclose(found["slope"], 0, atol=1e-14)


def test_the_right_side_may_be_a_coordinate():
    found = fields_after(0, RING, {"p": {}}, constraints=[{"p": "solve(2 * p == x)"}])
    np.testing.assert_allclose(found["p"], np.arange(5) / 2 + 0.25)


def test_a_pressure_that_a_second_projection_replaces_is_warned_of(caplog):
    sections = {
        "tendencies": {"u": "x"},
        "constraints": [
            {"p": "solve(laplacian(p) == diff(u, x) / stage_dt)"},
            {"u": "u - stage_dt * diff(p, x)"},
        ],
    }
    fields = {"u": {"at": "u"}, "p": {}, "pressure": {}}
    simulate(RING, fields, **sections, updates=[{"pressure": "p"}, {"u": "u/2"}])
    assert not caplog.text
    simulate(RING, fields, **sections, updates=[{"u": "u/2"}])
    assert "constraints.0.p: the updates change u, so p is solved for again" in caplog.text


def test_the_values_of_an_item_see_the_state_from_before_its_solves():
    found = fields_after(
        1,
        RING,
        {"a": {"initial": 6}, "b": {}},
        define={"twice": "2 * a"},
        updates=[{"a": "solve(twice + a == old(twice))", "b": "a"}],
    )
    assert (found["a"][0], found["b"][0]) == (pytest.approx(4), 6)


def conduction():
    """The flux (1 + T) dT/dx is uniform, so T + T**2/2 is linear."""
    x = ops.symbols("x")
    T = halo.Field(at="u", boundary={"x": halo.Dirichlet(x)})
    flux = (1 + ops.old(ops.avg(T, x))) * ops.diff(T, x)
    return halo.Model(
        halo.Grid(x=halo.Axis(10, (0, 1))),
        fields={"T": T},
        constraints=[halo.Repeat(20, [{T: ops.solve(ops.diff(flux, x) == 0, method="auto")}])],
        output=halo.Output(series={"turns": ops.iterations(T), "left": ops.residual(T)}),
        dtype="float64",
    )


def test_a_steady_problem_has_one_record():
    output = finish(halo.Simulation(conduction(), backend="xla"), "out.zarr")
    np.testing.assert_allclose(output["T"], [np.sqrt(1 + 3 * np.linspace(0, 1, 11)) - 1])
    assert output.turns.values.tolist() == [1]
    assert output.left.values < 1e-13


def test_a_model_with_repeats_and_no_time_is_saved_loaded_and_overridden():
    halo.save(conduction(), "model.yaml")
    assert halo.load("model.yaml") == conduction()
    overrides = {"constraints.0.repeat": 2, "constraints.0.updates.0.T": "solve(T == 1)"}
    changed = halo.load("model.yaml", overrides)
    assert changed.constraints == (halo.Repeat(2, [{"T": "solve(T == 1)"}]),)


def test_a_declared_name_hides_a_built_in_one():
    model = model_of(
        RING,
        {"repeat": {}, "updates": {}, "old": {"initial": 2}},
        parameters={"stage_dt": 5, "solve": 7},
        updates=[{"repeat": "old * stage_dt", "updates": "solve"}],
    )
    simulation = halo.Simulation(model, backend="xla")
    found = simulation.gather(simulation.advance(simulation.initial_state(), 1))
    assert (found["repeat"][0], found["updates"][0]) == (10, 7)


@pytest.mark.parametrize("width", [1e-22, 1e22])
def test_float32_solves_in_any_units(width):
    """The coefficients are 1/width**2, which float32 cannot hold."""
    found = fields_after(
        0,
        {"x": {"cells": 6, "extent": [0, 6 * width]}},
        {"p": {"at": "u", "boundary": {"x": {"dirichlet": 0}}}},
        parameters={"width": width},
        constraints=[{"p": "solve(laplacian(p) == -2 / width**2)"}],
        dtype="float32",
    )
    np.testing.assert_allclose(found["p"], [0, 5, 8, 9, 8, 5, 0], rtol=1e-6)


def test_an_initial_value_that_reads_a_solution_too_early_is_warned_of(caplog):
    fields = {"psi": {}, "v": {"at": "u", "initial": "diff(psi, x)"}}
    simulate(RING, fields, constraints=[{"psi": "solve(laplacian(psi) == x)"}])
    assert "fields.v.initial: this reads psi, which is zero until the constraints" in caplog.text


@pytest.mark.parametrize("method", ["multigrid", pytest.param("krylov", marks=pytest.mark.long)])
def test_a_field_moves_although_each_step_changes_it_by_less_than_the_tolerance(method):
    step = f"solve(T - 0.05 * laplacian(T) == old(T), method={method}, tolerance=1e-4)"
    found = fields_after(
        50,
        {"x": line(8)},
        {"T": {"initial": "288 + cos(pi * x/8)", "boundary": {"x": {"neumann": 0}}}},
        backend="native",
        updates=[{"T": step}],
    )
    decay = (1 + 0.2 * np.sin(np.pi / 16) ** 2) ** -50
    np.testing.assert_allclose(
        found["T"] - 288, decay * np.cos(np.pi * np.arange(0.5, 8) / 8), 1e-2
    )


def test_multigrid_sees_an_anisotropy_that_lies_in_constant_fields():
    fields = {
        "p": {"boundary": {"x": {"neumann": 0}, "y": {"dirichlet": 0}}},
        "along": {"at": "u", "initial": "1e4 * (2 + sin(y))"},
        "across": {"at": "v", "initial": 1e-2},
    }
    flux = "div(x=along * diff(p, x), y=across * diff(p, y))"
    simulation = simulate(
        {"y": line(32), "x": line(64)},
        fields,
        backend="native",
        constraints=[{"p": f"solve({flux} == noise(1))"}],
    )
    assert 1 < simulation.evaluate("iterations(p)", simulation.initial_state()) <= 15
