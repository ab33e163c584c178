"""Trains a small network, through 100 steps, to supply the flux that a coarse model lacks."""

import jax
import jax.numpy as jnp
import numpy as np

import halo

COARSE, REFINEMENT = 32, 16
STEPS, LOOKS = 100, 10  # of the coarse model, and how often it is compared with the fine one


def burgers(cells, closed):
    """Burgers' equation on a ring. Its shocks are far thinner than a coarse cell."""
    missing = " + closure(avg(u, x), shift(jump, x, -1), jump, shift(jump, x, 1))" if closed else ""
    return halo.Model(
        {"x": {"cells": cells, "extent": [0, 1], "periodic": True}},
        fields={"u": {}},
        parameters={"nu": 2e-3},
        external=["closure"] if closed else [],
        define={"jump": "diff(u, x) * dx", "flux": "avg(u**2, x) / 2 - nu * diff(u, x)" + missing},
        tendencies={"u": "-diff(flux, x)"},
        time={"scheme": "rk3", "dt": 0.16 / cells, "steps": STEPS * cells // COARSE},
    )


def network(weights, mean, *jumps):
    """The missing flux at one face, from u there and its jumps across the three nearest faces."""
    hidden = jnp.tanh(weights["inner"] @ jnp.array([mean, *jumps]) + weights["bias"])
    return jnp.array(jumps) @ weights["outer"] @ hidden  # a uniform flow needs no correction


def untrained(width=16):
    """Weights with which the network gives zero."""
    normal = np.random.default_rng(0).normal
    weights = {
        "inner": normal(size=(width, 4)),
        "bias": normal(size=width),
        "outer": np.zeros((3, width)),
    }
    return jax.tree.map(jnp.float32, weights)


def history(simulation, start, weights=None):
    """u at each look, by (look, cell)."""

    def look(state, _):
        state = simulation.advance(state, simulation.model.time.steps // LOOKS)
        return state, simulation.evaluate("u", state)

    state = simulation.initial_state({"u": start}, weights=weights)
    return jax.lax.scan(look, state, length=LOOKS)[1]


def fine_runs(count, seed):
    """Random starts of three waves, and what the fine model makes of them, in coarse cells."""
    cells, random = COARSE * REFINEMENT, np.random.default_rng(seed)
    angles = 2 * np.pi * np.outer([1, 2, 3], (np.arange(cells) + 0.5) / cells)
    heights, phases = random.uniform(0, 1, (2, count, 3, 1))
    starts = np.float32(0.6 * heights * np.sin(angles + 2 * np.pi * phases)).sum(axis=1)
    fine = halo.Simulation(burgers(cells, closed=False))
    runs = jax.vmap(lambda start: history(fine, start))(starts)
    return [u.reshape(*u.shape[:-1], COARSE, REFINEMENT).mean(axis=-1) for u in (starts, runs)]


def error(weights, simulation, starts, truths):
    """The RMS difference between the coarse runs and the fine ones."""
    runs = jax.vmap(lambda start: history(simulation, start, {"closure": weights}))(starts)
    return jnp.sqrt(jnp.mean((runs - truths) ** 2))


def train(simulation, starts, truths, iterations=150, rate=0.01):
    """The weights that Adam finds, and the error at each iteration."""

    @jax.jit
    def improve(weights, mean, square, count):
        value, slope = jax.value_and_grad(error)(weights, simulation, starts, truths)
        mean = jax.tree.map(lambda m, s: m + 0.1 * (s - m), mean, slope)
        square = jax.tree.map(lambda q, s: q + 0.1 * (s**2 - q), square, slope)
        size = rate * (1 - count / iterations) / jnp.sqrt(1 - 0.9 ** (count + 1))
        weights = jax.tree.map(
            lambda w, m, q: w - size * m / jnp.sqrt(q + 1e-16), weights, mean, square
        )
        return weights, mean, square, value

    weights, errors = untrained(), []
    mean = square = jax.tree.map(jnp.zeros_like, weights)
    for count in range(iterations):
        weights, mean, square, value = improve(weights, mean, square, count)
        errors.append(float(value))
    return weights, errors


if __name__ == "__main__":
    coarse = halo.Simulation(burgers(COARSE, closed=True), external={"closure": network})
    weights, errors = train(coarse, *fine_runs(16, seed=1))
    print(f"On the 16 training starts, the error fell from {errors[0]:.4f} to {errors[-1]:.4f}.")
    unseen = fine_runs(16, seed=2)
    before, after = (error(each, coarse, *unseen) for each in (untrained(), weights))
    print(f"On 16 others, it fell from {before:.4f} to {after:.4f}.")
