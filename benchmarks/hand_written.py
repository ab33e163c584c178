"""The jet as it is often written in JAX: padded arrays, `.at[].set`, every intermediate exchanged.

Index [j, i] is cell (j - 1, i - 1), or its south or west face. x is periodic and y has walls.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

INSIDE = np.s_[1:-1, 1:-1]
WEST, EAST = np.s_[1:-1, :-2], np.s_[1:-1, 2:]
SOUTH, NORTH = np.s_[:-2, 1:-1], np.s_[2:, 1:-1]
SOUTH_WEST, SOUTH_EAST, NORTH_WEST = np.s_[:-2, :-2], np.s_[:-2, 2:], np.s_[2:, :-2]


def enforce_boundaries(a, at):
    if at == "v":
        a = a.at[1].set(0).at[-1].set(0)
    else:
        a = a.at[0].set(a[1])
        a = a.at[-1].set(a[-2])
    a = a.at[:, 0].set(a[:, -2])
    return a.at[:, -1].set(a[:, 1])


def exchanged(interior, like, at):
    return enforce_boundaries(jnp.zeros_like(like).at[INSIDE].set(interior), at)


class HandWritten:
    """Twelve exchanges a step: nine intermediates and three fields."""

    def __init__(self, model, fields):
        y, x = model.grid["y"], model.grid["x"]
        self.dx, self.dy, self.dt = x.spacing, y.spacing, model.time.dt
        self.g, self.nu, f0, beta = (model.parameters[name] for name in ("g", "nu", "f0", "beta"))
        self.coriolis = (f0 + beta * self.dy * np.arange(y.cells)[:, None]).astype(np.float32)
        self.weights = 1.5 + model.time.epsilon, -0.5 - model.time.epsilon
        now = [enforce_boundaries(jnp.pad(fields[name][: y.cells], 1), name) for name in "huv"]
        self.state, self.is_new = (now, [jnp.zeros_like(a) for a in now]), True

    def tendencies(self, h, u, v):
        dx, dy = self.dx, self.dy
        flux_x = exchanged((h[INSIDE] + h[WEST]) / 2 * u[INSIDE], h, "u")
        flux_y = exchanged((h[INSIDE] + h[SOUTH]) / 2 * v[INSIDE], h, "v")
        vorticity = (v[INSIDE] - v[WEST]) / dx - (u[INSIDE] - u[SOUTH]) / dy
        h_corner = exchanged((h[INSIDE] + h[WEST] + h[SOUTH] + h[SOUTH_WEST]) / 4, h, "h")
        q = exchanged((self.coriolis + vorticity) / h_corner[INSIDE], h, "h")
        kinetic = (u[INSIDE] ** 2 + u[EAST] ** 2 + v[INSIDE] ** 2 + v[NORTH] ** 2) / 4
        bernoulli = exchanged(self.g * h[INSIDE] + kinetic, h, "h")

        u_x = exchanged((u[EAST] - u[INSIDE]) / dx, h, "h")
        u_y = exchanged((u[INSIDE] - u[SOUTH]) / dy, h, "v")
        v_x = exchanged((v[INSIDE] - v[WEST]) / dx, h, "v")
        v_y = exchanged((v[NORTH] - v[INSIDE]) / dy, h, "h")

        dh = -(flux_x[EAST] - flux_x[INSIDE]) / dx - (flux_y[NORTH] - flux_y[INSIDE]) / dy
        du = (
            -(bernoulli[INSIDE] - bernoulli[WEST]) / dx
            + q[INSIDE] * (flux_y[INSIDE] + flux_y[WEST]) / 4
            + q[NORTH] * (flux_y[NORTH] + flux_y[NORTH_WEST]) / 4
            + self.nu * ((u_x[INSIDE] - u_x[WEST]) / dx + (u_y[NORTH] - u_y[INSIDE]) / dy)
        )
        dv = (
            -(bernoulli[INSIDE] - bernoulli[SOUTH]) / dy
            - q[INSIDE] * (flux_x[INSIDE] + flux_x[SOUTH]) / 4
            - q[EAST] * (flux_x[EAST] + flux_x[SOUTH_EAST]) / 4
            + self.nu * ((v_x[EAST] - v_x[INSIDE]) / dx + (v_y[INSIDE] - v_y[SOUTH]) / dy)
        )
        return dh, du, dv

    def step(self, state, weights):
        fields, before = state
        now = [a.at[INSIDE].set(d) for a, d in zip(before, self.tendencies(*fields), strict=True)]
        fields = [
            enforce_boundaries(
                a.at[INSIDE].add(self.dt * (weights[0] * new[INSIDE] + weights[1] * old[INSIDE])),
                name,
            )
            for name, a, new, old in zip("huv", fields, now, before, strict=True)
        ]
        return fields, now

    @partial(jax.jit, static_argnums=0, donate_argnums=1)
    def _advance(self, state, steps):
        return jax.lax.fori_loop(0, steps, lambda _, state: self.step(state, self.weights), state)

    def advance(self, steps):
        if self.is_new:  # the first step is Euler's
            self.state, steps = jax.jit(self.step)(self.state, (1.0, 0.0)), steps - 1
        self.state, self.is_new = jax.block_until_ready(self._advance(self.state, steps)), False

    def save(self, path):
        np.savez(path, **{name: a[INSIDE] for name, a in zip("huv", self.state[0], strict=True)})
