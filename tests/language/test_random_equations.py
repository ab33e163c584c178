"""Random models agree with a NumPy oracle, on both back ends and across splits.

The seed chooses the scheme, the way of running and the shape of the grid in rotation, and
everything else at random. HALO_RANDOM_MODELS sets how many models the long run goes up to.
"""

import os
from typing import NamedTuple

import jax
import numpy as np
import pytest
from support.numpy_model import NumpyModel
from support.random_geometry import SHAPES, CurvedModel
from support.random_model import STAGES, STEPS, RandomModel
from support.random_steps import SteadyModel, SteppedModel

import halo

DOZEN, MORE = range(12), range(12, int(os.environ.get("HALO_RANDOM_MODELS", 42)))
QUICK_WITH_ITEMS = (4, 12, 19)
ROUNDS = int(os.environ.get("HALO_RANDOM_MODELS", 42)) // 3


class Way(NamedTuple):
    method: str
    backend: str
    transport: str
    split: bool = True
    deep: bool = False
    same_bits: bool = False
    """Whether the fields are also compared with those on one block, bit for bit."""


# There are seven, and six schemes, so that every pair comes up in 42 seeds.
WAYS = [
    Way("record", "native", "serial", split=False),
    Way("advance", "native", "shard_map", deep=True, same_bits=True),
    Way("run", "native", "shard_map"),
    Way("record", "xla", "shard_map"),
    Way("advance", "native", "serial", split=False, deep=True),
    Way("advance", "native", "serial"),
    Way("advance", "xla", "serial", deep=True),
]
# There are thirteen, so that each meets new ways and schemes as the seeds go on.
GRIDS = [
    *("fold", "scaled", "box", "stretched", "box", "poles", "sphere"),
    *("box", "box", "fold", "box", "pinched", "box"),
]


class BoxWithFunctions(RandomModel):
    has_functions = True


class CurvedWithFunctions(CurvedModel):
    has_functions = True


def draw(seed):
    way, scheme = WAYS[seed % len(WAYS)], list(STAGES)[seed % len(STAGES)]
    axes, shape = (2, 1, 3, 2, 1)[seed % 5], GRIDS[seed % len(GRIDS)]
    if shape == "box":
        return BoxWithFunctions(seed, scheme, axes, way.deep), way
    return CurvedWithFunctions(seed, scheme, axes, way.deep, shape), way


def simulation_of(drawn, way, **changes):
    model, blocks = halo.Model(**drawn.data | changes), drawn.blocks if way.split else 1
    return halo.Simulation(model, transport=way.transport, backend=way.backend, blocks=blocks)


def assert_close(found, expected):
    for name, values in found.items():
        assert np.isfinite(expected[name]).all()
        np.testing.assert_allclose(values, expected[name], 1e-9, 1e-9, err_msg=name, strict=True)


def check_record(drawn, way):
    """From a given array, and with a parameter that changes once the state is made."""
    oracle = NumpyModel(drawn.data)
    given = {"a": drawn.arrays.normal(size=oracle.counts(oracle.location("a")))}
    # A mask must stay the same, and one that reads c depends on k through c's walls.
    masks = [field.get("mask", "") for field in drawn.data["fields"].values()]
    first = drawn.data["parameters"] if any("c" in mask for mask in masks) else {"k": 0.5}
    expected = oracle.run(given, first_parameters=first)
    simulation = simulation_of(drawn, way)
    start = simulation.initial_state(given, first)
    state, series = simulation.record(start, STEPS, drawn.data["parameters"])
    assert_close(simulation.gather(state), {name: each[-1] for name, each in expected.items()})
    assert set(series) == set(drawn.data["output"]["series"])
    assert_close(series, expected)


def check_advance(drawn, way):
    """In two calls, so that the scheme's history passes through a state."""

    def advanced(simulation):
        state = simulation.advance(simulation.initial_state(), 1)
        return simulation.gather(simulation.advance(state, STEPS - 1))

    found = advanced(simulation_of(drawn, way))
    assert_close(found, {name: each[-1] for name, each in NumpyModel(drawn.data).run().items()})
    if way.same_bits:
        one_block = way._replace(transport="serial", split=False)
        whole = advanced(simulation_of(drawn, one_block, run={"steps_per_exchange": 1}))
        np.testing.assert_equal(found, whole)


def check_run(drawn, way):
    """What a whole run writes: fields, definitions and series."""
    fields = [name for name in drawn.data["fields"] if name != "c"]
    output = drawn.data["output"] | {"every": 3, "fields": [*fields, "f", "g"]}
    dataset = simulation_of(drawn, way, output=output).run("random.zarr", progress=False)
    expected = NumpyModel(drawn.data).run()
    assert_close({name: dataset[name].values for name in output["series"]}, expected)
    records = {name: dataset[name].values for name in output["fields"]}
    assert_close(records, {name: each[::3] for name, each in expected.items()})


def check(drawn, way):
    print(way, drawn.blocks, drawn.data | {"inputs": list(drawn.data["inputs"])})
    {"record": check_record, "advance": check_advance, "run": check_run}[way.method](drawn, way)


def case(seed, quick=DOZEN):
    way = WAYS[seed % len(WAYS)]
    marks = [pytest.mark.optimised] if way.same_bits else []
    if seed not in quick:
        marks.append(pytest.mark.long)
    return pytest.param(seed, marks=marks)


