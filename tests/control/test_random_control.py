"""Random models with adaptive steps, moving points and external functions agree with NumPy.

HALO_RANDOM_MODELS makes the long run take every seed up to that number.
"""

import os
import random
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from support.random_columns import ColumnModel
from support.random_control import EXTERNAL, STEPS, WEIGHTS, Controlled, Shores
from support.random_geometry import SHAPES, CurvedModel
from support.random_model import STAGES
from support.random_steps import SteppedModel
from support.taylor import assert_passes_taylor_test

import halo
from halo.driver import inputs, streams

FAMILIES = ("plain", "items", "columns", "shores", "items", "plain", "deep")
QUICK, MORE = (122, 145, 235, 457), (17, 25, 79, 92, 125, 147, 248, 348)
GRADIENTS = (114, 122, 215)
if count := int(os.environ.get("HALO_RANDOM_MODELS", 0)):
    MORE = GRADIENTS = range(count)
ERRORS = {"float64": 1e-9, "float32": 1e-3}
REPLACED_AT = 2


class Way(NamedTuple):
    values: str
    """Whether positions and inputs are "declared", "given" at the start or "replaced" later."""
    backend: str
    transport: str
    dtype: str
    streamed: bool
    is_whole_run: bool = False


def draw(seed):
    choice, family = random.Random(f"control {seed}").choice, FAMILIES[seed % len(FAMILIES)]
    scheme, shape = list(STAGES)[seed % len(STAGES)], choice((*SHAPES, "box", "fold"))
    if family == "columns":
        shape = choice(("box", "stretched", "sphere", "scaled", "fold"))
        base = ColumnModel(seed, scheme, 2, shape, choice(("plain", "repeat", "solves")))
    elif family == "deep":
        base = CurvedModel(seed, scheme, 1, True, choice(("box", "stretched", "scaled")))
    else:
        kind = {"plain": CurvedModel, "items": SteppedModel, "shores": Shores}[family]
        base = kind(seed, scheme, choice((1, 1, 2)), False, shape)
    way = Way(
        values=choice(("declared", "given", "replaced")),
        backend=choice(("xla", "xla", "native")),
        transport=choice(("serial", "shard_map")),
        dtype="float64" if "solve" in str(base.data) else choice(["float32", *["float64"] * 4]),
        streamed=choice((True, False)),
    )
    drawn = Controlled(base)
    drawn.data["dtype"] = way.dtype
    if way.values != "replaced" and choice((True, False)):
        way = way._replace(is_whole_run=True)
        drawn.add_statistics()
    elif "an end" in drawn.features:  # past the end, halo may lack the records of a large input
        way = way._replace(streamed=False)
    return drawn, way


def simulation_of(drawn, way, **stand_ins):
    declared = drawn.declared(**stand_ins)
    print(way, drawn.blocks, declared | {"inputs": list(declared["inputs"])})
    return halo.Simulation(
        halo.Model(**declared),
        transport=way.transport,
        backend=way.backend,
        blocks=drawn.blocks,
        external=EXTERNAL if drawn.external else None,
    )


def found_by_halo(drawn, way, others):
    weights = WEIGHTS if drawn.external else None
    if way.values == "given":
        sim = simulation_of(drawn, way, **others)
        state = sim.initial_state(weights=weights, **drawn.values_of(others))
    else:
        sim = simulation_of(drawn, way)
        state = sim.initial_state(weights=weights)
    if way.is_whole_run:
        dataset = sim.run(state=state, in_memory=True, progress=False)
        return {name: each.values for name, each in dataset.variables.items()}
    if way.values == "replaced":
        state = sim.replace(sim.advance(state, REPLACED_AT), **others)
    state, series = sim.record(state, STEPS - int(state.step))
    return jax.device_get(sim.gather(state) | series | {"time": state.time})


def found_by_numpy(drawn, way, others):
    oracle, first = drawn.oracle(), REPLACED_AT * (way.values == "replaced")
    if way.is_whole_run:
        found = oracle.output()
    else:
        rows = oracle.run(STEPS, {first: others} if first else {})
        found = {name: rows[name][first:] for name in drawn.data["output"]["series"]}
        found |= {name: rows[name][-1] for name in drawn.data["fields"]} | {"time": rows["t"][-1]}
    if drawn.is_column:
        for name, values in found.items():
            if (field := name.partition("_")[0]) in drawn.data["fields"]:
                found[name] = oracle.stored(field, values)
        found["total"] = found["total"].reshape(len(found["total"]), -1)[:, 0]
    return found


def cases(quick, more):
    return [*quick, *(pytest.param(n, marks=pytest.mark.long) for n in more if n not in quick)]


@pytest.mark.parametrize("seed", cases(QUICK, MORE))
def test_a_random_model_agrees_with_numpy(seed, monkeypatch):
    drawn, way = draw(seed)
    if way.streamed:
        monkeypatch.setattr(inputs, "MOST_HELD_BYTES", 0)
        monkeypatch.setattr(streams, "_WINDOW_BYTES", 0)
    others = drawn.others()
    expected = found_by_numpy(drawn, way, others)
    with jax.enable_x64(way.dtype == "float64"):
        found = found_by_halo(drawn, way, others)
    for name, values in expected.items():
        assert np.isfinite(np.atleast_1d(values)[-1]).all()
        assert np.shape(found[name]) == values.shape
        error = ERRORS[way.dtype]
        np.testing.assert_allclose(found[name], values, error, error, err_msg=name)
    if seed not in QUICK:
        jax.clear_caches()  # or the compiled programs of many models fill the memory


@pytest.mark.parametrize("seed", cases((), GRADIENTS))
def test_gradients_by_parameters_inputs_positions_and_weights(seed):
    drawn, way = draw(seed)
    drawn.data["dtype"] = "float64"
    sim, others = simulation_of(drawn, way), drawn.others()
    others["points"] = jax.tree.map(np.array, others["points"], is_leaf=lambda a: type(a) is list)
    weights = {"weights": WEIGHTS} if drawn.external else {}
    # As one vector, since a drawn model need not depend on all of them.
    point, arguments = ravel_pytree(others | weights | {"parameters": drawn.data["parameters"]})

    def cost(point):
        state, series = sim.record(sim.initial_state(**arguments(point)), 3)
        values = [*series.values(), sim.evaluate("a", state), state.time]
        return sum(jnp.sin(each).sum() for each in values)

    assert_passes_taylor_test(cost, point, size=1e-4)
    jax.clear_caches()


def test_the_seeds_cover_every_feature():
    covered = set()
    for seed in (*QUICK, *MORE):
        drawn, way = draw(seed)
        (oracle := drawn.oracle()).run(STEPS)
        covered |= drawn.features | oracle.events
        covered |= {FAMILIES[seed % len(FAMILIES)], drawn.data["time"].get("scheme"), *way[:4]}
        covered |= {name for name in ("streamed", "is_whole_run") if getattr(way, name)}
    assert covered >= {
        *(*FAMILIES, "euler", "ab2", "ab3", "rk3", "rk4"),
        *("declared", "given", "replaced", "streamed", "is_whole_run"),
        *("native", "xla", "serial", "shard_map", "float32", "float64"),
        *("adaptive steps", "an interval", "an end", "a step lands", "two steps share the rest"),
        *("step and dt", "a cycle", "external functions", "moving points", "moving sources"),
        *("a point wraps", "a point stops at a wall", "a point crosses the fold"),
        "a point is on land",
    }
