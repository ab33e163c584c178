"""Hydrostatic flow, whose pressure and vertical velocity come from `cumint`."""

from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES

import halo

pytestmark = pytest.mark.optimised


def simulate(text):
    Path("model.yaml").write_text(text)
    return halo.Simulation(halo.load("model.yaml"), transport="serial")


def test_the_front_of_the_lock_exchange_nears_its_place_in_theory():
    simulation = halo.Simulation(halo.load(EXAMPLES / "lock_exchange.yaml"), transport="serial")
    state, series = simulation.record(simulation.initial_state(), 17 * 120)
    assert simulation.model.time.dt * 120 == 3600
    fields = simulation.gather(state)
    front = 500 * (1 + np.flatnonzero(fields["dense"][0] > 0.5).max())
    assert 60.5e3 < front < 62.5e3
    assert series["front"][-1] == front
    assert fields["dense"].mean() == pytest.approx(0.5, rel=1e-4)
    assert abs(fields["u"].mean(axis=0)).max() < 1e-5


SEICHE = """
dtype: float64
grid:
  z: {cells: 16, extent: [0, 1]}
  x: {cells: 32, extent: [0, 2]}
parameters: {N: 1}
fields:
  b: {initial: 1e-3 * cos(pi * x/2) * sin(pi * z)}
  u: {at: u, boundary: {x: free_slip}}
  lid: {axes: [x], boundary: {x: {neumann: 0}}}
define:
  w: -cumint(diff(u, x), z, low)
  pressure: -avg(cumint(b, z, high), z)
tendencies:
  b: -N**2 * avg(w, z)
  u: -diff(pressure, x)
constraints:
  - lid: solve(laplacian(lid) == diff(mean(u, z), x) / stage_dt)
  - u: u - stage_dt * diff(lid, x)
time: {scheme: rk4, dt: 0.01, end: 3}
"""


def test_a_seiche_has_the_frequency_of_the_scheme():
    simulation = simulate(SEICHE)
    start = simulation.initial_state()
    before, after = (simulation.gather(s)["b"] for s in (start, simulation.advance(start, 300)))
    np.testing.assert_allclose(np.arccos(after / before) / 3, 0.498192458, rtol=0, atol=1e-9)


BASIN = """
dtype: float64
grid:
  z: {cells: 6, faces: -(1 - s)**1.5}
  y: {cells: 7, extent: [0, 7]}
  x: {cells: 8, extent: [0, 8]}
fields:
  u: {at: u, mask: "avg(sea, x) == 1", coast: no_slip}
  v: {at: v, mask: "avg(sea, y) == 1", coast: no_slip}
  sea: {boundary: {x: {neumann: 0}, y: {neumann: 0}}}
"""
STRATIFIED = f"""{BASIN}
  b: {{initial: exp(3*z) + tilt * x, mask: sea, coast: free_slip}}
  eta: {{axes: [y, x], mask: "edge(sea, z, high)", coast: free_slip}}
parameters: {{tilt: 0}}
define:
  w: -cumint(div(x=u, y=v), z, low)
  pressure: eta - avg(cumint(b, z, high), z)
tendencies:
  b: 0.1 * laplacian(b, x, y) - div(x=u * avg(b, x), y=v * avg(b, y), z=w * avg(b, z))
  u: avg(v, x, y) - diff(pressure, x)
  v: -avg(u, x, y) - diff(pressure, y)
  eta: edge(w, z, high)
time: {{dt: 0.1, steps: 100}}
"""


def stepped_sea(random):
    """Each column has a depth of its own, and some are dry."""
    return 1.0 * (np.arange(6)[:, None, None] >= random.integers(0, 7, (7, 8)))


def test_a_level_stratification_over_steps_stays_at_rest():
    simulation, sea = simulate(STRATIFIED), stepped_sea(np.random.default_rng(0))

    def fastest(tilt):
        start = simulation.initial_state({"sea": sea}, {"tilt": tilt})
        fields = simulation.gather(simulation.advance(start, 100))
        return max(abs(fields[name]).max() for name in ("u", "v", "eta"))

    assert fastest(0) < 1e-15
    assert fastest(0.01) > 1e-3


FACE_VALUES = {
    "centred": "avg({c}, {axis})",
    "first_order": "upwind({c}, {velocity}, {axis})",
    "fifth_order": "upwind({c}, {velocity}, {axis}, order=5)",
    "by_weno": "wenoz({c}, {velocity}, {axis})",
}


def advection(face_value):
    fluxes = (
        f"{axis}={velocity} * {face_value.format(c='c', velocity=velocity, axis=axis)}"
        for axis, velocity in zip("xyz", "uvw", strict=True)
    )
    return f"""{BASIN}
  c: {{initial: 35, mask: sea, coast: free_slip}}
define:
  w: -cumint(div(x=u, y=v), z, low)
tendencies:
  c: -div({", ".join(fluxes)})
time: {{scheme: euler, dt: 0.01, steps: 10}}
"""


def flow_among_rocks(random):
    """Rocks anywhere, with caves and overhangs, and the curl of a potential that is 0 on them."""
    sea = random.random((6, 7, 8)) > 0.15
    wet = np.pad(sea, 1)
    wet = wet[1:] & wet[:-1]
    along_x = (wet[:, 1:] & wet[:, :-1])[:, :, 1:-1] * random.normal(size=(7, 8, 8))
    along_y = (wet[:, :, 1:] & wet[:, :, :-1])[:, 1:-1] * random.normal(size=(7, 7, 9))
    dz = np.diff(-((1 - np.linspace(0, 1, 7)) ** 1.5))[:, None, None]
    u, v = (0.1 * np.diff(potential, axis=0) / dz for potential in (along_y, along_x))
    return {"sea": 1.0 * sea, "u": u, "v": v}


def flow_over_steps(random):
    """Any u and v at all, since w may cross the surface."""
    u, v = random.normal(size=(6, 7, 9)), random.normal(size=(6, 8, 8))
    return {"sea": stepped_sea(random), "u": u, "v": v}


@pytest.mark.parametrize(
    "scheme",
    [pytest.param(s, marks=() if s == "centred" else pytest.mark.long) for s in FACE_VALUES],
)
def test_a_uniform_tracer_stays_uniform_beside_any_coast(scheme):
    simulation, random = simulate(advection(FACE_VALUES[scheme])), np.random.default_rng(1)

    def largest_change(fields):
        start = simulation.initial_state(fields)
        before, after = (simulation.gather(s)["c"] for s in (start, simulation.advance(start, 10)))
        return abs(after - before).max()

    for flow in [flow_among_rocks, flow_over_steps] * 5:
        fields = flow(random)
        assert largest_change(fields) < 1e-12
        assert largest_change(fields | {"c": random.random((6, 7, 8))}) > 0.01
