"""On `native`, a sum is the same on any split, and as near to the true one as a double can be."""

import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.small_models import line, model_of

import halo

GRID = halo.Grid(y=halo.Axis(23, (0, 1)), x=halo.Axis(29, (0, 1), periodic=True))
SHAPE = (23, 29)
SPLITS = [("serial", 1), ("serial", {"y": 2, "x": 3}), ("shard_map", {"x": 7})]
on_each_split = pytest.mark.parametrize(("transport", "blocks"), SPLITS, ids=str)


@pytest.fixture(autouse=True)
def with_64_bit_types(without_64_bit_types):
    jax.config.update("jax_enable_x64", True)


def domain_on(transport, blocks):
    return halo.Domain(GRID, {"a": halo.Field()}, 0, transport=transport, blocks=blocks)


def total(domain, whole):
    return np.asarray(domain.sum("a", domain.scatter({"a": whole})["a"]))


def true_sums(arrays):
    return np.array([math.fsum(each.ravel()) for each in arrays])


def cancelling(count):
    """Arrays of terms over eight decades, whose sum is far smaller than the largest of them."""
    random = np.random.default_rng(0)
    arrays = random.normal(size=(count, *SHAPE)) * 10 ** random.uniform(-8, 0, (count, *SHAPE))
    arrays[:, -1, -1] -= arrays.sum((1, 2)) * (1 - 1e-4)
    return arrays


@on_each_split
def test_a_sum_is_rounded_once_at_any_size(transport, blocks):
    domain, arrays = domain_on(transport, blocks), cancelling(60)
    doubles = arrays * np.logspace(-250, 300, 60)[:, None, None]
    assert (doubles.sum((1, 2)) != true_sums(doubles)).mean() > 0.9
    assert_array_equal(total(domain, doubles), true_sums(doubles))

    singles = (arrays * np.logspace(-20, 35, 60)[:, None, None]).astype(np.float32)
    expected = true_sums(singles).astype(np.float32)
    assert_array_equal(total(domain, singles), expected, strict=True)
    both = total(domain, singles + 1j * singles[::-1])
    assert_array_equal(both, expected + 1j * expected[::-1], strict=True)


@on_each_split
def test_terms_at_the_ends_of_the_range(transport, blocks):
    most = np.finfo(float).max
    cases = [
        ([0, 0, 0], 0),
        ([most, most, -most], most),
        ([most, 0, most], np.inf),
        ([np.inf, -most, 1], np.inf),
        ([1, 2, -np.inf], -np.inf),
        ([np.inf, 1, -np.inf], np.nan),
        ([1, np.nan, np.inf], np.nan),
        ([1e300, 1e-300, -1e300], 0),  # it lies more than 96 binary places below the largest
    ]
    arrays = np.zeros((len(cases), *SHAPE))
    arrays[:, [0, 11, 22], [0, 14, 28]] = [terms for terms, _ in cases]
    assert_array_equal(total(domain_on(transport, blocks), arrays), [each for _, each in cases])


@on_each_split
def test_a_tangent_is_summed_alike_and_a_cotangent_reaches_every_point(transport, blocks):
    domain, arrays = domain_on(transport, blocks), cancelling(60)
    weights = np.random.default_rng(1).normal(size=60)

    @jax.jit
    def derivatives(a, weights):
        summed = domain.spmd(lambda a: domain.sum("a", a))
        return jax.jvp(summed, [a], [a])[1], jax.vjp(summed, a)[1](weights)[0]

    tangent, gradient = derivatives(domain.scatter({"a": arrays})["a"], weights)
    assert_array_equal(tangent, true_sums(arrays))
    expected = np.broadcast_to(weights[:, None, None], arrays.shape)
    # JAX deals the cotangent of a shared result out among a shard_map's devices, which rounds it.
    tolerance = 1e-15 if transport == "shard_map" else 0
    assert_allclose(domain.gather({"a": gradient})["a"], expected, tolerance)


@pytest.mark.optimised  # it is the optimiser that fuses a product into a sum
def test_a_model_that_feeds_its_sums_back_has_the_same_bits_on_any_split():
    model = model_of(
        {"y": {"cells": 11, "faces": "s + s**2"}, "x": line(13, periodic=True)},
        {
            "a": {"initial": "noise(1)", "mask": "x + y > 2"},
            "v": {"at": "v", "initial": "noise(2)"},
        },
        points={"p": {"x": np.linspace(3, 12, 7), "y": np.linspace(0.3, 1.7, 7)}},
        tendencies={
            "a": "mean(a**2) * sin(a) - integral(v) / 3 + inject(p, sum(sample(a, p)))",
            "v": "sum(a) * cos(v) / 7 - amax(a) * v",
        },
        time={"scheme": "ab2", "dt": 0.01, "steps": 10},
        output={"series": {"spread": "sqrt(mean((a - mean(a))**2))"}},
    )

    def run(transport, blocks):
        simulation = halo.Simulation(model, transport=transport, blocks=blocks, backend="native")
        state, series = simulation.record(simulation.initial_state(), 10)
        return simulation.gather(state) | {"spread": np.asarray(series["spread"])}

    whole = run("serial", 1)
    assert np.diff(whole["spread"]).all()
    assert np.isfinite(whole["spread"]).all()
    np.testing.assert_equal(run("shard_map", {"y": 2, "x": 3}), whole)
