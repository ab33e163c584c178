"""A non-linear loop over a domain, and the same on whole arrays, under JAX's transformations."""

import jax
import jax.numpy as jnp
import numpy as np

import halo
from halo.testing.trial import quick_jit

NY, NX = 3, 5
X = np.arange(NX) + 0.5


def inputs(seed):
    """The field, the values along the north wall, and a parameter."""
    generator = np.random.default_rng(seed)
    return generator.normal(size=(NY, NX)), generator.normal(size=NX), generator.normal()


def stencil(a, k):
    return jnp.sin(a[:-2, 2:] + k * a[2:, 1:-1]) + a[1:-1, :-2] / 2


def repeated(step, a):
    return jax.lax.scan(lambda a, t: (jax.checkpoint(step)(a, t), None), a, jnp.arange(2.0))[0]


def whole_loss(a, north, k):
    def step(a, t):
        rows = jnp.vstack([a[0] + k * X + t, a, 2 * north - a[-1]])
        return stencil(jnp.pad(rows, [(0, 0), (1, 1)], "wrap"), k)

    a = repeated(step, a)
    return k * jnp.sum(a * a) + jnp.max(a)


def split_loss(transport, blocks):
    grid = halo.Grid(y=halo.Axis(NY, (0, NY)), x=halo.Axis(NX, (0, NX), periodic=True))
    field = halo.Field(boundary={"south": halo.Neumann("k*x + t"), "north": halo.Dirichlet("g")})
    domain = halo.Domain(grid, {"a": field}, transport=transport, blocks=blocks)

    @domain.spmd
    def loss(state, north, k):
        def step(a, t):
            a = domain.exchange({"a": a}, t, {"g": north, "k": k})["a"]
            return a.at[1:-1, 1:-1].set(stencil(a, k))

        a = repeated(step, state["a"])
        return k * domain.sum("a", a * a) + domain.max("a", a)

    return lambda a, north, k: loss(domain.scatter({"a": a}), north, k)


def transformed(loss):
    """Between them, the two programs pass through every transformation."""

    def second_order(at, direction):
        return jax.jvp(jax.value_and_grad(loss, (0, 1, 2)), at, direction)

    def batched_transpose(a, north, ks):
        def one(k):
            value, linear = jax.linearize(loss, a, north, k)
            return jax.linear_transpose(linear, a, north, k)(value)

        return jax.vmap(one)(ks)

    at = inputs(0)
    results = (
        quick_jit(second_order)(at, inputs(1)),
        quick_jit(batched_transpose)(*at[:2], np.array([0.3, -0.8])),
    )
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(results)])
