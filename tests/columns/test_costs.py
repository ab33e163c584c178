"""What a field with fewer axes costs, in memory and in messages, and how the grid is cut."""

import math
from collections import Counter

import jax
import pytest
from support.small_models import line, model_of, simulate

from halo.cli.options import parse_blocks
from halo.schedule.split import split_model

GRID = {"z": line(50), "y": line(80, periodic=True), "x": line(10, periodic=True)}
SURFACE = {"axes": ["y", "x"]}
FIELDS = {"T": {}, "eta": SURFACE | {"initial": "sin(y)"}, "V": SURFACE | {"at": "v"}}
SUBSTEP = [{"eta": "eta - diff(V, y) / 2"}, {"V": "V - diff(eta, y) / 2 + mean(avg(T, y), z)"}]


def equations_in(jaxpr, times=1):
    """Each equation of a traced program, with how often it runs."""
    for equation in jaxpr.eqns:
        yield equation, times
        turns = equation.params["length"] if equation.primitive.name == "scan" else 1
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from equations_in(inner, times * turns)


def one_step(updates):
    simulation = simulate(GRID, FIELDS, {"y": 2}, updates=updates)
    state = jax.eval_shape(simulation.initial_state)
    traced = jax.make_jaxpr(lambda state: simulation.advance(state, 1))(state)
    return list(equations_in(traced.jaxpr))


def messages_in(equations):
    """How many there are of each size."""
    sizes = Counter()
    for equation, times in equations:
        if equation.primitive.name == "ppermute":
            sizes[equation.invars[0].aval.size] += times
    return sizes


def test_a_surface_takes_the_memory_of_one_level():
    simulation = simulate(GRID, FIELDS | {"total": {"axes": []}}, {"z": 2, "y": 2})
    sizes = {n: a.size for n, a in jax.eval_shape(simulation.initial_state).fields.items()}
    assert sizes["eta"] == sizes["V"] == 2 * 80 * 10, "each block along z has a copy"
    assert sizes["T"] >= 50 * 80 * 10
    assert sizes["total"] == 4


def test_a_surface_is_stepped_with_the_messages_and_the_work_of_one_level():
    equations = one_step([{"eta": "laplacian(eta, y)"}])
    assert messages_in(equations) == {10: 2}
    results = [each for each, _ in equations if each.primitive.name in ("add", "sub", "mul")]
    assert 40 * 10 <= max(math.prod(each.outvars[0].aval.shape) for each in results) < 2 * 40 * 10


@pytest.mark.parametrize(("turns", "rounds"), [(20, 1), (40, 2), (50, 3)])
def test_a_repeat_on_a_surface_takes_few_exchanges(turns, rounds):
    """A block is 40 rows deep, so that 20 turns fit in a round. The force is sent only once."""
    sizes = messages_in(one_step([{"repeat": turns, "updates": SUBSTEP}]))
    assert sum(sizes.values()) == 2 + 2 * rounds
    assert max(sizes) <= 2 * 20 * 10


def test_a_repeat_that_reduces_what_it_changes_takes_an_exchange_in_each_turn():
    turn = [{"eta": "laplacian(eta, y) - mean(eta, x)"}]
    assert messages_in(one_step([{"repeat": 20, "updates": turn}])) == {10: 40}


@pytest.mark.parametrize(
    ("update", "blocks"),
    [
        ("laplacian(T)", {"z": 4, "y": 1, "x": 1}),
        ("avg(cumint(T, z, low), z)", {"z": 1, "y": 2, "x": 2}),
        ("mean(T, z)", {"z": 1, "y": 2, "x": 2}),
        ("solve(T - laplacian(T, z) == old(T))", {"z": 1, "y": 2, "x": 2}),
        ("mean(T, z) + mean(T, y)", {"z": 1, "y": 1, "x": 4}),
    ],
)
@pytest.mark.parametrize("asked", [4, "auto", None])
def test_an_axis_of_whole_lines_is_left_whole(update, blocks, asked):
    grid = {"z": line(2000), "y": line(100), "x": line(100)}
    fields = {"T": {"boundary": dict.fromkeys(grid, "free_slip")}}
    model = model_of(grid, fields, updates=[{"T": update}])
    assert split_model(model, asked, lambda: range(1, 5)).blocks == blocks


def test_an_axis_of_whole_lines_is_cut_if_no_other_can_be():
    model = model_of({"z": line(40), "x": line(3)}, {"T": {}}, updates=[{"T": "mean(T, z)"}])
    assert split_model(model, 5, lambda: range(1, 9)).blocks == {"z": 5, "x": 1}


def test_auto_is_written_in_a_file_or_replaces_its_blocks():
    def blocks(in_file, option):
        grid = {"z": line(2000), "x": line(1000)}
        model = model_of(grid, {"T": {}}, updates=[{"T": "mean(T, z)"}], run={"blocks": in_file})
        return split_model(model, parse_blocks(option), lambda: range(1, 3)).blocks

    assert blocks({"z": 3}, None) == {"z": 3, "x": 1}
    assert blocks("auto", None) == blocks({"z": 3}, "auto") == {"z": 1, "x": 2}
