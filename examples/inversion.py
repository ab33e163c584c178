"""Recovers a velocity anomaly from receiver traces by gradient descent, with vmap over shots."""

import jax
import jax.numpy as jnp
import numpy as np

import halo
from halo.ops import dt, exp, inject, laplacian, max, pi, sample, symbols, t

BACKGROUND = 2000.0  # m/s


def wave_model(cells=64):
    """A square kilometre. Sources and receivers lie on a ring, and a sponge lies outside it."""
    x, y, source_x, source_y = symbols("x y source_x source_y")
    side = halo.Axis(cells, (-500, 500), units="m")
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)

    c = halo.Field(initial=BACKGROUND, units="m s-1")
    p = halo.Field(boundary={"x": halo.Dirichlet(0), "y": halo.Dirichlet(0)})
    p_old = halo.Field()

    a = (pi * (cells / 5 * t - 1.2)) ** 2  # a Ricker wavelet, ten cells long
    firing = (x - source_x) ** 2 + (y - source_y) ** 2 < 1  # x and y are each point's own
    force = c**2 * (laplacian(p, order=4) + inject("ring", firing * (1 - 2 * a) * exp(-a)))
    damping = dt * 60 * (max(abs(x) - 350, abs(y) - 350, 0) / 150) ** 2

    return halo.Model(
        halo.Grid(y=side, x=side),
        fields={"c": c, "p": p, "p_old": p_old},
        parameters={"source_x": 330, "source_y": 0},
        points={"ring": {"x": 330 * np.cos(angles), "y": 330 * np.sin(angles)}},
        updates=[{p: (2 * p - (1 - damping) * p_old + dt**2 * force) / (1 + damping), p_old: p}],
        time=halo.Time(dt=0.2 / cells, steps=3 * cells),
        output=halo.Output(series={"traces": sample(p, "ring")}),
    )


def survey(simulation, shots):
    """A function from the velocity to the traces, by (shot, time, receiver)."""
    model = simulation.model
    ring = model.points["ring"]
    sources = {f"source_{axis}": np.array(ring[axis][:: 24 // shots]) for axis in "xy"}

    def shoot(velocity, source):
        state = simulation.initial_state({"c": velocity}, source)
        return simulation.record(state, model.time.steps)[1]["traces"]

    return lambda velocity: jax.vmap(shoot, (None, 0))(velocity, sources)


def invert(simulation, shots=6, iterations=10):
    """The true velocity, the one recovered, and the misfit at each iteration."""
    traces, state = survey(simulation, shots), simulation.initial_state()
    truth = simulation.evaluate("c + 150 * exp(-((x - 60)**2 + (y + 40)**2) / 90**2)", state)
    within_ring = simulation.evaluate("x**2 + y**2 < 280**2", state)
    observed = traces(truth)

    @jax.jit
    @jax.value_and_grad
    def misfit(anomaly):
        return jnp.sum((traces(BACKGROUND + within_ring * anomaly) - observed) ** 2)

    anomaly = jnp.zeros_like(truth)
    value, slope = misfit(anomaly)
    misfits, rate = [float(value)], value / jnp.sum(slope**2)
    for _ in range(iterations):
        step, old_slope = -rate * slope, slope
        anomaly += step
        value, slope = misfit(anomaly)
        misfits.append(float(value))
        change = slope - old_slope
        rate = jnp.abs(jnp.sum(step * change)) / jnp.sum(change**2)  # Barzilai and Borwein's
    return truth, BACKGROUND + anomaly, misfits


if __name__ == "__main__":
    truth, found, misfits = invert(halo.Simulation(wave_model()))
    print(f"The misfit fell {misfits[0] / misfits[-1]:.0f}-fold in {len(misfits) - 1} iterations.")
    print(f"The peak is {found.max():.0f} m/s, and should be {truth.max():.0f}.")
