"""Points that move with a velocity."""

import numpy as np
import pytest
from support.small_models import line, model_of, simulate
from support.taylor import assert_passes_taylor_test

import halo

CHANNEL = {"y": line(7), "x": line(11, periodic=True)}
RANDOM = np.random.default_rng(1)
STARTS = {"x": RANDOM.uniform(0, 11, 40), "y": RANDOM.uniform(0, 7, 40)}


def where(sim, state, name="floats"):
    axes = sim.model.grid.names
    return {axis: np.asarray(sim.evaluate(f"sample({axis}, {name})", state)) for axis in axes}


def drifting(transport="serial", blocks=1, backend="xla", dtype="float64", scheme="rk3"):
    """A flow that changes, and floats that also feed a field."""
    model = model_of(
        CHANNEL,
        {
            "u": {"at": "u", "initial": "2 + sin(y)", "boundary": {"y": "no_slip"}},
            "v": {"at": "v", "initial": "0.2 + cos(2*pi*x/11)"},
            "dye": {"boundary": {"y": {"dirichlet": 0}}},
        },
        parameters={"drag": 0.1},
        points={"floats": STARTS | {"velocity": {"x": "u", "y": "sample(v, floats) + 0.1*sin(t)"}}},
        tendencies={"u": "-drag * u", "dye": "inject(floats, 1 + y)"},
        time={"dt": 0.3, "steps": 20, "scheme": scheme},
        dtype=dtype,
    )
    return halo.Simulation(model, transport=transport, blocks=blocks, backend=backend)


@pytest.mark.parametrize(
    ("scheme", "order"),
    [("euler", 1), ("ab2", 2), ("rk3", 3), pytest.param("rk4", 4, marks=pytest.mark.long)],
)
def test_they_move_by_the_scheme_in_a_flow_that_changes(scheme, order):
    # Bilinear interpolation is exact for a solid body, whose turning decays as exp(-t).
    def error(steps):
        sim = simulate(
            {"y": {"cells": 6, "extent": [-3, 3]}, "x": {"faces": [-3, -2, -0.5, 0, 1.5, 2, 3]}},
            {"u": {"at": "u", "initial": "-2*y"}, "v": {"at": "v", "initial": "2*x"}},
            points={"floats": {"x": 1.5, "y": 0, "velocity": {"x": "u", "y": "v"}}},
            tendencies={"u": "-u", "v": "-v"},
            time={"dt": 1 / steps, "steps": steps, "scheme": scheme},
        )
        at = where(sim, sim.advance(sim.initial_state(), steps))
        return abs(at["x"] + 1j * at["y"] - 1.5 * np.exp(2j * (1 - np.exp(-1)))).item()

    assert np.log2(error(32) / error(64)) == pytest.approx(order, abs=0.15)


def test_they_wrap_and_stop_at_walls_and_can_leave_them():
    velocity = {"x": -4, "y": "where(t < 2.5, 2, -1)"}
    points = {"floats": {"x": [1, 10.5], "y": [0, 4], "velocity": velocity}}
    sim = simulate(CHANNEL, {"c": {}}, blocks={"x": 3, "y": 2}, points=points)
    at = where(sim, sim.advance(sim.initial_state(), 3))
    np.testing.assert_allclose([at["x"], at["y"]], [[0, 9.5], [6, 7]], atol=1e-14)
    np.testing.assert_allclose(where(sim, sim.advance(sim.initial_state(), 5))["y"], [4, 5])


@pytest.mark.optimised
@pytest.mark.parametrize("scheme", ["ab3", pytest.param("rk3", marks=pytest.mark.long)])
def test_every_split_gives_the_same_bits(scheme):
    def after(*split):
        sim = drifting(*split, backend="native", dtype="float32", scheme=scheme)
        state = sim.advance(sim.advance(sim.initial_state(), 9), 11)
        return *where(sim, state).values(), sim.gather(state)["dye"]

    expected = after()
    assert (expected[0] == 7).any()
    assert ((expected[1] >= 0) & (expected[1] <= 11)).all()
    for found, wanted in zip(
        after("shard_map" if scheme == "ab3" else "serial", {"x": 3, "y": 2}), expected, strict=True
    ):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("scheme", ["ab3", "rk4"])
