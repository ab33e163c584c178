"""What the functions compute, and the order of each stencil."""

import functools
import math

import jax
import numpy as np
import pytest
from support.small_models import fields_after, line, simulate

# The expression, its location, its exact value given the phase there, and its order.
WAVES = {
    **{f"diff(a, x, order={n})": ("u", np.cos, n) for n in (2, 4, 6, 8)},
    **{f"diff(u, x, order={n})": ("h", np.cos, n) for n in (2, 8)},
    **{f"avg(a, x, order={n})": ("u", np.sin, n) for n in (2, 4, 6, 8)},
    **{f"avg(u, x, y, order={n})": ("v", np.sin, n) for n in (2, 4)},
    **{f"laplacian(a, order={n})": ("h", lambda s: -2 * np.sin(s), n) for n in (2, 4, 6, 8)},
    **{f"diff(upwind(a, 1, x, order={n}), x)": ("h", np.cos, n) for n in (1, 3, 5)},
    **{f"diff(upwind(u, -1 - a**2, x, order={n}), x)": ("u", np.cos, n) for n in (1, 3, 5)},
    "diff(weno(a, 1, x), x)": ("h", np.cos, 5),
    "diff(weno(a, -2 - u, x), x)": ("h", np.cos, 5),
    "(shift(a, x, 1) - shift(a, x, -1)) / (2*dx)": ("h", np.cos, 2),
}


@functools.cache
def errors(cells):
    ring = {"cells": cells, "extent": [0, 2 * np.pi], "periodic": True}
    fields = {
        f"f{n}": {"at": at, "initial": text} for n, (text, (at, *_)) in enumerate(WAVES.items())
    }
    fields |= {"a": {"initial": "sin(x + y)"}, "u": {"at": "u", "initial": "sin(x + y)"}}
    found, result = fields_after(0, {"y": ring, "x": ring}, fields), {}
    for n, (text, (at, exact, _)) in enumerate(WAVES.items()):
        phase = (
            (np.add.outer(*[np.arange(cells)] * 2) + (1 if at == "h" else 0.5)) * 2 * np.pi / cells
        )
        result[text] = abs(found[f"f{n}"] - exact(phase)).mean()
    return result


@pytest.mark.parametrize("text", WAVES)
def test_a_stencil_has_its_order(text):
    assert np.log2(errors(32)[text] / errors(64)[text]) == pytest.approx(WAVES[text][2], abs=0.15)


def test_sample_inject_and_integral_are_of_second_order():
    def error(cells):
        # The point stays a third of the way between two faces, or two thirds.
        simulation = simulate(
            {"x": {"cells": cells, "extent": [0, 1]}},
            {"a": {"at": "u", "initial": "exp(x)"}},
            points={"p": {"x": 1 / 3}},
        )
        state = simulation.initial_state()
        exact = {"sample(a, p)": math.exp(1 / 3), "integral(a * inject(p))": math.exp(1 / 3)}
        exact["integral(a)"] = math.e - 1
        return np.array([simulation.evaluate(t, state).item() - v for t, v in exact.items()])

    np.testing.assert_allclose(np.log2(error(8) / error(32)) / 2, 2, atol=0.05)


X = np.arange(-2.0, 3)
POINTWISE = {
    "-x**2 + 2**x / 4 - (x + 3)**1.5": -(X**2) + 2**X / 4 - (X + 3) ** 1.5,
    "(x < 0) + 2*(x <= 0) + 4*(x == 1)": [3, 3, 2, 4, 0],
    "(x != 2) + 2*(x > 1) + 4*(x >= 1)": [1, 1, 1, 5, 6],
    "(x and 3) + 2*(x > 1 or x < -1) + 4*(not x) + 8*(-2 < x < 1)": [3, 9, 12, 1, 3],
    "min(x, 1, -x/2) + 10*max(x, 0)": [-2, -1, 0, 9.5, 19],
    "abs(x) + 10*sign(x) + sqrt(x + 2)": abs(X) + 10 * np.sign(X) + np.sqrt(X + 2),
    "exp(x) + log(x + 3) + erf(x)": np.exp(X) + np.log(X + 3) + np.vectorize(math.erf)(X),
    "sin(x) + 2*cos(x)": np.sin(X) + 2 * np.cos(X),
    "tan(x) + tanh(pi*x)": np.tan(X) + np.tanh(np.pi * X),
    "where(x, 1/x, dx + dt)": [-0.5, -1, 2, 1, 0.5],
}


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_the_pointwise_functions(backend):
    fields = {f"f{n}": {"at": "u", "initial": text} for n, text in enumerate(POINTWISE)}
    found = fields_after(0, {"x": {"cells": 4, "extent": [-2, 2]}}, fields, backend=backend)
    for n, (text, expected) in enumerate(POINTWISE.items()):
        np.testing.assert_allclose(found[f"f{n}"], expected, 1e-14, 1e-14, err_msg=text)


def test_upwind_takes_the_low_side_at_rest_and_weno_survives_large_values():
    fields = {
        "a": {"initial": "x"},
        "taken": {"at": "u", "initial": "upwind(a, x - 2, x)"},
        "jump": {"initial": "1e15 * (x > 2)"},
        "smooth": {"at": "u", "initial": "weno(jump, 1, x)"},
    }
    found = fields_after(0, {"x": line(8, periodic=True)}, fields, dtype="float32")
    assert found["taken"][:4].tolist() == [0.5, 1.5, 1.5, 2.5]
    np.testing.assert_allclose(found["smooth"][4:], 1e15, rtol=1e-6)


def test_noise_is_standard_normal_and_the_same_on_any_split():
    grid = {"y": line(61), "x": line(83, periodic=True)}
    fields = {
        "a": {"initial": "noise(1)"},
        "b": {"initial": "noise(2)"},
        "by_parameter": {"initial": "noise(seed)"},
        "next": {"initial": "shift(noise(1), x, 1)"},
    }
    whole, split = (
        fields_after(0, grid, fields, blocks, "native", parameters={"seed": 2})
        for blocks in (1, {"y": 2, "x": 3})
    )
    np.testing.assert_equal(split, whole)
    a, b = whole["a"], whole["b"]
    np.testing.assert_array_equal(whole["by_parameter"], b)
    np.testing.assert_array_equal(whole["next"], np.roll(a, -1, 1))
    # Four standard errors, over 5063 values.
    assert np.mean([a, a**2, a * b, a * whole["next"], a * np.roll(a, 1, 0)], (1, 2)) == (
        pytest.approx([0, 1, 0, 0, 0], abs=0.08)
    )
    assert np.mean(abs(a) > 2) == pytest.approx(0.0455, abs=0.012)


def test_vmap_over_a_seed_gives_an_ensemble():
    simulation = simulate({"x": line(3)}, {"a": {"initial": "noise(seed)"}}, parameters={"seed": 0})

    def member(seed):
        return simulation.evaluate("a", simulation.initial_state(parameters={"seed": seed}))

    np.testing.assert_allclose(jax.vmap(member)(np.arange(2.0)), [member(0), member(1)], 1e-14)


def test_parameters_whose_product_is_beyond_float32_are_applied_in_turn():
    found = fields_after(
        1,
        {"x": line(2)},
        {"n": {"initial": 1e28}, "small": {}, "large": {}},
        dtype="float32",
        parameters={"h": 1e-23, "R": 1e16},
        updates=[{"small": "n * h * h", "large": "1 / n * R * R * R"}],
    )
    np.testing.assert_allclose(found["small"], 1e-18, 1e-6)
    np.testing.assert_allclose(found["large"], 1e20, 1e-6)
