"""A new condition or back end needs only its own class and one line in a registry."""

from typing import ClassVar

import jax
import numpy as np
import pytest

import halo
from halo.backends import registry as backends
from halo.backends.backend import Backend
from halo.boundary import registry as conditions
from halo.boundary.condition import Formula, WallText
from halo.validation import declaration


@declaration
class Reflecting(Formula):
    """The ghost is a share of its mirror image."""

    keyword: ClassVar[str] = "reflecting"

    share: WallText

    def ghost(self, values, site):
        return values["share"] * site.mirror


class Counting(Backend):
    name = "counting"
    sweeps = 0

    def run_sweep(self, sweep, values, boxes, repeats):
        self.sweeps += 1
        return backends.XLA.run_sweep(sweep, values, boxes, repeats)


@pytest.fixture
def registered():
    backend = Counting()
    conditions.CONDITIONS.append(Reflecting)
    backends.BACKENDS.append(backend)
    yield backend
    conditions.CONDITIONS.remove(Reflecting)
    backends.BACKENDS.remove(backend)


GRID = {"x": {"cells": 4, "extent": [0, 4]}}
WALLS = {"x": {"reflecting": "k"}}


def test_a_new_condition_works_on_fields_definitions_and_a_new_back_end(registered):
    model = halo.Model(
        GRID,
        {"a": {"initial": "x", "boundary": WALLS}, "b": {}},
        {"dt": 1, "steps": 1},
        parameters={"k": 3},
        define={"twice": {"expression": "2 * a", "boundary": {"x": {"reflecting": "k + 1"}}}},
        updates=[{"a": "shift(a, x, -2)", "b": "shift(twice, x, 1)"}],
        run={"backend": "counting"},
    )
    halo.save(model, "model.yaml")
    assert halo.load("model.yaml") == model

    simulation = halo.Simulation(model, transport="serial", blocks=2)
    fields = simulation.gather(simulation.advance(simulation.initial_state(), 1))
    np.testing.assert_array_equal(fields["a"], [3 * 1.5, 3 * 0.5, 0.5, 1.5])
    np.testing.assert_array_equal(fields["b"], [3, 5, 7, 4 * 7])
    assert registered.sweeps

    def total(k):
        state = simulation.advance(simulation.initial_state(parameters={"k": k}), 1)
        return simulation.evaluate("sum(a + b)", state)

    assert jax.grad(total)(3.0) == 1.5 + 0.5 + 7


def test_a_new_condition_works_in_a_domain(registered):
    domain = halo.Domain(GRID, {"a": {"boundary": WALLS}}, 2, transport="serial", blocks=1)
    filled = domain.exchange(domain.scatter({"a": np.arange(1.0, 5)}), parameters={"k": 3})
    np.testing.assert_array_equal(filled["a"], [6, 3, 1, 2, 3, 4, 12, 9])
