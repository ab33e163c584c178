"""Functions that Python supplies, inside the step."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.small_models import line, model_of
from support.taylor import assert_passes_taylor_test

import halo

RANDOM = np.random.default_rng(3)
FORMULA = {"closure(a, b)": "0.3 * log(a) + 0.1 * tanh(a * b)"}
WEIGHTS = {"closure": {"first": 0.3, "second": 0.1}}


def formula(weights, a, b):
    """It is not finite at zero, so a ghost or slack that reached it would show in a gradient."""
    return weights["first"] * jnp.log(a) + weights["second"] * jnp.tanh(a * b)


WALLS = {"y": {"neumann": 0.1}}
USES = {
    "under a stencil": {
        "tendencies": {"c": "div(x=closure(avg(c, x), diff(c, x)), y=closure(avg(c, y), y))"}
    },
    "with walls of its own": {
        "define": {"flux": {"expression": "closure(avg(c, y), t)", "boundary": {"y": "no_slip"}}},
        "tendencies": {"c": "diff(flux, y) + closure(c, closure(2, mean(c)))"},
    },
    "at points": {
        "points": {"p": {"x": [1.2, 6.9], "y": 3.3, "velocity": {"x": "closure(c, x)"}}},
        "tendencies": {"c": "inject(p, closure(sample(c, p), y))"},
    },
    "in a solve and a repeat": {
        "updates": [
            {"c": "solve(c - div(y=closure(avg(old(c), y), 1) * diff(c, y)) == old(c))"},
            {"repeat": 3, "updates": [{"c": "c + 0.1 * laplacian(closure(c, 1))"}]},
        ]
    },
    "on a wall and a coast": {
        "fields": {
            "c": {
                "initial": "3 + sin(x*y)",
                "mask": "x + y > 3",
                "coast": "free_slip",
                "boundary": {"north": {"neumann": "closure(c, x)"}},
            }
        },
        "tendencies": {"c": "laplacian(closure(1 + c, 1))"},
    },
}


def simulation(use, supplied, **options):
    sections = {
        "fields": {"c": {"initial": "3 + sin(x*y)", "boundary": WALLS}},
        "define": {},
    } | USES[use]
    if supplied:
        sections["external"], options["external"] = ["closure"], {"closure": formula}
    else:
        sections["define"] = sections["define"] | FORMULA
    time = {"dt": 0.1, "steps": 3, "scheme": "ab2"}
    return halo.Simulation(
        model_of({"y": line(7), "x": line(8, True)}, time=time, **sections), **options
    )


@pytest.mark.parametrize("use", USES)
def test_it_gives_what_the_same_formula_in_the_model_does(use):
    written = simulation(use, False, transport="serial", backend="xla")
    sim = simulation(use, True, transport="shard_map", blocks={"x": 3, "y": 2}, backend="native")
    np.testing.assert_allclose(
        sim.gather(sim.advance(sim.initial_state(weights=WEIGHTS), 3))["c"],
        written.gather(written.advance(written.initial_state(), 3))["c"],
        rtol=1e-12,
    )


@pytest.mark.parametrize(
    ("transport", "backend"),
    [("shard_map", "native"), pytest.param("serial", "xla", marks=pytest.mark.long)],
)
def test_gradients_by_its_weights(transport, backend):
    sim = simulation(
        "under a stencil", True, transport=transport, blocks={"x": 3, "y": 2}, backend=backend
    )

    def cost(weights):
        return sim.evaluate("sum(c**3)", sim.advance(sim.initial_state(weights=weights), 3))

    assert_passes_taylor_test(cost, WEIGHTS)


def pointwise(function, **sections):
    model = model_of(
        {"x": line(3)},
        {"c": {"initial": "x"}},
        external=["f"],
        **{"updates": [{"c": "f(c, 2)"}]} | sections,
    )
    return halo.Simulation(model, transport="serial", external={"f": function})


def test_it_sees_single_numbers_and_its_weights_can_be_replaced():
    sim = pointwise(lambda w, a, b: w @ jnp.array([a, b]))
    state = sim.advance(sim.initial_state(weights={"f": np.array([1.0, 1.0])}), 1)
    state = sim.advance(sim.replace(state, weights={"f": np.array([2.0, 0.0])}), 1)
    np.testing.assert_array_equal(sim.gather(state)["c"], [5, 7, 9])


def test_one_without_weights_runs():
    dataset = pointwise(lambda _, a, b: a * b).run(progress=False)
    np.testing.assert_array_equal(dataset.c[-1], [1, 3, 5])


def test_mistakes_are_refused():
    sim = pointwise(lambda _, a, b: jnp.array([a, b]))
    with pytest.raises(halo.InputError, match=r"one number at each point, and returns \(2,\)"):
        sim.advance(sim.initial_state(), 1)
    with pytest.raises(halo.InputError, match="not a function"):
        pointwise(3)
    with pytest.raises(halo.InputError, match="no external function 'g'"):
        halo.Simulation(sim.model, external={"g": abs})
    with pytest.raises(halo.InputError, match="linear"):
        pointwise(abs, updates=[{"c": "solve(f(c) == 1)"}])
    sim = pointwise(lambda w, a, b: w["k"] * a)
    with pytest.raises(halo.InputError, match=r"(?s)f has no weights.*initial_state"):
        sim.advance(sim.initial_state(), 1)


def test_a_model_file_runs_no_code():
    halo.save(pointwise(abs).model, "model.yaml")
    assert halo.load("model.yaml").external == ("f",)
    with pytest.raises(
        halo.InputError, match=r"model.yaml:\d+: external: f is a function that Python"
    ):
        halo.Simulation(halo.load("model.yaml"))


def test_a_function_that_does_not_fit_its_call_is_named_for_that():
    sim = pointwise(lambda a, b: a * b)
    with pytest.raises(halo.InputError, match="first argument for the weights"):
        sim.advance(sim.initial_state(), 1)

    def cost(k):
        sim = pointwise(lambda _, a, b: k * a)
        return sim.evaluate("sum(c)", sim.advance(sim.initial_state(), 1))

    with pytest.raises(halo.InputError, match="Make that its weights"):
        jax.grad(cost)(2.0)
