"""Random models agree with a NumPy oracle, on both back ends and across splits.

HALO_RANDOM_MODELS=100 draws more of them.
"""

import contextlib
import os

import numpy as np
import pytest
from support.numpy_model import NumpyModel
from support.random_model import RandomModel

import halo

pytestmark = pytest.mark.optimised

STEPS = 3


def recorded(model, fields, **how):
    simulation = halo.Simulation(model, **how)
    state, series = simulation.record(simulation.initial_state(fields), STEPS)
    return simulation.gather(state) | series


def advanced_on_deep_halos(drawn, fields, most):
    """With as many steps per exchange, up to `most`, as the equations and the blocks allow."""
    for steps in range(most, 0, -1):
        with contextlib.suppress(*[halo.InputError] * (steps > 1)):
            model = halo.Model(**drawn.data, run={"steps_per_exchange": steps})
            how = {"transport": "shard_map", "backend": "native", "blocks": drawn.blocks}
            simulation = halo.Simulation(model, **how)
            break
    return simulation.gather(simulation.advance(simulation.initial_state(fields), STEPS))


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("HALO_RANDOM_MODELS", 3))))
def test_back_ends_and_splits_agree_with_numpy(seed):
    drawn, random = RandomModel(seed), np.random.default_rng(seed)
    oracle, model = NumpyModel(drawn.data), halo.Model(**drawn.data)
    start = {name: random.normal(size=oracle.counts(oracle.location(name))) for name in "abc"}
    fields, series = oracle.run(start, STEPS)

    whole = recorded(model, start, transport="serial", backend="native")
    on_xla = recorded(model, start, transport="shard_map", backend="xla", blocks=drawn.blocks)
    split = advanced_on_deep_halos(drawn, start, most=int(random.integers(1, 4)))

    for name, expected in (fields | series).items():
        assert np.isfinite(expected).all()
        for found in (whole, on_xla):
            np.testing.assert_allclose(found[name], expected, 1e-9, 1e-9, err_msg=str(drawn.data))
    round_off = 1e-9 if drawn.has_reductions else 0
    for name in fields:
        np.testing.assert_allclose(split[name], whole[name], 0, round_off, err_msg=str(drawn.data))
