"""Faults that similar projects have had, each with its right answer. Spacing is 1.

Each function takes a transport, and is listed with the number of blocks that it uses.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import halo
from halo.testing.trial import fetch_all, quick_jit

KNOWN_ANSWERS = {}


def on(*block_counts):
    def register(function):
        for count in block_counts:
            KNOWN_ANSWERS[f"{function.__name__}-{count}"] = (function, count)
        return function

    return register


def line(transport, blocks, cells, condition=None, width=1):
    grid = halo.Grid(x=halo.Axis(cells, (0, cells), periodic=condition is None))
    field = halo.Field(boundary={} if condition is None else {"x": condition})
    return halo.Domain(grid, {"a": field}, width, transport=transport, blocks=blocks)


def blocks_of(domain, array):
    return fetch_all(domain._blocks.transport, array)


def exchanged(domain, whole, **given):
    state = domain.scatter({"a": np.asarray(whole, float)})
    # Scattering leaves plausible ghosts, which would hide an exchange that did nothing.
    wiped = lambda state: {"a": jnp.where(domain.owned("a"), state["a"], jnp.nan)}  # noqa: E731
    return blocks_of(domain, quick_jit(lambda s: domain.exchange(wiped(s), **given))(state)["a"])


@on(4)
def stale_corners(transport, _):
    axis = halo.Axis(4, (0, 4), periodic=True)
    grid, blocks = halo.Grid(y=axis, x=axis), {"y": 2, "x": 2}
    domain = halo.Domain(grid, {"a": halo.Field()}, transport=transport, blocks=blocks)
    first = exchanged(domain, np.arange(4) + 10 * np.arange(4)[:, None])[0]
    assert_array_equal(first[::3, ::3], [[33, 32], [23, 22]])


@on(4)
def halo_wider_than_a_block(transport, blocks):
    with pytest.raises(halo.InputError, match=r"along x.*size 2.*width 3"):
        line(transport, blocks, 8, width=3)


@on(2)
def one_neighbour_on_both_sides(transport, blocks):
    found = exchanged(line(transport, blocks, 8, width=2), range(8))
    assert_array_equal(found, [[6, 7, 0, 1, 2, 3, 4, 5], [2, 3, 4, 5, 6, 7, 0, 1]])


@on(4)
def slack_taken_for_data(transport, blocks):
    domain, whole = line(transport, blocks, 10), -np.arange(1.0, 11)
    reduce = domain.spmd(lambda a: (domain.sum("a", a), domain.max("a", a), domain.min("a", a)))
    assert quick_jit(reduce)(domain.scatter({"a": whole})["a"]) == (-55, -1, -10)
    assert_array_equal(exchanged(domain, whole)[3, :4], [-8, -9, -10, -1])


@on(2)
def the_extra_face(transport, blocks):
    grid = halo.Grid(y=halo.Axis(2, (0, 2)), x=halo.Axis(4, (0, 4)))
    field = halo.Field(at="u", boundary={"y": halo.Neumann(0), "x": halo.Neumann(0)})
    domain = halo.Domain(grid, {"a": field}, transport=transport, blocks={"x": blocks})
    whole = np.tile(np.arange(5.0), (2, 1))
    state = domain.scatter({"a": whole})
    assert_array_equal(domain.gather(state)["a"], whole, strict=True)
    assert domain.sum("a", state["a"]) == 20
    west, east = exchanged(domain, whole)
    assert_array_equal(np.hstack([west[::3, 1:3], east[::3, 1:4]]), [range(5)] * 2)


@on(1, 2, 4)
def a_wall_between_blocks(transport, blocks):
    domain = line(transport, blocks, 8, halo.Dirichlet(0))

    @domain.spmd
    def laplacian(state):
        a = domain.exchange(state)["a"]
        return {"a": a.at[1:-1].set(a[:-2] - 2 * a[1:-1] + a[2:])}

    found = domain.gather(quick_jit(laplacian)(domain.scatter({"a": np.ones(8)})))
    assert_array_equal(found["a"], [-2, 0, 0, 0, 0, 0, 0, -2])


@on(2)
def only_one_layer_filled(transport, blocks):
    for condition, sign in [(halo.Dirichlet(0), -1), (halo.Neumann(0), 1)]:
        found = exchanged(line(transport, blocks, 4, condition, width=2), [1, 2, 3, 4])
        assert_array_equal([found[0, :2], found[1, -2:]], sign * np.array([[2, 1], [4, 3]]))


@on(2)
def sign_of_a_gradient(transport, blocks):
    domain = line(transport, blocks, 4, {"low": halo.Neumann(-1), "high": halo.Neumann(1)})
    found = exchanged(domain, [0.5, 1.5, 2.5, 3.5])
    assert (found[0, 0], found[1, -1]) == (-0.5, 4.5)


@on(2)
def local_coordinates(transport, blocks):
    grid = halo.Grid(y=halo.Axis(2, (0, 2)), x=halo.Axis(4, (0, 4)))
    for value in ("x", "data"):
        boundary = {"south": halo.Dirichlet(value), "north": halo.Keep(), "x": halo.Neumann(0)}
        fields = {"a": halo.Field(boundary=boundary)}
        domain = halo.Domain(grid, fields, transport=transport, blocks={"x": blocks})
        found = exchanged(domain, np.zeros((2, 4)), parameters={"data": np.arange(4) + 0.5})
        assert_array_equal(found[:, 0, 1:-1].ravel(), [1, 3, 5, 7])


@on(2)
def a_mean_of_means(transport, blocks):
    domain = line(transport, blocks, 5)

    @domain.spmd
    def mean_everywhere(a):
        return jnp.full_like(a, domain.sum("a", a) / domain.sum("a", jnp.ones_like(a)))

    found = quick_jit(mean_everywhere)(domain.scatter({"a": np.arange(1.0, 6)})["a"])
    assert_array_equal(blocks_of(domain, found), 3)


@on(3)
def a_sum_that_rounds_in_each_block(transport, blocks):
    domain, whole = line(transport, blocks, 7), np.array([2.0**60, 1, 2, 4, -(2.0**60), 8, 16])
    a = domain.scatter({"a": whole})["a"]
    assert quick_jit(lambda a: jax.jvp(lambda a: domain.sum("a", a), [a], [-a]))(a) == (31, -31)


@on(2)
def wrong_transpose(transport, blocks):
    domain = line(transport, blocks, 4)
    weights = domain._blocks.transport.place(lambda rank: 2.0 ** (4 * rank + np.arange(4)))

    def gradient(state, weights):
        return jax.vjp(domain.exchange, state)[1]({"a": weights})[0]

    found = quick_jit(gradient)(domain.scatter({"a": np.zeros(4)}), weights)
    assert_array_equal(domain.gather(found)["a"], [130, 20, 40, 65])


def derivative_by_k(domain, whole, term):
    total = domain.spmd(lambda a, k: domain.sum("a", term(k, a)))
    return quick_jit(jax.grad(total, 1))(domain.scatter({"a": np.array(whole, float)})["a"], 3.0)


@on(2)
def partial_gradient(transport, blocks):
    assert derivative_by_k(line(transport, blocks, 4), [1, 2, 3, 4], jnp.multiply) == 10


@on(2)
def nan_from_unused_cells(transport, blocks):
    domain = line(transport, blocks, 3)
    assert_allclose(derivative_by_k(domain, [1, 2, 4], jnp.divide), 1.75)

    def guarded(k, h):  # in the user's own JAX, the inner `where` is theirs to write
        return jnp.where(h > 0, k / jnp.where(h > 0, h, 1), 0)

    assert_allclose(derivative_by_k(domain, [1, 2, 0], guarded), 1.5)


@on(2)
def nan_dropped_from_a_maximum(transport, blocks):
    domain = line(transport, blocks, 4)
    a = domain.scatter({"a": np.array([[1, 2, np.nan, 4], [1, 5, 2, 4]])})["a"]
    found = quick_jit(lambda a: (domain.max("a", a), domain.min("a", a)))(a)
    assert_array_equal(found, [[np.nan, 5], [np.nan, 1]])


@on(2)
def a_reduction_outside_and_inside(transport, blocks):
    """One jitted helper serves outside spmd, inside it, and in a rule that JAX runs later."""
    domain = line(transport, blocks, 4)
    total = jax.jit(lambda a: domain.sum("a", a * a))
    custom = jax.custom_vjp(total)
    custom.defvjp(lambda a: (total(a), a), lambda a, bar: jax.vjp(total, a)[1](bar))

    def gradients(a):
        return [jax.grad(f)(a) for f in (total, domain.spmd(total), domain.spmd(custom))]

    for found in quick_jit(gradients)(domain.scatter({"a": np.arange(4.0)})["a"]):
        assert_array_equal(domain.gather({"a": found})["a"], [0, 2, 4, 6])


@on(4)
def layout_coordinates_and_owned(transport, _):
    grid = halo.Grid(y=halo.Axis(3, (0, 3)), x=halo.Axis(5, (10, 15), periodic=True))
    fields = {"a": halo.Field(at="v", boundary={"y": halo.Dirichlet(0)})}
    domain = halo.Domain(grid, fields, transport=transport, blocks={"y": 2, "x": 2})

    @domain.spmd
    def look():
        layout = domain.layout("a")
        assert (layout.shape, layout.block_shape, layout.mesh_axes) == ((4, 5), (4, 5), ("y", "x"))
        numbers = [jnp.full(layout.block_shape, n) for n in (*layout.offset, *layout.size)]
        return jnp.stack(numbers), domain.coordinates("a"), domain.owned("a")

    numbers, where, owned = jax.tree.map(lambda a: blocks_of(domain, a), quick_jit(look)())
    assert_array_equal(numbers[..., 0, 0], [[0, 0, 2, 3], [0, 3, 2, 2], [2, 0, 2, 3], [2, 3, 2, 2]])
    assert_array_equal(where["y"][3, :, 0], [1, 2, 3, 4])
    assert_array_equal(where["x"][3, 0], [12.5, 13.5, 14.5, 10.5, 11.5])
    assert_array_equal(np.argwhere(owned[3]), [[1, 1], [1, 2], [2, 1], [2, 2]])
    assert owned.sum() == 20
