"""Inputs and positions as arguments of `initial_state` and `replace`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from support.small_models import line, model_of, simulate
from support.taylor import assert_passes_taylor_test

import halo

RANDOM = np.random.default_rng(2)
WALLS = {"south": {"dirichlet": 0.3}, "north": {"neumann": 0.2}}
STRETCHED = {"faces": [0, 0.5, 2, 3, 3.7, 5, 7]}
GRIDS = {
    "walls": {"y": line(7), "x": line(8)},
    "stretched": {"y": STRETCHED, "x": {"faces": [0, 1, 1.5, 3, 4, 6.5, 8], "periodic": True}},
    "fold": {"y": STRETCHED | {"fold": True}, "x": line(8, periodic=True)},
}
# In corners, on walls, beside them, on grid points and between them.
X, Y = [0, 8, 0.2, 7.9, 3, 3.5, 4.7, 1.3], [0, 7, 6.9, 0.1, 2, 2.5, 6.8, 3.3]


def basin(kind, x, y, *split):
    boundary = {"south": WALLS["south"]} if kind == "fold" else dict(WALLS)
    if kind == "walls":
        boundary |= {"west": "no_slip", "east": {"dirichlet": "0.5 * v0"}}
    fields = {
        at: {"at": at, "initial": "sin(x + 2*y)", "boundary": boundary} for at in ("h", "u", "v")
    }
    fields["v0"] = (
        {"axes": ["y"], "initial": 1, "boundary": {"y": {"neumann": 0}}} if kind == "walls" else {}
    )
    if kind == "walls":
        fields["v"]["boundary"] = boundary | {"east": "no_slip"}
    return simulate(
        GRIDS[kind],
        fields,
        *split,
        points={"p": {"x": x, "y": y}},
        tendencies={"h": "inject(p, x)", "u": "inject(p, 2)", "v": "diff(inject(p), y)"},
        output={"series": {f"{at}{n}": f"sample({at}**{n}, p)" for at in "huv" for n in (1, 2)}},
    )


@pytest.mark.parametrize("backend", ["native", pytest.param("xla", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    "kind", [pytest.param("walls", marks=pytest.mark.long), "stretched", "fold"]
)
def test_given_positions_act_as_declared_ones_do(kind, backend):
    declared, other = basin(kind, X, Y), basin(kind, [1.0] * 8, 1, {"x": 2, "y": 2}, backend)
    expected, expected_series = declared.record(declared.initial_state(), 2)
    state, series = other.record(other.initial_state(points={"p": {"x": X, "y": Y}}), 2)
    for name, values in declared.gather(expected).items():
        np.testing.assert_allclose(other.gather(state)[name], values, atol=1e-12)
    for name, values in expected_series.items():
        np.testing.assert_allclose(series[name], values, atol=1e-11)


def shot(transport="serial", blocks=1, backend="xla"):
    model = model_of(
        {"z": line(7), "x": line(8)},
        {name: {"boundary": {"z": {"dirichlet": 0}, "x": {"neumann": 0}}} for name in "pq"},
        inputs={
            "wavelet": halo.Data(array=np.zeros(9), dims=["time"]),
            "speed": halo.Data(array=np.ones((8, 7)), dims=["x", "z"]),
        },
        points={"source": {"x": 4, "z": 2}, "line": {"x": [1, 6.5], "z": 1.2}},
        updates=[
            {"q": "q + dt * (speed * laplacian(p) + inject(source, wavelet))"},
            {"p": "p + dt*q"},
        ],
        time={"dt": 0.4, "steps": 8},
        output={"series": {"trace": "sample(p, line)"}},
    )
    return halo.Simulation(model, transport=transport, blocks=blocks, backend=backend)


SHOT = {
    "wavelet": RANDOM.normal(size=9),
    "speed": RANDOM.uniform(1, 2, (8, 7)),
    "x": 2.8,
    "z": [1.3, 0.3],
}


def misfit(sim, point):
    inputs = {name: point[name] for name in ("wavelet", "speed")}
    points = {"source": {"x": point["x"]}, "line": {"z": point["z"]}}
    return jnp.sum(sim.record(sim.initial_state(inputs=inputs, points=points), 8)[1]["trace"] ** 2)


@pytest.mark.parametrize(
    ("transport", "backend"),
    [("shard_map", "native"), pytest.param("serial", "xla", marks=pytest.mark.long)],
)
def test_gradients_by_inputs_and_positions(transport, backend):
    sim = shot(transport, {"x": 3}, backend)
    assert_passes_taylor_test(lambda point: misfit(sim, point), SHOT | {"z": np.array(SHOT["z"])})


def test_shots_under_vmap_are_those_taken_one_by_one():
    sim, places = shot("shard_map", {"x": 3}), np.array([0.3, 2.8, 7.7])
    together = jax.vmap(lambda x: misfit(sim, SHOT | {"x": x}))(places)
    np.testing.assert_allclose(together, [misfit(sim, SHOT | {"x": x}) for x in places], rtol=1e-12)


@pytest.mark.parametrize("dims", [("time", "y", "x_f"), ("x",), ("y_f", "x"), ("time", "y")])
def test_a_given_input_acts_as_declared_data_does_even_across_a_fold(dims):
    sizes = {"time": 3, "y": 6, "y_f": 7, "x": 8, "x_f": 8}
    values = RANDOM.normal(size=[sizes[each] for each in dims])

    def with_data(array):
        inputs = {"a": halo.Data(array=array, dims=dims)}
        return simulate(
            GRIDS["fold"], {"c": {}}, blocks={"x": 3}, inputs=inputs, time={"dt": 1, "steps": 2}
        )

    sim, declared, text = (
        with_data(values * 0),
        with_data(values),
        "shift(a, y, 2) + shift(a, x, 1)",
    )
    found = jax.jit(
        lambda a: sim.evaluate(text, sim.advance(sim.initial_state(inputs={"a": a}), 1))
    )(values)
    np.testing.assert_array_equal(
        found, declared.evaluate(text, declared.advance(declared.initial_state(), 1))
    )
    if dims == ("x",):  # what lies beyond the fold is known
        np.testing.assert_array_equal(found[-1], values[::-1] + np.roll(values, -1))


def test_an_xarray_is_matched_by_its_coordinates_and_an_array_as_the_declared_data_is():
    falling = xarray.DataArray(np.zeros(6), coords={"x": np.arange(5.5, 0, -1)})
    sim = simulate({"x": line(4)}, {"c": {"initial": "a"}}, inputs={"a": falling})
    rising = xarray.DataArray([1.0, 2, 3, 4], coords={"x": np.arange(0.5, 4)})
    for given in (rising, np.arange(6.0, 0, -1)):
        np.testing.assert_array_equal(
            sim.gather(sim.initial_state(inputs={"a": given}))["c"], [1, 2, 3, 4]
        )


def decay(**options):
    return simulate(
        {"x": line(9)},
        {
            "c": {"initial": "sin(x)", "mask": "depth > 0", "boundary": {"x": {"neumann": 0}}},
            "depth": {"initial": 1, "boundary": {"x": {"neumann": 0}}},
            "twice": {},
        },
        parameters={"k": 0.1},
        points={"source": {"x": 2.2}},
        tendencies={"c": "k * diff(avg(depth, x) * diff(c, x), x) + inject(source, t)"},
        constraints=[{"twice": "2 * c"}],
        time={"dt": 0.5, "steps": 9, "scheme": "ab3"},
        **options,
    )


def test_replace_keeps_the_clock_and_the_history():
    sim = decay(blocks=2, backend="native")
    state = sim.advance(sim.initial_state(), 4)
    expected = sim.gather(sim.advance(state, 5))["c"]
    same = sim.replace(state, fields={"c": sim.gather(state)["c"]})
    assert (same.step, same.time) == (4, 2)
    np.testing.assert_array_equal(sim.gather(sim.advance(same, 5))["c"], expected)
    placed = sim.replace(state, points={"source": {"x": 2.2}})
    np.testing.assert_allclose(sim.gather(sim.advance(placed, 5))["c"], expected, rtol=1e-13)
    moved = sim.gather(sim.advance(sim.replace(placed, points={"source": {"x": 7.5}}), 5))["c"]
    assert (moved - expected).argmax() == 7
    assert moved.sum() == pytest.approx(expected.sum())


def test_replace_applies_masks_and_constraints():
    sim, depth = decay(), np.arange(9.0) % 3
    state = sim.replace(
        sim.initial_state(), fields={"depth": depth, "c": np.ones(9)}, parameters={"k": 3}
    )
    np.testing.assert_array_equal(sim.gather(state)["twice"], 2 * (depth > 0))
    assert sim.evaluate("k", state) == 3


def test_gradients_through_replace():
    sim = decay(blocks=2)

    def cost(point):
        state = sim.advance(sim.initial_state(), 2)
        nudged = sim.evaluate("c", state) * point["gain"]
        state = sim.replace(state, fields={"c": nudged}, points={"source": {"x": point["x"]}})
        return sim.evaluate("sum(twice**2)", sim.advance(state, 3))

    assert_passes_taylor_test(cost, {"gain": np.ones(9), "x": 4.7})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"inputs": {"wavlet": np.ones(9)}}, "Did you mean 'wavelet'"),
        ({"inputs": {"speed": np.ones((7, 8))}}, r"shape \(7, 8\), and its declared data \(8, 7\)"),
        ({"points": {"sorce": {"x": 1}}}, "Did you mean 'source'"),
        ({"points": {"source": [1, 2]}}, "not by axis"),
        ({"points": {"source": {"y": 1}}}, "have no y"),
        ({"points": {"line": {"x": [1, 2, 3]}}}, "for 2 points"),
        ({"points": {"line": {"x": [1, 9]}}}, "points.line.x: 9 is outside the grid"),
        ({"weights": {"closure": 1}}, "no external function"),
    ],
)
def test_mistakes_are_refused(arguments, words):
    with pytest.raises(halo.InputError, match=words):
        shot().initial_state(**arguments)


def test_a_point_that_is_put_on_land_is_refused_by_its_name():
    fields = {"c": {"initial": 1, "mask": "x < 4", "coast": "free_slip"}}
    points = {"gauges": {"x": [1, 2], "name": ["Hilo", "Kona"]}}
    sim = simulate(
        {"x": line(8)}, fields, points=points, output={"series": {"s": "sample(c, gauges)"}}
    )
    with pytest.raises(halo.InputError, match="the point Kona has only land"):
        sim.initial_state(points={"gauges": {"x": [1, 7]}})
