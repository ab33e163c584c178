"""The jet of shallow_water.yaml, with a hand-written JAX step over halo.Domain.

python own_step.py                                    # on this machine's cores or GPUs
mpiexec -n 4 python own_step.py                       # on four MPI ranks
python own_step.py --transport serial --blocks 6      # any split, on one device
python own_step.py --check                            # test the step at many sizes and splits
"""

import argparse

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf

import halo

G, DEPTH, F0, BETA, NU = 9.81, 100.0, 2e-4, 2e-11, 200.0
JET_SPEED, JET_CENTRE, JET_WIDTH = 10.0, 450e3, 36e3
EPSILON = 0.1


def make_domain(ny=180, nx=360, **how):
    grid = halo.Grid(y=halo.Axis(ny, (0, 900e3)), x=halo.Axis(nx, (0, 1800e3), periodic=True))
    fields = {name: halo.Field(at=name, boundary={"y": halo.FreeSlip()}) for name in "huv"}
    return halo.Domain(grid, fields, width=1, **how)


# Each operator keeps a block's shape. What wraps around lands in a ghost, and is never used.
Y, X = 0, 1


def low(a, axis):
    return jnp.roll(a, 1, axis)


def high(a, axis):
    return jnp.roll(a, -1, axis)


def avg(a, side, axis):
    """From centres to faces with `low`, and from faces to centres with `high`."""
    return (a + side(a, axis)) / 2


def tendencies(domain, state):
    h, u, v = state["h"], state["u"], state["v"]
    dy, dx = (axis.spacing for axis in domain.grid.values())

    def laplacian(a):
        return (low(a, X) - 2 * a + high(a, X)) / dx**2 + (low(a, Y) - 2 * a + high(a, Y)) / dy**2

    flux_x, flux_y = avg(h, low, X) * u, avg(h, low, Y) * v
    vorticity = (v - low(v, X)) / dx - (u - low(u, Y)) / dy
    coriolis = F0 + BETA * domain.coordinates("v", h.dtype)["y"]
    q = (coriolis + vorticity) / avg(avg(h, low, X), low, Y)
    bernoulli = G * h + (avg(u**2, high, X) + avg(v**2, high, Y)) / 2
    return {
        "h": (flux_x - high(flux_x, X)) / dx + (flux_y - high(flux_y, Y)) / dy,
        "u": (low(bernoulli, X) - bernoulli) / dx
        + avg(q * avg(flux_y, low, X), high, Y)
        + NU * laplacian(u),
        "v": (low(bernoulli, Y) - bernoulli) / dy
        - avg(q * avg(flux_x, low, Y), high, X)
        + NU * laplacian(v),
    }


def initial_state(domain):
    """Each block computes its own part, so no process ever holds the whole grid."""
    y, x = domain.coordinates("h").values()
    s = (y - JET_CENTRE) / JET_WIDTH
    balance = (F0 + BETA * JET_CENTRE) * np.sqrt(np.pi) * erf(s) - BETA * JET_WIDTH * jnp.exp(
        -(s**2)
    )
    ripple = 0.2 * jnp.sin(10 * np.pi * x / 1800e3) * jnp.cos(8 * np.pi * y / 900e3)
    h = DEPTH - JET_SPEED * JET_WIDTH / (2 * G) * balance + ripple
    return {"h": h, "u": JET_SPEED * jnp.exp(-(s**2)), "v": jnp.zeros_like(h)}


def simulate(domain, dt, steps):
    """The last state, and the mean depth after each step."""

    def step(carry, first):
        state, old = carry
        state = domain.exchange(state)
        new = tendencies(domain, state)
        lag = jnp.where(first, 0, 0.5 + EPSILON)  # Euler, then Adams-Bashforth
        state = {n: state[n] + dt * ((1 + lag) * new[n] - lag * old[n]) for n in state}
        return (state, new), domain.sum("h", state["h"]) / np.prod(domain.layout("h").shape)

    @domain.spmd
    def run(state):
        start = (state, jax.tree.map(jnp.zeros_like, state))
        (state, _), depths = jax.lax.scan(step, start, jnp.arange(steps) == 0)
        return state, depths

    state, depths = run(initial_state(domain))
    return domain.gather(state), depths


def check(domain, **options):
    """Fail if the tendencies read more than the width allows, or depend on the split."""
    from halo.testing import check_step

    def rates(domain, state):
        return tendencies(domain, domain.exchange(state))

    return check_step(domain, rates, values={"h": (90, 110)}, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--transport", default="auto")
    parser.add_argument("--blocks", type=int)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()

    domain = make_domain(transport=options.transport, blocks=options.blocks)
    if options.check:
        passed = check(domain)
        if domain.process == 0:
            print(f"the step is right in {passed} cases")
        raise SystemExit
    fields, depths = simulate(domain, 20.0, options.steps)
    if domain.process == 0:
        print(domain.layout("v"))
        print(f"h lies between {fields['h'].min():.2f} and {fields['h'].max():.2f} m")
        print(f"the mean depth went from {depths[0]:.4f} to {depths[-1]:.4f} m")
