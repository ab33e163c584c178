"""The two examples of Euler's equations."""

import numpy as np
import pytest
from support import EXAMPLES, shock_tube

import halo


def at_the_end(name, overrides=None):
    model = halo.load(EXAMPLES / f"{name}.yaml", overrides)
    return halo.Simulation(model, transport="serial").run("out.zarr", progress=False).isel(time=-1)


@pytest.mark.parametrize("name", ["sod", "riemann"])
def test_each_is_under_forty_lines(name):
    assert len((EXAMPLES / f"{name}.yaml").read_text().splitlines()) < 40


def test_sod_has_the_exact_solution():
    result = at_the_end("sod")
    x, rho = result.x.values, result.rho.values
    assert float(result.time) == pytest.approx(shock_tube.END)
    assert len(x) == 200
    assert abs(rho - shock_tube.exact_density(x)).mean() < 4e-3

    def mean(name, low, high):
        return float(result[name].sel(x=slice(low, high)).mean())

    assert mean("p", 0.52, 0.82) == pytest.approx(shock_tube.PRESSURE, rel=2e-3)
    assert mean("u", 0.52, 0.82) == pytest.approx(shock_tube.VELOCITY, rel=2e-3)
    densities = mean("rho", 0.52, 0.65), mean("rho", 0.73, 0.83)
    assert densities == pytest.approx(shock_tube.DENSITIES, rel=5e-3)

    def last_face_above(density):
        return x[rho > density][-1] + 0.0025

    left, right = shock_tube.DENSITIES
    assert last_face_above((left + right) / 2) == pytest.approx(shock_tube.CONTACT, abs=0.005)
    assert last_face_above((right + 0.125) / 2) == pytest.approx(shock_tube.SHOCK, abs=0.005)


@pytest.mark.long
def test_the_riemann_problem_is_symmetric_and_gains_only_what_flows_in():
    fields = {"rho": ("mx", "my"), "energy": ("(energy + p) * u", "(energy + p) * v")}
    budgets = {}
    for name, (f, g) in fields.items():
        along = {"x": f"rusanov({name}, {f}, u, x)", "y": f"rusanov({name}, {g}, v, y)"}
        inflow = [f"integral(edge({q}, {n}, low) - edge({q}, {n}, high))" for n, q in along.items()]
        budgets[f"fields.{name}_in"] = {"axes": []}
        budgets[f"tendencies.{name}_in"] = " + ".join(inflow)
        budgets[f"output.series.{name}_kept"] = f"integral({name}) - {name}_in"
    smaller = {"grid.x.cells": 50, "grid.y.cells": 50, "dtype": "float64"}
    recorded = {"output.fields": ["rho", "mx", "my", "p", "rho_in"]}
    result = at_the_end("riemann", smaller | budgets | recorded)

    np.testing.assert_allclose(result.rho.values, result.rho.values.T, rtol=1e-9)
    np.testing.assert_allclose(result.mx.values, result.my.values.T, atol=1e-9)
    assert result.rho_in > 0.4
    assert max(np.ptp(result[f"{name}_kept"].values) for name in fields) < 1e-12
    assert result.p.min() > 0.028

    # Along the top, one shock runs at the speed that conserves the mass across it.
    speed = -0.5323 * 1.206 / (1.5 - 0.5323)
    shock = result.x.values[result.rho.values[-1] > 1][0] - 0.01
    assert shock == pytest.approx(0.8 + 0.8 * speed, abs=0.02)
