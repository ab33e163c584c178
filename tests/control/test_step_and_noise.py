"""The step's number, and noise with several keys."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from support.small_models import fields_after, line, simulate


def test_the_number_of_a_step_is_exact_in_float32():
    with jax.enable_x64(False):
        updates = [{"odd": "odd + step % 2", "hit": "hit + (step == 2**24 + 3)"}]
        fields = {"odd": {}, "hit": {}}
        sim = simulate({"x": line(2)}, fields, backend="native", updates=updates, dtype="float32")
        late = dataclasses.replace(sim.initial_state(), step=jnp.int32(2**24))
        found = sim.gather(sim.advance(late, 10))
    assert (found["odd"][0], found["hit"][0]) == (5, 1)


def test_a_wall_that_reads_the_step_moves():
    fields = {"u": {"at": "u", "boundary": {"x": {"dirichlet": "step"}}}, "c": {}}
    found = fields_after(4, {"x": line(3)}, fields, updates=[{"c": "c + diff(u, x)"}])
    np.testing.assert_array_equal(found["c"], [-6, 0, 6])


def test_a_name_of_the_model_hides_it():
    found = fields_after(
        3, {"x": line(1)}, {"c": {}}, parameters={"step": 5}, updates=[{"c": "step"}]
    )
    assert found["c"] == 5


def test_noise_differs_if_any_key_does_and_not_by_the_split():
    keys = ["1", "1, 0", "0, 1", "1, 1", "2, 0", "1, 0, 0", "1, 0, 1", "0, 2"]
    fields = {f"n{n}": {"initial": f"noise({each})"} for n, each in enumerate(keys)}
    grid = {"z": line(7), "y": line(15), "x": line(20)}
    whole = np.array([each.ravel() for each in fields_after(0, grid, fields).values()])
    assert abs(np.cov(whole) - np.eye(len(keys))).max() < 0.12
    split = fields_after(0, grid, fields, blocks={"z": 2, "x": 3})
    np.testing.assert_allclose([each.ravel() for each in split.values()], whole, rtol=1e-14)


def test_noise_of_the_step_is_shared_by_the_stages_and_new_in_each_step():
    sections = {
        "tendencies": {"c": "noise(7, step)"},
        "time": {"dt": 1, "steps": 16, "scheme": "rk4"},
    }
    found = fields_after(16, {"x": line(4000)}, {"c": {}}, **sections)
    assert abs(found["c"].var() / 16 - 1) < 0.08


def test_large_seeds_stay_apart_when_they_are_traced():
    with jax.enable_x64(False):
        fields, seeds = {"c": {"initial": "noise(seed, step)"}}, [123456789, 123456790, 2**31 - 1]
        sim = simulate({"x": line(3)}, fields, parameters={"seed": 0}, dtype="float32")

        def drawn(seed):
            return sim.evaluate("c", sim.initial_state(parameters={"seed": seed}))

        together = jax.vmap(drawn)(jnp.array(seeds))
        np.testing.assert_allclose(together, [drawn(seed) for seed in seeds], rtol=1e-5)
    assert len(np.unique(together)) == 9
