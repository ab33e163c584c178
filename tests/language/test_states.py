"""A state is a pytree that its user may take apart, and hand to another simulation."""

import pickle
from dataclasses import replace

import jax.numpy as jnp
import pytest

import halo


def simulation(dt):
    grid, time = {"x": {"cells": 1, "extent": [0, 1]}}, {"dt": dt, "steps": 1}
    model = halo.Model(grid, {"c": {}}, time, parameters={"a": 1e9 + 30}, tendencies={"c": 1})
    return halo.Simulation(model, transport="serial", backend="xla")


def test_a_state_takes_the_time_step_of_the_simulation_that_advances_it():
    finer = simulation(0.25)
    assert finer.gather(finer.advance(simulation(1).initial_state(), 4))["c"] == pytest.approx(1)


def test_its_step_and_its_parameters_can_be_replaced():
    steps = simulation(0.5)
    state = pickle.loads(pickle.dumps(steps.initial_state()))
    assert steps.evaluate("a - 1e9 + t", state) == 30
    assert steps.evaluate("a - 1e9 + t", replace(state, step=jnp.int32(4))) == 32
    assert steps.evaluate("a + 1", replace(state, parameters={"a": jnp.float32(1)})) == 2
