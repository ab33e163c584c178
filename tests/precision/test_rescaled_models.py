"""A random model in float32 is as accurate in any units, and about any origin, as near 1."""

import jax
import pytest
from support.numpy_model import NumpyModel
from support.random_model import STAGES, STEPS, RandomModel
from support.rescaling import Units

import halo

pytestmark = pytest.mark.optimised  # it is the optimiser that merges factors
# The scheme, the number of axes and the back end come round again after six seeds.
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 6))]


def errors(simulation, expected, size):
    state, series = simulation.record(simulation.initial_state(), STEPS)
    fields = simulation.gather(state)
    found = {name: abs(fields[name] / size - expected[name][-1]).max() for name in "ab"}
    for name, samples in series.items():
        found[name] = abs(samples - expected[name]).max() / max(1, abs(expected[name]).max())
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_a_model_is_as_accurate_as_its_scaled_twin(seed):
    drawn = RandomModel(seed, list(STAGES)[(seed + 1) % 6], axes=1 + seed % 3, deep=False)
    units, expected = Units(seed), NumpyModel(drawn.data).run()
    how = {"transport": "serial", "backend": ("native", "xla")[seed % 2]}
    twin = halo.Simulation(halo.Model(**drawn.data | {"dtype": "float32"}), **how)
    rescaled = halo.Simulation(halo.Model(**units.model(drawn.data)), blocks=drawn.blocks, **how)

    near_one = errors(twin, expected, 1)
    for name, error in errors(rescaled, expected, units.size).items():
        assert error <= max(4 * near_one[name], 5e-6), (name, vars(units))
    jax.clear_caches()
