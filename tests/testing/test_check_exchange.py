"""`check_exchange` passes right exchanges, and names each planted mistake."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.own_code import by_ppermute, failure, ppermute_pad, repeated
from support.ranks import on_ranks

import halo
from halo.testing import check_exchange, check_step

GRID = halo.Grid(y=halo.Axis(12, (0, 3)), x=halo.Axis(16, (0, 4), periodic=True))
FIELDS = {"c": halo.Field(boundary={"south": halo.Dirichlet(1), "north": halo.Neumann(0)})}
long = pytest.mark.long


def channel(**how):
    return halo.Domain(GRID, FIELDS, **{"transport": "shard_map"} | how)


def test_a_right_exchange_passes():
    assert check_exchange(ppermute_pad, like=channel(width=2), examples=4) == 4


def test_the_axes_of_a_mesh_keep_their_names():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("columns",))

    def send(domain, axis, strip, by):
        count = domain.blocks[axis]
        return jax.lax.ppermute(strip, "columns", [(n, (n + by) % count) for n in range(count)])

    domain = channel(mesh=mesh, mesh_axes={"x": "columns"})
    assert check_exchange(partial(ppermute_pad, send=send), like=domain, examples=2) == 2


def one_layer(domain, state):
    return {"c": domain.exchange(state)["c"].at[0].set(state["c"][0])}


def scaled(domain, state):
    return {"c": domain.exchange(state)["c"].at[2, 2].multiply(1 + 1e-12)}


def open_ring(domain, axis, strip, by):
    pairs = [(n, n + by) for n in range(domain.blocks[axis]) if 0 <= n + by < domain.blocks[axis]]
    return jax.lax.ppermute(strip, axis, pairs)


def reversed_layers(domain, axis, strip, by):
    return by_ppermute(domain, axis, strip[::-1], by)


@pytest.mark.parametrize(
    ("name", "pad"),
    [
        ("a wrong direction", partial(ppermute_pad, by=-1)),
        ("missing or stale corners", partial(ppermute_pad, corners=False)),
        ("too few layers", one_layer),
        ("a wrong periodic wrap", partial(ppermute_pad, send=open_ring)),
        ("a wrong wall", partial(ppermute_pad, wall=1)),
        ("changed interior values", scaled),
        ("a missing exchange", lambda domain, state: state),
        pytest.param("a wrong layer", partial(ppermute_pad, send=reversed_layers), marks=long),
        pytest.param(
            "a wall or a wrap between blocks",
            partial(ppermute_pad, send=lambda domain, axis, strip, by: strip),
            marks=long,
        ),
        pytest.param(
            "a changed dtype", lambda d, s: {"c": d.exchange(s)["c"].astype("float32")}, marks=long
        ),
    ],
)
def test_a_planted_mistake_is_named_and_its_case_repeats_it(name, pad):
    message = failure(check_exchange, pad, like=channel(width=2))
    assert message.startswith(f"{name}: ")
    assert repeated(message, pad=pad, one_layer=one_layer, scaled=scaled)[0] == message


@long
def test_what_an_exchange_need_not_do_can_be_declared():
    even, no_corners = partial(ppermute_pad, even=True), partial(ppermute_pad, corners=False)
    assert failure(check_exchange, even, like=channel()).startswith("an even split assumed: ")
    assert check_exchange(even, like=channel(), uneven=False) == 8
    assert check_exchange(no_corners, like=channel(corners=False)) == 8


def test_a_fold_and_a_wall_that_is_kept():
    grid = halo.Grid(y=halo.Axis(4, (0, 4), fold=True), x=halo.Axis(4, (0, 4), periodic=True))
    field = halo.Field(at="v", boundary={"south": halo.Keep()})
    vector = halo.Domain(grid, {"v": field}, transport="serial")

    def pad(domain, state):
        return {"v": jnp.where(domain.coordinates("v")["y"] < 0, 7, domain.exchange(state)["v"])}

    assert check_exchange(pad, like=vector, examples=2)

    def keeps_the_sign(domain, state):
        scalar = {"v": halo.Field(at="v", boundary=field.boundary, scalar=True)}
        return halo.Domain(domain.grid, scalar, transport="serial", blocks=domain.blocks).exchange(
            state
        )

    assert failure(check_exchange, keeps_the_sign, like=vector).startswith("a wrong fold: ")


def with_sendrecv():
    import mpi4jax
    from mpi4py import MPI

    def send(domain, axis, strip, by):
        rank, size = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size  # a prime, so one axis is split
        return mpi4jax.sendrecv(strip, strip, (rank - by) % size, (rank + by) % size)

    def own_step(domain, state):
        c = ppermute_pad(domain, state, send=send)["c"]
        return {"c": c + jnp.roll(c, (1, -1), (0, 1))}

    def step(domain, state):
        c = domain.exchange(state)["c"]
        return {"c": jnp.roll(c, 1, 0) - c.max()}

    domain, right = channel(transport="mpi4jax"), partial(ppermute_pad, send=send)
    message = failure(check_step, domain, step)
    return (
        check_exchange(right, like=domain, examples=2),
        check_step(domain, own_step, examples=2),
        failure(check_exchange, partial(right, by=-1), like=domain).partition(":")[0],
        message.partition(":")[0],
        repeated(message, step=step)[0] == message,
    )


def test_on_mpi_ranks():
    expected = (2, 2, "a wrong direction", "a local sum", True)
    assert on_ranks(3, with_sendrecv, timeout=120) == [expected] * 3
