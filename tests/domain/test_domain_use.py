"""What a domain accepts, what it returns, and what it refuses."""

import sys
from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from support import EXAMPLES, numpy_jet
from support.command import halo_process

import halo
from halo import testing
from halo.testing.trial import quick_jit

GRID = halo.Grid(y=halo.Axis(3, (0, 3)), x=halo.Axis(5, (0, 5), periodic=True))
H = halo.Field(boundary={"y": halo.Neumann(0)})
V = halo.Field(at="v", boundary={"south": halo.Dirichlet("x"), "north": halo.Dirichlet("k * t")})


def make(fields=None, *arguments, **settings):
    settings = {"transport": "serial", "blocks": {"y": 2, "x": 2}} | settings
    return halo.Domain(GRID, fields or {"h": H, "v": V}, *arguments, **settings)


@pytest.fixture(scope="module")
def domain():
    return make()


@pytest.fixture(scope="module")
def state(domain):
    return domain.scatter({"h": np.arange(15.0).reshape(3, 5), "v": np.ones((4, 5))})


@pytest.mark.parametrize(
    ("fields", "width", "shape"),
    [
        ({"h": H, "v": V}, 1, (4, 5)),
        ({"v": halo.Field(at="v", boundary={"y": halo.Neumann(0)})}, 1, (5, 5)),
        ({"v": V}, {"x": (2, 0)}, (3, 5)),
        ({"h": H}, {"y": 1, "x": {"high": 2}}, (4, 5)),
    ],
)
def test_the_block_shape_is_width_capacity_width(fields, width, shape):
    assert make(fields, width).layout(next(iter(fields))).block_shape == shape


def test_a_layout_prints_as_a_table(domain):
    assert str(domain.layout("v")).splitlines() == [
        "v at v (faces in y): shape (4, 5), in blocks of (4, 5)",
        "  axis  points  block      split       offsets  sizes",
        "  y     4       1 + 2 + 1  2 over 'y'  0 2      2 2",
        "  x     5       1 + 3 + 1  2 over 'x'  0 3      3 2",
    ]


def test_gather_sets_the_wall_faces_that_it_can(domain, state):
    south = np.arange(5) + 0.5
    assert_array_equal(domain.gather(state, 2, {"k": 3})["v"][::3], [south, [6] * 5])
    assert_array_equal(domain.gather(state)["v"][::3], [south, [1] * 5])
    assert_array_equal(domain.gather(state, raw=True)["v"], 1)


def test_spmd_takes_any_pytree_and_keeps_counts_and_names_static(domain, state):
    class State(NamedTuple):
        h: jax.Array
        clock: float

    @domain.spmd
    def step(state, repeats, *, name, dt):
        total = sum(domain.sum(name, state.h) for _ in range(repeats))
        return State(state.h + dt, state.clock + dt), total

    new, total = step(State(state["h"], 1.0), 2, name="h", dt=0.5)
    assert (new.clock, total) == (1.5, 210)
    assert domain.gather({"h": new.h})["h"][2, 4] == 14.5


def test_the_first_argument_is_per_block_by_name_too(domain, state):
    total = domain.spmd(lambda state, domain, f: f(domain.sum("h", state["h"])))
    assert total(f=jnp.negative, state=state, domain=domain) == -105


def test_a_second_domain_works_inside_if_it_is_split_alike_or_not_at_all(domain, state):
    def count(other):
        return other.sum("h", jnp.ones(other.layout("h").block_shape))

    assert domain.spmd(lambda: (count(make(None, {"x": 2})), count(make(blocks=1))))() == (15, 15)


def test_a_constant_may_be_scattered_under_jit():
    domain = make(transport="shard_map")
    total = quick_jit(lambda k: domain.sum("h", k * domain.scatter({"h": np.ones((3, 5))})["h"]))
    assert total(2.0) == 30


def test_a_shard_map_that_the_domain_does_not_know_is_refused():
    domain, mesh = make(transport="shard_map"), jax.make_mesh((2, 2), ("y", "x"))
    mapped = jax.shard_map(lambda: domain.owned("h"), mesh=mesh, in_specs=(), out_specs=jax.P())
    with pytest.raises(halo.InputError, match="Make the domain with mesh="):
        jax.eval_shape(mapped)


def test_integers_too_large_for_jax_are_refused(domain):
    with jax.enable_x64(False), pytest.raises(halo.InputError, match="do not fit in int32"):
        domain.scatter({"h": np.full((3, 5), 2**40)})


def test_an_array_along_a_wall_may_be_complex_and_have_leading_dimensions():
    values = np.arange(10).reshape(2, 5) * (1 + 2j)
    fields = {"a": halo.Field(boundary={"y": halo.Dirichlet("g * y + g")})}
    case = testing.Case(
        GRID,
        fields,
        blocks={"x": 2},
        dtypes={"a": "complex64"},
        leading=(2,),
        parameters={"g": values},
    )
    testing.equals_oracle(case)


def test_a_function_can_extrapolate_from_inside():
    def linear(wall):
        return wall.inside(0) + wall.layer * (wall.inside(0) - wall.inside(1))

    fields = {"a": halo.Field(boundary={"x": linear})}
    domain = halo.Domain(halo.Grid(x=halo.Axis(3, (0, 3))), fields, 2, transport="serial")
    found = quick_jit(domain.exchange)(domain.scatter({"a": np.array([1, 2, 4])}))
    assert_array_equal(found["a"], [-1, 0, 1, 2, 4, 6, 8])


def traced(function):
    return lambda domain, state: jax.eval_shape(domain.spmd(lambda s: function(domain, s)), state)


