"""The network of closure.py learns, and what it learns holds for other starts."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from support import EXAMPLES

import halo

pytestmark = pytest.mark.optimised


@pytest.mark.parametrize(
    ("starts", "iterations", "gain"), [(6, 40, 3), pytest.param(16, 150, 6, marks=pytest.mark.long)]
)
def test_it_lowers_the_error_on_starts_that_it_has_not_seen(starts, iterations, gain):
    example = SimpleNamespace(**runpy.run_path(EXAMPLES / "closure.py"))
    model = example.burgers(example.COARSE, closed=True)
    assert model.time.steps == 100
    coarse = halo.Simulation(model, transport="serial", external={"closure": example.network})
    seen, unseen = zip(*(np.split(u, 2) for u in example.fine_runs(2 * starts, 1)), strict=True)
    weights, _ = example.train(coarse, *seen, iterations)
    before, after = (example.error(w, coarse, *unseen) for w in (example.untrained(), weights))
    assert after < before / gain
