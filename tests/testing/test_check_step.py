"""`check_step` passes right steps, and names each planted mistake."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.own_code import failure, ppermute_pad, repeated

import halo
from halo.testing import check_step

GRID = halo.Grid(y=halo.Axis(12, (0, 3)), x=halo.Axis(16, (0, 4), periodic=True))
FIELDS = {"c": halo.Field(boundary={"south": halo.Dirichlet(1), "north": halo.Neumann(0)})}
long = pytest.mark.long


def channel(**how):
    return halo.Domain(GRID, FIELDS, **{"transport": "serial"} | how)


def smooth(c):
    return c / 2 + sum(jnp.roll(c, by, axis) for by in (1, -1) for axis in (0, 1)) / 8


def inner(c):
    return c.at[1:-1, 1:-1].set((c[2:, 1:-1] + c[:-2, 1:-1] + c[1:-1, 2:] + c[1:-1, :-2]) / 4)


def after_exchange(compute):
    def step(domain, state):
        return {"c": compute(domain, domain.exchange(state)["c"])}

    return step


def fresh(domain, c):
    return domain.exchange({"c": c})["c"]


def nonlinear(domain, c):
    y, x = domain.coordinates("c", c.dtype).values()
    mean = domain.sum("c", c) / np.prod(domain.layout("c").shape)
    new = jnp.sqrt(smooth(c)) / (c + jnp.roll(c, 1, 0)) + jnp.sin(x * y) - mean
    return jnp.where((x - 2) ** 2 + y**2 < 1, 0, new / domain.max("c", abs(c)))


def in_a_loop(domain, state):
    return {"c": jax.lax.fori_loop(0, 3, lambda _, c: smooth(fresh(domain, c)), state["c"])}


def owned_by_mask(domain, c):
    return c - domain.sum("c", smooth(c) * domain.owned("c"))


RIGHT = {
    "two stages": after_exchange(lambda d, c: inner(fresh(d, smooth(c)))),
    "non-linear": after_exchange(nonlinear),
    "exchange last": lambda d, state: d.exchange({"c": inner(state["c"])}),
    "loop": in_a_loop,
    "mask": after_exchange(owned_by_mask),
    "jitted": jax.jit(after_exchange(lambda d, c: smooth(c)), static_argnums=0),
}


@pytest.mark.parametrize("name", list(RIGHT)[:3])
def test_a_right_step_passes(name):
    assert check_step(channel(), RIGHT[name], examples=2, dtypes={"c": "float32"}) == 2


@long
@pytest.mark.parametrize(
    ("name", "count"), [("non-linear", 8), ("loop", 2), ("mask", 2), ("jitted", 2)]
)
def test_a_right_step_passes_on_devices(name, count):
    domain = channel(transport="shard_map")
    assert check_step(domain, RIGHT[name], examples=count, dtypes={"c": "float32"}) == count


def only_at_the_wall(domain, c):
    y = domain.coordinates("c")["y"]
    return jnp.where(y < domain.grid["y"].spacing, jnp.roll(c, 2, 0), c)


def stage_on_the_interior(domain, c):
    interior = domain.layout("c").interior
    return smooth(c.at[interior].set(smooth(c)[interior]))


def last_row(domain, c):
    is_last = domain.layout("c").offset[0] == domain.layout("c").offsets[0][-1]
    return jnp.where(is_last, c.at[-2].set(0), c)


WIDE, STAGES = "too wide a read", "a missing exchange, or too wide a read"
PLANTED = [
    pytest.param(WIDE, lambda d, c: c + jnp.roll(c, 2, 1), id="roll"),
    pytest.param(WIDE, lambda d, c: c.at[2:-2].add(c[4:] - c[:-4]), id="slices"),
    pytest.param(WIDE, lambda d, c: jnp.where(jnp.roll(c, -2, 0) > 1, c, -c), id="where"),
    pytest.param(STAGES, lambda d, c: inner(inner(c)), id="second stage"),
    pytest.param("local coordinates", lambda d, c: c + jnp.arange(c.shape[1]), id="arange"),
    pytest.param("a local sum", lambda d, c: c - c[1:-1, 1:-1].mean(), id="mean"),
    *(
        pytest.param(name, compute, id=label, marks=long)
        for label, (name, compute) in {
            "fmax": (WIDE, lambda d, c: jnp.fmax(c, jnp.roll(c, 2, 0))),
            "upwind": (WIDE, lambda d, c: jnp.where(c < 0, jnp.roll(c, -2, 1), c)),
            "tiny": (WIDE, lambda d, c: c + 1e-17 * jnp.roll(c, 2, 1)),
            "edge": (WIDE, lambda d, c: c + jnp.pad(c, ((2, 0), (0, 0)), "edge")[:-2]),
            "nan": (WIDE, lambda d, c: jnp.take(c, jnp.arange(c.shape[1]) + 2, 1)),
            "wall": (WIDE, only_at_the_wall),
            "rolled stages": (STAGES, lambda d, c: smooth(smooth(c))),
            "interior stage": (STAGES, stage_on_the_interior),
            "max": ("a local sum", lambda d, c: c / abs(c).max()),
            "cumsum": ("a local sum", lambda d, c: jnp.cumsum(c, 0)),
            "index": (
                "local coordinates, or a missing exchange",
                lambda d, c: smooth(c).at[1].set(0),
            ),
            "last row": ("a read of slack", last_row),
        }.items()
    ),
]


@pytest.mark.parametrize(("name", "compute"), PLANTED)
def test_a_planted_mistake_is_named(name, compute):
    assert failure(check_step, channel(), after_exchange(compute)).startswith(f"{name}: ")


def test_a_missing_exchange_is_named():
    message = failure(check_step, channel(), lambda d, state: {"c": inner(state["c"])})
    assert message.startswith("a missing exchange: ")


def test_corners_are_read_only_if_they_are_sent():
    step = after_exchange(lambda d, c: c + jnp.roll(c, (1, 1), (0, 1)))
    assert failure(check_step, channel(corners=False), step).startswith("stale corners: ")
    assert check_step(channel(), step, examples=1)
    assert check_step(channel(corners=False), RIGHT["two stages"], examples=1)


def test_the_case_is_small_and_repeats_the_failure_and_the_remedy_works():
    step = after_exchange(lambda d, c: c + jnp.roll(c, 2, 1))
    message = failure(check_step, channel(transport="shard_map"), step, values={"c": (3, 4)})
    again, case = repeated(message, step=step)
    assert again == message
    assert "Along x, the step reads further than the width of 1." in message
    assert "its reach is 2." in message
    assert (case.blocks, case.grid["y"].cells) == ({"x": 2}, 1)
    assert check_step(channel(width={"y": 1, "x": 2}), step, examples=2)


@long
def test_a_step_with_its_own_messages():
    def step(domain, state, corners=True):
        c = ppermute_pad(domain, state, corners=corners)["c"]
        c = ppermute_pad(domain, {"c": smooth(c) + jnp.roll(c, (1, 1), (0, 1))})["c"]
        return {"c": smooth(c) + jax.lax.psum(jnp.where(domain.owned("c"), c, 0).sum(), ("y", "x"))}

    def without_corners(domain, state):
        return step(domain, state, corners=False)

    domain = channel(transport="shard_map")
    assert check_step(domain, step, examples=4, dtypes={"c": "float32"})
    assert failure(check_step, domain, without_corners).startswith("stale corners: ")


@long
def test_faces_on_a_stretched_sphere_with_a_fold_and_a_mask():
    grid = halo.Grid(
        y=halo.Axis(faces=[0, 10, 30, 40, 45, 60], fold=True),
        x=halo.Axis(8, (0, 360), periodic=True),
        geometry=halo.Geometry(sphere=1),
    )
    fields = {name: halo.Field(at=name, boundary={"south": halo.FreeSlip()}) for name in "huv"}
    fields["wet"] = halo.Field(boundary={"south": halo.Neumann(0)})
    domain = halo.Domain(grid, fields, transport="serial")

    def step(domain, state, reach=1):
        wet, h, u, v = map(domain.exchange(state).get, ("wet", "h", "u", "v"))
        divergence = jnp.roll(u, -1, 1) - u + jnp.roll(v, -1, 0) - v
        return {"h": h - wet * divergence, "v": v - h + jnp.roll(h, reach, 0)}

    assert check_step(domain, step, dtypes={"wet": bool}, examples=3) == 3
    assert failure(check_step, domain, lambda d, s: step(d, s, 2)).startswith(WIDE)


@long
def test_a_fine_grid_hides_no_small_mistake_and_its_round_off_is_none():
    grid = halo.Grid(y=halo.Axis(2000, (-1, 1)))
    fine = halo.Domain(grid, {"c": halo.Field(boundary={"y": halo.Neumann(0)})}, transport="serial")

    def over_area(domain, c):
        y, half = domain.coordinates("c", c.dtype)["y"], domain.grid["y"].spacing / 2
        return (
            c * half / (jnp.sin(y + half) - jnp.sin(y - half))
            + (jnp.tanh(y + half) - jnp.tanh(y)) / half
        )

    def forced(domain, c):
        return c + 1e-10 / domain.grid["y"].spacing ** 2 * jnp.linspace(0, 1, len(c), dtype=c.dtype)

    single = {"c": "float32"}
    assert check_step(fine, after_exchange(over_area), dtypes=single, examples=3) == 3
    message = failure(check_step, fine, after_exchange(forced), dtypes=single)
    assert message.startswith("local coordinates: ")


def test_a_step_for_one_size_is_told_how_to_keep_it():
    forcing = np.random.default_rng(0).random((12, 16))

    def forced(domain, c):
        layout = domain.layout("c")
        whole = jnp.pad(forcing + jnp.zeros(layout.shape), ((1, 3), (1, 3)))
        return c + jax.lax.dynamic_slice(whole, layout.offset, c.shape)

    with pytest.raises(halo.InputError, match="Pass resize=False"):
        check_step(channel(), after_exchange(forced))
    assert check_step(channel(), after_exchange(forced), resize=False, examples=2) == 2


def test_a_step_that_uses_the_first_domain_is_told_so():
    first = channel()
    message = failure(check_step, first, lambda _, state: first.exchange(state))
    assert message.startswith("a fixed shape or split: ")
    assert "Use the domain that it is passed" in message


def test_an_axis_can_stay_whole():
    step = after_exchange(lambda d, c: jnp.cumsum(c, 0))
    assert check_step(channel(), step, whole=["y"], examples=4)
    assert check_step(channel(width={"x": 1}, blocks={"x": 2}), step, examples=1)


def test_too_wide_a_read_is_found_where_every_split_gives_the_same():
    step = after_exchange(lambda d, c: c + jnp.roll(c, 2, 1))
    message = failure(check_step, channel(), step, whole=["x"])
    assert message.startswith(f"{WIDE}: ")
    assert repeated(message, step=step)[0] == message


@long
@pytest.mark.parametrize("name", ["two stages", "non-linear", "loop"])
def test_a_right_step_passes_on_one_block(name):
    assert check_step(channel(), RIGHT[name], resplit=False, examples=4) == 4


def test_a_step_that_gives_only_nan_asks_for_values():
    step = after_exchange(lambda d, c: jnp.log(c - 50))
    with pytest.raises(halo.InputError, match=r"values=\{'c': \(90, 110\)\}"):
        check_step(channel(), step)
    assert check_step(channel(), step, values={"c": (90, 110)}, examples=1)
    assert check_step(channel(), after_exchange(lambda d, c: jnp.log(c - 5)), examples=1)


@pytest.mark.parametrize(
    ("step", "options", "words"),
    [
        (None, {}, "expected a function"),
        (lambda d, state: state["c"], {}, "Return the state"),
        (lambda d, state: {"c": state["c"][1:-1]}, {}, "ghosts included"),
        (RIGHT["loop"], {"values": {"cc": (0, 1)}}, "Did you mean 'c'"),
        (RIGHT["loop"], {"whole": ["z"]}, "whole"),
        (RIGHT["loop"], {"examples": 0}, "examples"),
    ],
)
def test_bad_arguments_are_refused(step, options, words):
    with pytest.raises(halo.InputError, match=words):
        check_step(channel(), step, **options)


def test_a_result_under_a_name_that_is_no_field_is_refused():
    with pytest.raises(halo.InputError, match=r"(?s)returns 'C'.*Did you mean 'c'"):
        check_step(channel(), lambda _, state: state | {"C": jnp.roll(state["c"], 3, 1)})