def exchanging(boundary, dtype=float, **given):
    def attempt(*_):
        domain = make({"a": halo.Field(boundary=boundary)}, parameters={"speed": 1})
        state = domain.scatter({"a": np.zeros((3, 5), dtype)})
        jax.eval_shape(lambda state: domain.exchange(state, **given), state)

    return attempt


def local_in_a_loop(domain, state):
    def shift(carry, _):
        return (carry[1], jax.lax.cond(True, jnp.sum, jnp.max, state["h"])), None

    return jax.lax.scan(shift, (0.0, 0.0), length=2)[0][0]


class Settings:
    gravity = 9.8


REFUSALS = {
    "holds a Settings": lambda d, s: d.spmd(lambda s, _: s)(s, Settings()),
    "holds a SimpleNamespace": lambda d, s: d.spmd(lambda s, _: s)(s, SimpleNamespace()),
    "blocks x=4, and the spmd around": traced(lambda *_: make(blocks={"x": 4}).owned("h")),
    "masked points": lambda d, s: d.scatter({"h": np.ma.masked_equal(np.eye(3, 5), 1)}),
    r"end in \(y, x\)": lambda d, s: d.scatter(
        {"h": xarray.DataArray(np.eye(3, 5), dims=("x", "y"))}
    ),
    "no field 'hh'.*\n.*'h'": lambda d, s: d.exchange({"hh": s["h"]}),
    "arrays by field name": lambda d, s: d.exchange(s["h"]),
    r"shape \(3, 5\), and a scattered": lambda d, s: d.exchange({"h": np.zeros((3, 5))}),
    r"first argument\['h'\] has shape": lambda d, s: d.spmd(dict)({"h": np.zeros((3, 5))}),
    r"the field has \(4, 5\)": lambda d, s: d.scatter({"v": np.zeros((3, 5))}),
    r"a block has \(4, 5\)": traced(lambda d, s: d.sum("h", s["h"][1:-1, 1:-1])),
    "result differs from block to block": traced(lambda d, s: s["h"].sum()),
    r"result\[0\] differs": traced(lambda d, s: d.layout("h").offset),
    "differs from block": traced(local_in_a_loop),
    "Take it outside": traced(lambda d, s: jax.grad(lambda h: d.sum("h", h))(s["h"])),
    "Call it outside spmd": traced(lambda d, s: d.gather(s)),
    "cannot run under jit": lambda d, s: jax.jit(d.gather)(s),
    "complex numbers have no max": traced(lambda d, s: d.max("h", s["h"] * 1j)),
    "high side of y.*\n.*Keep": exchanging({"south": halo.Neumann(0)}),
    "reads 'g', which has no value": exchanging({"y": halo.Neumann("g")}),
    "Did you mean 'speed'": exchanging({"y": halo.Neumann("speed")}, parameters={"sped": 2}),
    r"whole wall's \(5,\)": exchanging({"y": halo.Neumann("g")}, parameters={"g": np.ones(4)}),
    "value is complex": exchanging({"y": halo.Neumann("g")}, parameters={"g": 1j}),
    "booleans have no slope": exchanging({"y": halo.Neumann(1)}, bool),
    "Return one layer": exchanging({"y": lambda wall: np.zeros((2, 9))}),
    r"inside\(5\)": exchanging({"y": lambda wall: wall.inside(5)}),
    "pointwise, and cannot read a field": lambda *_: make(
        {"h": halo.Field(boundary={"y": halo.Neumann("h")})}
    ),
    "as an input or a parameter": lambda *_: halo.Dirichlet(np.ones(5)),
    "could mean axes or sides": lambda *_: make(None, (1, 2)),
    "width.z: the grid has no axis": lambda *_: make(None, {"z": 1}),
    "width: got -1": lambda *_: make(None, -1),
    "unknown transport 'mpi'": lambda *_: make(transport="mpi"),
    "jax_num_cpu_devices": lambda *_: make(transport="shard_map", blocks={"y": 3, "x": 5}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_mistake_is_refused(domain, state, message):
    with pytest.raises(halo.InputError, match=message):
        REFUSALS[message](domain, state)


@pytest.mark.long
@pytest.mark.optimised
def test_the_hand_written_jet_agrees_with_numpy(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import own_step

    domain = own_step.make_domain(23, 37, transport="shard_map", blocks={"y": 2, "x": 3})
    fields, depths = own_step.simulate(domain, 200.0, 60)
    expected = numpy_jet.run(23, 37, 200, 60)
    for name in "huv":
        assert_allclose(fields[name], expected[name], rtol=0, atol=1e-11)
    assert_allclose(depths, expected["h"].mean(), rtol=1e-13)


@pytest.mark.long
def test_the_hand_written_jet_passes_check_step_unless_it_lacks_corners(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import own_step

    assert own_step.check(own_step.make_domain(transport="serial"), examples=3) == 3
    with pytest.raises(AssertionError, match="stale corners"):
        own_step.check(own_step.make_domain(transport="serial", corners=False))


UNAWAITED = """
import jax, numpy as np, halo
grid = halo.Grid(x=halo.Axis(100_000, (0, 1), periodic=True))
domain = halo.Domain(grid, {"a": halo.Field()}, transport="shard_map", blocks=4)
step = jax.jit(domain.spmd(lambda state: {"a": domain.exchange(state)["a"] + 1}))
state = domain.scatter({"a": np.zeros(100_000)})
for _ in range(300):
    state = step(state)
print(domain.gather(state)["a"].mean())
"""


def test_a_python_loop_over_a_jitted_step_does_not_deadlock():
    result = halo_process("-c", UNAWAITED, command=(sys.executable,), timeout=60)
    assert (result.stdout, result.stderr) == ("300.0\n", "")
