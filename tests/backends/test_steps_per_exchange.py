"""Deep halos and the wavefront change how steps are computed, and never a bit of the result."""

from pathlib import Path

import jax
import numpy as np
import pytest
from support import EXAMPLES, compiled_loop

import halo
from halo.backends.native import call, wavefront
from halo.backends.native.caches import Caches
from halo.backends.registry import NATIVE
from halo.model import program_of
from halo.parallel.decomposition import decompose
from halo.schedule.schedule import make_schedule
from halo.schedule.summary import summarise

MODELS = {
    "jet": (EXAMPLES / "shallow_water.yaml")
    .read_text()
    .replace("180,", "29,")
    .replace("360,", "37,"),
    "walls that change, a constant field and four stages": """
        grid: {y: {cells: 29, extent: [0, 29]}, x: {cells: 31, extent: [0, 31]}}
        fields:
          k: {initial: 1 + sin(x * y) / 2, boundary: {y: {neumann: 0}, x: {neumann: 0.01}}}
          a:
            at: u
            initial: sin(x) * cos(y / 2)
            boundary:
              y: {low: {dirichlet: sin(x + t)}, high: {robin: {a: 1, b: 2, value: t * x}}}
              x: {low: {dirichlet: y * t}, high: {robin: {a: 1, b: 3, value: cos(y)}}}
        tendencies:
          a: diff(k * diff(a, x), x) + diff(diff(avg(avg(a, x), x), y), y) + exp(-avg(k, x))
        time: {scheme: rk4, dt: 0.05, steps: 1}
        """,
    "renamed history, periodic": """
        grid:
          y: {cells: 23, extent: [0, 23], periodic: true}
          x: {cells: 19, extent: [0, 19], periodic: true}
        fields: {a: {initial: noise(1)}}
        tendencies: {a: "shift(shift(a, y, 2), x, -1) - a + sin(t) * noise(2)"}
        time: {scheme: ab3, dt: 0.05, steps: 1}
        """,
    "tiles in three dimensions": """
        grid:
          z: {cells: 17, extent: [0, 17]}
          y: {cells: 27, extent: [0, 27]}
          x: {cells: 9, extent: [0, 9], periodic: true}
        fields:
          p: {initial: noise(1), boundary: {z: {dirichlet: 0}, y: {neumann: 1}}}
          old: {initial: p}
          older: {initial: p}
        updates:
          - p: 2*p - old + older/9 + laplacian(p, order=4) / 9 + avg(avg(tanh(p), y, z), y, z)
            old: p
            older: old
        time: {dt: 1, steps: 1}
        """,
}
SPLITS = {2: {"y": 2, "x": 2}, 3: {"z": 2, "y": 2}}
STEPS = 7


def simulation(name, steps_per_exchange, **where):
    Path("model.yaml").write_text(MODELS[name])
    return halo.Simulation(
        halo.load("model.yaml", {"run.steps_per_exchange": steps_per_exchange}), **where
    )


def final_fields(simulation):
    return simulation.gather(simulation.advance(simulation.initial_state(), STEPS))


@pytest.fixture
def narrow_front(monkeypatch):
    """A band of one row and the smallest tile, as a large grid would have."""

    def narrow():
        monkeypatch.setattr(wavefront, "host_caches", lambda: Caches(own=1, share=1))
        call._compile.cache_clear()

    yield narrow
    call._compile.cache_clear()


@pytest.mark.parametrize("name", MODELS)
def test_the_bits_are_the_same_at_any_depth(name, narrow_front):
    plain = simulation(name, 1, transport="serial", backend="native")
    expected, start = final_fields(plain), plain.gather(plain.initial_state())
    assert any(abs(expected[field] - start[field]).max() > 1e-2 for field in start)
    narrow_front()
    split = {"transport": "shard_map", "blocks": SPLITS[len(plain.model.grid)]}
    for steps, where in ((4, {"transport": "serial"}), (3, split)):
        for field, values in final_fields(
            simulation(name, steps, backend="native", **where)
        ).items():
            assert np.isfinite(values).all()
            np.testing.assert_array_equal(values, expected[field])
    for field, values in final_fields(simulation(name, 2, backend="xla", **split)).items():
        np.testing.assert_allclose(values, expected[field], rtol=1e-4, atol=1e-4)


def test_a_round_of_several_steps_sends_one_pair_of_messages():
    deep = simulation("jet", 4, transport="shard_map", blocks={"y": 2}, backend="native")
    program = jax.jit(deep.advance).lower(deep.initial_state(), STEPS).compile().as_text()
    assert max(map(compiled_loop.messages, compiled_loop.loops(program))) == 2


def test_a_halo_wider_than_a_block_is_refused():
    with pytest.raises(halo.InputError, match=r"halo of 14 along y.* 14 cells"):
        simulation("jet", 14, transport="shard_map", blocks={"y": 2})


def test_a_sum_over_the_grid_takes_an_exchange_in_every_step():
    settings = {"tendencies.h": "mean(h) - h", "run.steps_per_exchange": 2}
    with pytest.raises(halo.InputError, match="reduce over the whole grid"):
        halo.Simulation(halo.load(EXAMPLES / "shallow_water.yaml", settings), transport="serial")


@pytest.mark.parametrize(("series", "expected"), [({}, 4), ({"mass": "sum(h)"}, 1)])
def test_the_plan_has_a_deep_exchange_only_if_the_run_makes_it(series, expected):
    settings = {"output.series": series, "run.steps_per_exchange": 4}
    model = halo.load(EXAMPLES / "shallow_water.yaml", settings)
    summary = summarise(
        make_schedule(program_of(model), decompose(model.grid, {"y": 2}, [1, 1]), NATIVE)
    )
    assert summary["steps_per_exchange"] == expected
    assert bool(summary["deep_exchange"]) == (expected > 1)


def test_a_huge_number_of_steps_per_exchange_is_cut_down():
    huge = simulation("jet", 10**9, transport="serial", backend="native")
    assert summarise(huge._engine.stepper.schedule)["steps_per_exchange"] == 256
    plain = simulation("jet", 1, transport="serial", backend="native")
    np.testing.assert_equal(final_fields(huge), final_fields(plain))
