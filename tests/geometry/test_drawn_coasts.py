"""Beside ragged coasts, stencils of any width read only their own sea, and conserve."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.random_coasts import RaggedCoasts

import halo

GRIDS = ("box", "sphere", "fold", "stretched", "box", "poles", "scaled")
STEPS = 3
SIZES = 1e-5 / 2 ** np.arange(3)


def seeds(quick, *others):
    return [quick, *(pytest.param(seed, marks=pytest.mark.long) for seed in others)]


def draw(seed):
    axes, scheme = (2, 2, 2, 1, 3)[seed % 5], ("euler", "updates", "ab2")[seed % 3]
    drawn = RaggedCoasts(seed, scheme, axes, False, GRIDS[seed % len(GRIDS)])
    print(drawn.blocks, drawn.data | {"inputs": list(drawn.data["inputs"])})
    return drawn


def simulation_of(drawn, seed, **changes):
    model, backend = halo.Model(**drawn.data | changes), ("xla", "native")[seed % 2]
    return halo.Simulation(model, transport="serial", backend=backend, blocks=drawn.blocks)


def random_fields(drawn, cells, elsewhere):
    """Each field's values: random within some cells, and those of `elsewhere` beyond them."""
    points = {name: drawn.within(cells, drawn.located[name]) for name in "abcd"}
    return {
        name: np.where(within, drawn.arrays.normal(size=within.shape), elsewhere[name])
        for name, within in points.items()
    }


@pytest.mark.parametrize("seed", seeds(1, 0, 2, 3))
def test_a_sea_depends_on_nothing_on_land_or_in_another_sea(seed):
    drawn = draw(seed)
    outer, wind = drawn.wet & ~drawn.inner, drawn.data["inputs"]["wind"]

    def run(fields, array):
        inputs = drawn.data["inputs"] | {"wind": wind | {"array": array}}
        simulation = simulation_of(drawn, seed, inputs=inputs)
        return simulation.gather(simulation.advance(simulation.initial_state(fields), STEPS))

    fields = random_fields(drawn, drawn.wet, dict.fromkeys("abcd", np.nan))
    first = run(fields, wind["array"])
    second = run(
        random_fields(drawn, ~drawn.inner, fields), np.where(drawn.inner, wind["array"], 9)
    )
    for name in "ab":
        here, there = (drawn.within(sea, drawn.located[name]) for sea in (drawn.inner, outer))
        assert np.isfinite(first[name]).all()
        assert first[name][here].any()
        np.testing.assert_array_equal(first[name][here], second[name][here], name)
        assert (first[name][there] != second[name][there]).any()


@pytest.mark.parametrize("seed", seeds(3, 2))
def test_gradients_are_finite_and_leave_a_remainder_of_second_order(seed):
    drawn = draw(seed)
    simulation = simulation_of(drawn, seed)
    point = random_fields(drawn, drawn.wet, dict.fromkeys("abcd", 0.0)) | {"k": 0.7}
    direction = {name: drawn.arrays.normal(size=np.shape(x)) for name, x in point.items()}

    def cost(point):
        fields, parameters = {name: point[name] for name in "abcd"}, {"k": point["k"]}
        state = simulation.advance(simulation.initial_state(fields, parameters), STEPS)
        return simulation.evaluate("mean(a**2) + mean(b**2)", state)

    def moved(size):
        return jax.tree.map(lambda x, d: x + size * d, point, direction)

    cost_and_gradient = jax.jit(jax.value_and_grad(cost))
    value, gradient = cost_and_gradient(moved(0))
    assert all(jnp.isfinite(each).all() for each in gradient.values())
    slope = sum(np.vdot(gradient[name], direction[name]) for name in point)
    remainders = [abs(cost_and_gradient(moved(size))[0] - value - size * slope) for size in SIZES]
    np.testing.assert_allclose(-np.diff(np.log2(remainders)), 2, atol=0.05)


def tracer_model(drawn):
    """T is uniform, and S is carried and mixed in flux form, by a flow that has divergence."""

    def flux(tracer, axis):
        choices = [f"weno({tracer}, u{axis}, {axis})"]
        choices += [f"upwind({tracer}, u{axis}, {axis}, order={order})" for order in (3, 5)]
        if drawn.has_equal_cells(axis):
            choices.append(f"avg({tracer}, {axis}, order=4)")
        return f"u{axis} * {drawn.random.choice(choices)}"

    def div(flux):
        return f"div({', '.join(f'{axis}={flux(axis)}' for axis in drawn.names)})"

    mixing = drawn.laplacian("S", drawn.random.randint(2, 3))
    for axis in filter(drawn.has_equal_metrics, drawn.names):
        mixing += f" + diff(avg(S**2, {axis}) * diff(S, {axis}, order=4), {axis}, order=4)"
    fields = {
        f"u{axis}": drawn.masked({axis}, "no_slip") | {"initial": drawn.wave()}
        for axis in drawn.names
    }
    tracer = drawn.masked((), "free_slip")
    return {
        "fields": fields | {"T": tracer | {"initial": 35}, "S": tracer | {"initial": drawn.wave()}},
        "define": {},
        "tendencies": {
            "T": f"T * {div(lambda axis: f'u{axis}')} - {div(lambda axis: flux('T', axis))}",
            "S": f"({mixing}) / 9 - {div(lambda axis: flux('S', axis))}",
        },
        "time": {"dt": 0.1, "steps": STEPS, "scheme": "euler"},
        "updates": [],
    }


@pytest.mark.parametrize("seed", seeds(2, 1, 3, 4, 5, 6, 7))
def test_a_uniform_tracer_stays_uniform_and_each_sea_keeps_its_salt(seed):
    drawn = draw(seed)
    simulation = simulation_of(drawn, seed, **tracer_model(drawn))
    start = simulation.initial_state()
    before, after = simulation.gather(start), simulation.gather(simulation.advance(start, STEPS))
    np.testing.assert_allclose(after["T"], 35 * drawn.wet, rtol=1e-13)

    grid = drawn.numpy_grid
    gained = (after["S"] - before["S"]) * grid.volume(grid.centres)[grid.inside(grid.centres)]
    for sea in (drawn.inner, drawn.wet & ~drawn.inner):
        assert abs(gained[sea].sum()) < 1e-13 * abs(gained[sea]).sum()