def test_they_cross_a_fold_and_keep_their_course(scheme):
    # Both components change sign between the two halves of x, as a steady course does.
    grid = {"y": line(6) | {"fold": True}, "x": line(16, periodic=True)}
    fields = {
        at: {"at": at, "initial": f"{speed} * sign(8 - x)"}
        for at, speed in zip("uv", (0.1, 0.7), strict=True)
    }
    points = {"floats": {"x": 3, "y": 4, "velocity": {"x": "u", "y": "v"}}}
    time = {"dt": 1, "steps": 6, "scheme": scheme}
    sim = simulate(grid, fields, blocks={"x": 3}, points=points, time=time)
    at = where(sim, sim.advance(sim.initial_state(), 6))
    np.testing.assert_allclose([at["x"], at["y"]], [[16 - 3.6], [12 - 8.2]])


def test_small_moves_far_from_the_origin_add_up_in_float32():
    grid = {"x": {"cells": 10, "extent": [5_400_000, 5_400_010]}}
    points = {"floats": {"x": 5_400_001.05, "velocity": {"x": 0.001}}}
    sim = simulate(grid, {"c": {"initial": "x - 5400000"}}, points=points, dtype="float32")
    state = sim.advance(sim.initial_state(), 1000)
    for text in ("sample(c, floats)", "sample(x - 5400000, floats)"):
        assert sim.evaluate(text, state) == pytest.approx(2.05, abs=2e-5)


def test_they_come_to_rest_on_a_coast():
    fields = {"u": {"initial": 1, "mask": "x < 4", "coast": "free_slip"}}
    sim = simulate({"x": line(8)}, fields, points={"floats": {"x": 2.25, "velocity": {"x": "u"}}})
    assert where(sim, sim.advance(sim.initial_state(), 6))["x"] == 5.25


@pytest.mark.parametrize(
    ("transport", "backend"),
    [("shard_map", "native"), pytest.param("serial", "xla", marks=pytest.mark.long)],
)
def test_gradients_by_their_starts_and_by_the_flow(transport, backend):
    sim = drifting(transport, {"x": 3}, backend, scheme="ab2")

    def cost(point):
        points = {"floats": {"x": point["x"], "y": point["y"]}}
        state = sim.advance(sim.initial_state(parameters={"drag": point["drag"]}, points=points), 4)
        return sim.evaluate("sum(sample(y * sin(x), floats)) + sum(dye**2)", state)

    assert_passes_taylor_test(cost, STARTS | {"drag": 0.1}, size=1e-5)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"velocity": {"z": 1}}, "points.floats.velocity.z: the grid has no axis"),
        ({"velocity": {"x": "w"}}, "points.floats.velocity.x: unknown name 'w'"),
        ({"velocity": {"x": "sample(c, other)"}}, "has its values at other"),
        ({"velocity": {"y": 1}}, "the points have no y"),
        ({"time": None}, "no `time`"),
        ({"fields": {"c": {"axes": ["x"], "mask": "inject(floats) == 0"}}}, "points floats are"),
    ],
)
def test_mistakes_are_refused(sections, words):
    sections = {"fields": {"c": {"axes": ["x"]}}, "velocity": {"x": 1}} | sections
    points = {"floats": {"x": 1, "velocity": sections.pop("velocity")}, "other": {"x": 2}}
    with pytest.raises(halo.InputError, match=words):
        model_of(CHANNEL, points=points, **sections)


def test_a_position_that_is_not_finite_stops_the_run():
    points = {"floats": {"x": [1, 2], "velocity": {"x": "0 * sqrt(4.5 - t - x)"}}}
    time = {"dt": 1, "steps": 9, "scheme": "euler"}
    sim = simulate({"x": line(4)}, {"c": {}}, points=points, time=time)
    with pytest.raises(halo.RunError, match=r"x of floats is not finite .* step 4 .* at point 1"):
        sim.run(progress=False)
