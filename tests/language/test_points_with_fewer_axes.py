"""Sets of points that omit axes, and points on fields that lack them."""

import logging

import jax
import numpy as np
import pytest

import halo

BOX = {
    "z": halo.Axis(faces=[-4, -2, -1, 0]),
    "y": halo.Axis(4, (0, 8)),
    "x": halo.Axis(6, (0, 30), periodic=True),
}
FLAT = {"x": [7.5, 10, 29], "y": [3, 4, 0.5]}
POINTS = {"flat": FLAT, "deep": FLAT | {"z": [-4, -1.2, 0]}, "levels": {"z": [-3, -1]}}
WALLS = {"y": halo.Neumann(0)}
SURFACE = halo.Field(axes=["y", "x"], boundary=WALLS)


def simulation(fields, grid=BOX, points=POINTS, backend="xla", **sections):
    time = halo.Time(dt=1, steps=1)
    model = halo.Model(grid, fields, time, dtype="float64", points=points, **sections)
    return halo.Simulation(model, transport="serial", blocks={"z": 2, "x": 2}, backend=backend)


def after_a_step(fields, updates, **options):
    simulated = simulation(fields, updates=[updates], **options)
    return simulated.gather(simulated.advance(simulated.initial_state(), 1))


def test_points_sample_what_has_no_axis_that_they_lack():
    fields = {
        "eta": halo.Field(initial="x + 100*y", axes=["y", "x"], boundary=WALLS),
        "T": halo.Field(initial="y * z", boundary=WALLS),
        "column": halo.Field(initial="z", axes=["z"]),
    }
    simulated = simulation(fields)
    state = simulated.initial_state()
    # The third point lies between the last column and the first, and beside the south wall.
    level, y = [307.5, 410, 100 + 0.7 * 27.5 + 0.3 * 2.5], np.array([3, 4, 1])
    for text, wanted in {
        "sample(eta, flat)": level,
        "sample(eta, deep)": level,  # they need no condition along z, though two are on its walls
        "sample(edge(T, z, high), flat) + x": y * -0.5 + FLAT["x"],
        "sample(integral(T, z), flat)": y * -8,
        "sample(column + mean(T, x, y), levels)": [-15, -5],
    }.items():
        np.testing.assert_allclose(simulated.evaluate(text, state), wanted, rtol=1e-13)


@pytest.mark.parametrize(("repeats", "backend"), [(1, "native"), (2, "xla")])  # few, and many
def test_a_source_is_spread_over_the_axes_of_its_field(repeats, backend):
    points = {n: {axis: repeats * at for axis, at in each.items()} for n, each in POINTS.items()}
    fields = {"a": SURFACE, "b": SURFACE, "c": halo.Field(axes=["z"]), "d": halo.Field(axes=[])}
    updates = {"a": "inject(flat, y)", "b": "inject(deep, y)", "c": "inject(deep)"}
    updates["d"] = "inject(deep, y) + inject(flat) + integral(inject(flat, 10))"
    found = after_a_step(fields, updates, points=points, backend=backend)

    amounts = np.zeros((4, 6))
    amounts[1, 1] = 3
    amounts[1:3, 1:3] += 1
    amounts[0, [5, 0]] = 0.35, 0.15
    for name in "ab":
        np.testing.assert_allclose(found[name], repeats * amounts / 10, rtol=1e-13)
    np.testing.assert_allclose(found["c"], repeats * np.array([0.5, 0.7, 1.3]), rtol=1e-13)
    assert found["d"] == pytest.approx(repeats * (7.5 + 3 + 30))


@pytest.mark.parametrize(
    "geometry", [{"sphere": 3}, {"scale": {"x": "1 + y", "z": "2 + sin(x)"}}, {"thickness": 4}]
)
def test_a_source_has_its_amplitude_as_its_integral_over_the_area(geometry):
    updates = [{"a": "inject(flat, 2) + inject(deep, 5)"}]
    simulated = simulation({"a": SURFACE}, geometry=geometry, updates=updates)
    state = simulated.advance(simulated.initial_state(), 1)
    assert simulated.evaluate("integral(a)", state) == pytest.approx(21, rel=1e-13)


