"""Adaptive steps, moving points, external functions and streams together, on real ranks."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray
from support.ranks import on_ranks
from support.small_models import line, model_of

import halo
from halo.driver import inputs, streams

POINT = {"k": np.array(0.3), "x": np.array([0.4, 5.1, 10.9]), "push": np.linspace(0, 1, 11)}


def outcome(transport, blocks, file):
    """The end of a run, and the gradient of its cost by a weight, positions and an input."""
    inputs.MOST_HELD_BYTES, streams._WINDOW_BYTES = 0, 0
    model = model_of(
        {"x": line(11, periodic=True)},
        {"u": {"at": "u", "initial": "2 + sin(x)"}, "dye": {}},
        inputs={"rain": {"file": file}, "push": halo.Data(array=np.zeros(11), dims=["x_f"])},
        external=["drag"],
        points={"floats": {"x": [1, 2, 3], "velocity": {"x": "u"}}},
        tendencies={"u": "push - avg(drag(avg(u, x)), x)", "dye": "rain + inject(floats)"},
        time={"dt": "dx / amax(abs(u))", "end": 9, "scheme": "ab2"},
    )
    external = {"drag": lambda k, u: k * jnp.sqrt(u)}
    sim = halo.Simulation(model, transport=transport, blocks=blocks, external=external)

    def last_state(point):
        given = {"inputs": {"push": point["push"]}, "points": {"floats": {"x": point["x"]}}}
        return sim.advance(sim.initial_state(**given, weights={"drag": point["k"]}), 12)

    state = last_state(POINT)
    gradient = jax.grad(lambda point: sim.evaluate("sum(dye**2) + t", last_state(point)))(POINT)
    floats = sim.evaluate("sample(x, floats)", state)
    return jax.device_get(([sim.gather(state), floats, state.time], gradient))


def test_three_ranks_agree_with_one_block(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(streams, "_WINDOW_BYTES", 0)
    rain, file = np.random.default_rng(0).uniform(size=(10, 11)), str(tmp_path / "rain.nc")
    xarray.DataArray(rain, {"time": np.arange(10.0)}, ("time", "x"), "rain").to_netcdf(file)
    values, gradient = outcome("serial", 1, file)
    for own_values, own_gradient in on_ranks(3, outcome, "mpi4jax", 3, file):
        np.testing.assert_equal(own_values, values)
        for name, expected in gradient.items():
            np.testing.assert_allclose(own_gradient[name], expected, rtol=1e-10)
