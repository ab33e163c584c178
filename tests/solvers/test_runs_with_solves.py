"""Solves that fail, and solves across a restart."""

import logging

import jax
import numpy as np
import pytest
import xarray
from support.command import halo as command
from support.short_runs import finish, model, read, refused, run, simulation

import halo

# The right side is zero, which takes no iterations, until the step from t = 7.
STALLING = """\
name: stalling
dtype: float64
grid: {y: {cells: 20, extent: [0, 1]}, x: {cells: 23, extent: [0, 1], periodic: true}}
fields:
  p: {boundary: {y: {dirichlet: 0}}}
updates:
  - p: solve(laplacian(p) == (t >= 7) * noise(1), method=multigrid, max_iterations=1)
time: {dt: 1, steps: 20}
output: {every: 2}
checkpoint: {every: 5}
"""

STIRRED = """\
name: stirred
grid: {y: {cells: 12, extent: [0, 12]}, x: {cells: 13, extent: [0, 13], periodic: true}}
define:
  wet: (x - 6)**2 + (y - 5)**2 > 5
fields:
  u: {at: u, initial: noise(1), boundary: {y: no_slip}, mask: "avg(sea, x) == 1", coast: no_slip}
  v: {at: v, boundary: {y: no_slip}, mask: "avg(sea, y) == 1", coast: no_slip}
  p: {boundary: {y: {neumann: 0}}, mask: sea, coast: free_slip}
  sea: {initial: wet, boundary: {y: {neumann: 0}}}
tendencies:
  u: 0.1 * laplacian(u) - mean(u)
  v: 0.1 * laplacian(v)
constraints:
  - p: solve(laplacian(p) == div(x=u, y=v) / stage_dt)
  - u: u - stage_dt * diff(p, x)
    v: v - stage_dt * diff(p, y)
time: {scheme: ab2, dt: 0.1, steps: 6}
output:
  every: 3
  series: {turns: iterations(p), left: residual(p), divergence: "amax(abs(div(x=u, y=v)))"}
"""

STEADY = """\
name: steady
grid: {x: {cells: 8, extent: [0, 1]}}
parameters: {edge: 1, unused: 0}
fields:
  T: {boundary: {x: {dirichlet: edge}}}
constraints:
  - T: solve(laplacian(T) == 0)
"""


def test_a_solve_that_fails_stops_the_run_by_name_and_the_checkpoint_survives():
    model(STALLING)
    result = command("run", "stalling.yaml", "--transport", "serial")
    assert result.status == 1
    assert "the solve for p did not converge in step 8 (from t = 7)" in result.stderr
    assert "after 1 iteration of multigrid the residual is 0." in result.stderr
    assert "The checkpoint of step 5 is kept" in result.stderr

    remedy = "updates.0.p=solve(laplacian(p) == (t >= 7) * noise(1))"
    result = command("run", "stalling.yaml", "--resume", "--backend", "xla", "--set", remedy)
    assert result.status == 0, result.stderr
    highest = abs(read("stalling.zarr").p).max(["y", "x"])
    assert (highest > 0).values.tolist() == [False] * 4 + [True] * 7


def test_in_python_a_solve_that_fails_raises_and_under_jit_it_gives_nan():
    stalling = halo.Simulation(model(STALLING), transport="serial")
    state = stalling.advance(stalling.initial_state(), 7)
    with pytest.raises(halo.RunError, match="solve for p did not converge in step 8"):
        stalling.advance(state, 5)
    assert np.isnan(stalling.gather(jax.jit(stalling.advance)(state, 5))["p"]).all()


def test_a_restart_on_another_split_has_the_same_bits_and_reports():
    unbroken = run(STIRRED, "unbroken.zarr")
    assert unbroken.turns.min() > 1
    assert unbroken.divergence.max() < 1e-4
    run(STIRRED, "out.zarr", time__steps=4)
    resumed = run(STIRRED, "out.zarr", transport="shard_map", blocks=3, resume=True)
    xarray.testing.assert_equal(resumed, unbroken)


def test_a_steady_problem_is_not_resumed_with_another_answer():
    np.testing.assert_allclose(finish(simulation(STEADY), "out.zarr")["T"], 1, rtol=1e-5)
    refused(simulation(STEADY, parameters__edge=2), "out.zarr", "parameters.edge", resume=True)
    again = finish(simulation(STEADY, parameters__unused=2), "out.zarr", resume=True)
    assert again.sizes["time"] == 1


def test_a_parameter_that_the_constraints_did_not_see_is_warned_of(caplog):
    steady = simulation(STEADY)
    state = steady.initial_state(parameters={"edge": 2})
    with caplog.at_level(logging.WARNING, "halo"):
        steady.evaluate("mean(T)", state, {"edge": 2, "unused": 1})
        assert not caplog.text
        steady.evaluate("mean(T)", state, {"edge": 3})
    assert "Give edge to initial_state" in caplog.text