@pytest.mark.parametrize("seed", [case(seed) for seed in (*DOZEN, *MORE)])
def test_a_random_model_agrees_with_numpy(seed):
    check(*draw(seed))
    if seed in MORE:
        jax.clear_caches()  # or the compiled programs of many models fill the memory


def draw_with_items(seed):
    way, scheme = WAYS[seed % len(WAYS)], list(STAGES)[seed % len(STAGES)]
    shape, axes = GRIDS[seed % len(GRIDS)], 1 if way.deep else (1, 2, 1)[seed % 5 % 3]
    if way.deep and shape in ("fold", "sphere", "poles"):
        shape = "box"
    return SteppedModel(seed, scheme, axes, way.deep, shape), way


@pytest.mark.parametrize("seed", [case(seed, QUICK_WITH_ITEMS) for seed in range(20)])
def test_a_random_model_with_constraints_repeats_and_solves_agrees_with_numpy(seed):
    check(*draw_with_items(seed))
    if seed not in QUICK_WITH_ITEMS:
        jax.clear_caches()


def test_the_quick_models_with_items_cover_every_kind():
    covered = set().union(*(draw_with_items(seed)[0].features() for seed in QUICK_WITH_ITEMS))
    assert covered == {
        *("constraints", "updates beside tendencies", "a repeat"),
        *("a solve in constraints", "a solve in updates"),
    }


@pytest.mark.long
@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_a_random_steady_problem_writes_the_record_that_numpy_finds(seed, shape):
    drawn = SteadyModel(seed, "updates", 1, False, shape)
    check(drawn, Way("run", ("native", "xla")[seed % 2], "shard_map"))


def check_gradient(drawn, way):
    """Of the last fields and the samples, by a field's first values and by the parameter."""
    oracle, simulation = NumpyModel(drawn.data), simulation_of(drawn, way)
    start, direction = drawn.arrays.normal(size=(2, *oracle.counts(oracle.location("a"))))
    k = drawn.data["parameters"]["k"]

    def cost(a, k):
        state, series = simulation.record(simulation.initial_state({"a": a}, {"k": k}), STEPS)
        return simulation.evaluate("sum(a**2) + sum(b**2)", state) + (series["sampled"] ** 2).sum()

    def numpy_cost(size):
        nearby = NumpyModel(drawn.data | {"parameters": {"k": k + size}})
        found = nearby.run({"a": start + size * direction})
        return sum(np.sum(each**2) for each in (found["a"][-1], found["b"][-1], found["sampled"]))

    by_start, by_k = jax.jit(jax.grad(cost, (0, 1)))(start, k)
    size = 1e-7  # a longer step may cross a kink of `min` or `abs`
    expected = (numpy_cost(size) - numpy_cost(-size)) / (2 * size)
    assert np.vdot(by_start, direction) + by_k == pytest.approx(expected, rel=1e-6)


@pytest.mark.long
@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_a_gradient_on_a_curved_grid_agrees_with_differences_in_numpy(seed, shape):
    drawn = CurvedModel(seed, "euler", 1, False, shape)
    check_gradient(drawn, Way("record", ("xla", "native")[seed % 2], "serial"))


@pytest.mark.parametrize("seed", [case(seed, quick=[6]) for seed in range(ROUNDS)])
def test_a_random_model_that_samples_in_rounds_agrees_with_numpy(seed):
    drawn = RandomModel(seed, list(STAGES)[seed % len(STAGES)], (2, 1, 3, 2, 1)[seed % 5], True)
    del drawn.data["output"]["series"]["reduced"]
    way = Way("record", "native", "shard_map", split=seed % 4 < 3)
    assert simulation_of(drawn, way)._engine.stepper.schedule.recording
    print(way, drawn.blocks, drawn.data | {"inputs": list(drawn.data["inputs"])})
    (check_gradient, check_record, check_run)[seed // len(STAGES) % 3](drawn, way)
    jax.clear_caches()


def test_the_dozen_cover_every_feature():
    covered = set()
    for drawn, way in map(draw, DOZEN):
        covered |= drawn.features() | {way}
        if way.split and any(drawn.grid[axis]["cells"] % n for axis, n in drawn.blocks.items()):
            covered.add("deep halos on an uneven split" if way.deep else "an uneven split")
    assert covered == {
        *WAYS,
        *("euler", "ab2", "ab2 with epsilon", "ab3", "rk3", "rk4"),
        *("updates", "updates in several items"),
        *("1 axes", "2 axes", "3 axes", "a periodic axis"),
        *("a plain mask", "a mask on walls that hold values", "a mask that reads a field"),
        *("few points", "many points", "a sample in an equation", "a reduction in an equation"),
        *("walls that move", "a definition with conditions", "a function of the model"),
        *("a constant field in steady walls", "a constant field in walls that move"),
        *("an input on the grid", "an input at points", "an input on a wall"),
        *("an uneven split", "deep halos on an uneven split"),
        *SHAPES,
        *("a stretched wall", "a stretched period", "a source on a curved grid"),
        *("a thickness", "a metric of coordinates", "a metric of an input"),
        *("a vector at the fold", "a scalar on faces at the fold"),
        *("div", "curl", "a laplacian along named axes"),
    }