def test_a_source_beside_a_fold_keeps_its_weight():
    grid = BOX | {"y": halo.Axis(4, (0, 8), fold=True)}
    points = {"north": {"x": 2.5, "y": 7.5}, "deep": {"x": 2.5, "y": 7.5, "z": -1}}
    fields = {"a": SURFACE, "c": halo.Field(axes=["z"])}
    updates = {"a": "inject(north, 40)", "c": "inject(deep)"}
    found = after_a_step(fields, updates, grid=grid, points=points)
    assert found["a"][-1] == pytest.approx([3, 0, 0, 0, 0, 1])
    assert found["c"].tolist() == [0, 0.5, 0.5]
    with pytest.raises(halo.InputError, match="points have both of them or neither"):
        simulation(fields, grid, {"north": {"y": 7.5}})


def test_sources_feed_every_turn_of_a_repeat_on_deep_halos():
    grid = BOX | {"x": halo.Axis(16, (0, 16), periodic=True)}
    points = {"one": {"x": 7.5, "y": 3}, "many": {"x": [0.5, 2.5, 6.5, 8.5, 15.5], "y": 3, "z": 0}}
    turn = {"a": "shift(a, x, -1) + inject(one, 2) + inject(many, 20)"}
    found = after_a_step({"a": SURFACE}, {"repeat": 3, "updates": [turn]}, grid=grid, points=points)
    sources = np.bincount([7, 0, 2, 6, 8, 15], [1, 10, 10, 10, 10, 10])
    np.testing.assert_allclose(found["a"][1], sum(np.roll(sources, turns) for turns in range(3)))


def test_the_gradient_of_a_gauge_by_a_source():
    simulated = simulation(
        {"a": SURFACE},
        points={"source": {"x": 10, "y": 3}, "gauge": {"x": 7.5, "y": 3}},
        parameters={"q": 1},
        updates=[{"a": "inject(source, q**2)"}],
    )

    def level(q):
        state = simulated.advance(simulated.initial_state(parameters={"q": q}), 1)
        return simulated.evaluate("sum(sample(a, gauge))", state)

    assert jax.grad(level)(3.0) == pytest.approx(2 * 3 * 0.5 / 10)


def test_points_keep_to_the_water_of_a_surface_and_of_a_column():
    land = {"mask": "x > 10", "coast": "free_slip"}
    fields = {"a": halo.Field(axes=["y", "x"], **land), "T": halo.Field(initial="x", **land)}
    sampled = "sample(edge(T, z, high) + integral(T, z), shore)"
    updates = {"a": f"inject(shore, {sampled})"}
    found = after_a_step(fields, updates, points={"shore": {"x": 9, "y": 3}})
    assert found["a"][1, 2] == pytest.approx(5 * 12.5 / 10)
    assert np.count_nonzero(found["a"]) == 1
    with pytest.raises(halo.InputError, match="the point at y = 3, x = 5 has only land"):
        simulation(fields, points={"shore": {"x": 5, "y": 3}}, output={"series": {"s": sampled}})


def test_a_gauge_on_the_mask_of_a_surface_is_warned_of(caplog):
    fields = {"a": halo.Field(axes=["y", "x"], mask="x < 20")}
    points = {"gauges": {"x": [5, 19], "y": 3}}
    with caplog.at_level(logging.WARNING, "halo"):
        simulation(fields, points=points, output={"series": {"s": "sample(a, gauges)"}})
    assert "the gauge at y = 3, x = 19 mixes in zeros from masked points of a" in caplog.text


@pytest.mark.parametrize(
    ("field", "text", "cause", "remedy"),
    [
        (
            "a",
            "sum(sample(T, flat))",
            "this varies along z, and the points flat have no z",
            "mean(T, z) or edge(T, z, high). Or give flat a coordinate along z.",
        ),
        (
            "a",
            "inject(flat, z)",
            "this varies along z, and the points flat have no z",
            "Give flat a coordinate along z.",
        ),
        (
            "T",
            "inject(flat)",
            "the points flat have no z, which a source needs in T",
            "Give flat a coordinate along z, or inject into a field whose `axes` lack z.",
        ),
        (
            "a",
            "inject(levels)",
            "the points levels have no y and x",
            "Give levels a coordinate along y and x",
        ),
    ],
)
def test_points_are_refused_where_they_lack_an_axis(field, text, cause, remedy):
    with pytest.raises(halo.InputError) as error:
        simulation({"a": SURFACE, "T": halo.Field()}, updates=[{field: text}])
    assert cause in error.value.cause
    assert remedy in error.value.remedy
