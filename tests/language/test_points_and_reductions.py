"""inject, sample and the reductions, on blocks of unequal size."""

import numpy as np
import pytest
from support.small_models import fields_after, line, simulate, values_of


@pytest.mark.parametrize("copies", [1, 5], ids=["few points", "many points"])
@pytest.mark.parametrize("periodic", [False, True])
def test_a_source_is_shared_between_blocks_and_kept_inside_walls(periodic, copies):
    points = {"middle": {"x": [4] * copies}, "edge": {"x": [0] * copies}}
    points["near"] = {"x": [0.25] * copies}
    fields = {
        "a": {"initial": f"inject(middle) / {copies}"},
        "b": {"initial": f"inject(edge) / {copies}"},
        "u": {"at": "u", "initial": f"inject(near, 16 * x) / {copies}"},
    }
    found = fields_after(0, {"x": line(8, periodic)}, fields, blocks=2, points=points)
    assert found["a"].tolist() == [0, 0, 0, 0.5, 0.5, 0, 0, 0]
    assert found["b"].tolist() == ([0.5, *[0] * 6, 0.5] if periodic else [1, *[0] * 7])
    # A wall face stands for half a cell.
    assert found["u"].tolist() == ([3, 1, *[0] * 6] if periodic else [6, 1, *[0] * 7])


def test_sample_reads_across_blocks_and_up_to_the_walls():
    found = values_of(
        ["sample(a, p)", "sample(a, p) - x * y", "sum(sample(a, p))", "sample(diff(a, x), p)"],
        {"y": line(3), "x": line(7)},
        {"a": {"initial": "x * y", "boundary": {axis: {"dirichlet": "x * y"} for axis in "xy"}}},
        blocks={"y": 2, "x": 3},
        points={"p": {"x": [3, 7, 0.25, 4.5], "y": [2, 3, 1, 0.5]}},
    )
    assert found == [[6, 21, 0.25, 2.25], [0] * 4, 29.5, [2, 3, 1, 0.5]]


def test_reductions_count_each_value_once():
    found = values_of(
        ["sum(a)", "amax(a)", "amin(a)", "mean(a)", "sum(1)", "mean((a - mean(a))**2)"],
        {"x": line(10, periodic=True)},
        {"a": {"initial": "-x - 0.5"}},
        blocks=4,
    )
    assert found == pytest.approx([-55, -1, -10, -5.5, 10, 8.25], rel=1e-15)


def test_reductions_count_the_face_on_the_high_wall():
    found = values_of(
        ["sum(u)", "mean(u)", "integral(u)", "amax(u)", "sum(pinned)"],
        {"y": line(2), "x": line(4)},
        {
            "u": {"at": "u", "initial": "x"},
            "pinned": {"at": "u", "boundary": {"east": {"dirichlet": 3}}},
        },
        blocks={"x": 2},
    )
    assert found == [20, 2, 16, 4, 6]


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_a_reduction_in_a_tendency_follows_the_stages(backend):
    found = fields_after(
        1,
        {"x": line(5)},
        {"a": {"initial": "x + 0.5"}},
        blocks=2,
        backend=backend,
        tendencies={"a": "-mean(a)"},
        time={"scheme": "rk4", "dt": 0.5, "steps": 1},
    )
    np.testing.assert_allclose(found["a"], np.arange(-2, 3) + 3 * 233 / 384, 1e-14)


def test_evaluate_gives_whole_arrays_even_of_stencils_wider_than_the_halos():
    wind = np.arange(13.0) ** 2
    simulation = simulate(
        {"x": line(13, periodic=True)},
        {"a": {"initial": "x"}},
        blocks=3,
        parameters={"k": 1},
        inputs={"wind": wind},
    )
    state = simulation.initial_state()
    found = simulation.evaluate("k * shift(a + wind, x, 3)", state, {"k": 2})
    np.testing.assert_array_equal(found, 2 * np.roll(np.arange(13) + 0.5 + wind, -3))
    with pytest.raises(ValueError, match="narrower than the halo of width 5"):
        simulation.evaluate("shift(a, x, 5)", state)
