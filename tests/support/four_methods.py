"""A steady model with a solve by each method, and its derivatives by halo and by NumPy.

The parameter k is in coefficients and wall values, and the field f is in every right side.
"""

import jax
import numpy as np

import halo

from .numpy_model import NumpyModel

EQUATIONS = {
    "tridiagonal": "div(x=(1 + k * x) * diff(P, x)) - k * avg(diff(P, x), x) - P == f",
    "transform": "k * laplacian(P) == f",
    "multigrid": "div(x=(1 + k * x) * diff(P, x), y=diff(P, y)) == f",
    "krylov": "laplacian(P) - k * avg(diff(P, y), y) - P == f",
}
KS = np.array([0.4, 0.9])
F, F_DIRECTION = np.random.default_rng(0).normal(size=(2, 4, 7))
COST = " + ".join(f"sum(sin({method}) * cos(x * y))" for method in EQUATIONS)


def model(k):
    closed = {"low": {"neumann": "k * x * y"}, "high": {"neumann": 0}}
    held = {"low": {"dirichlet": "k * y"}, "high": {"neumann": "k"}}
    plain = {"at": [], "initial": 0, "boundary": {"y": closed, "x": held}}
    lakes = {"mask": "abs(x - 2.5) > 0.4", "coast": "free_slip"}
    floating = {"boundary": {"y": closed, "x": closed}}
    solves = [
        {method: f"solve({text.replace('P', method)}, method={method}, tolerance=1e-13)"}
        for method, text in EQUATIONS.items()
    ]
    return {
        "dtype": "float64",
        "grid": {"y": {"faces": [1, 2, 2.5, 3.5, 5]}, "x": {"cells": 7, "extent": [0, 7]}},
        "parameters": {"k": k},
        "fields": dict.fromkeys(["f", *EQUATIONS], plain)
        | {"transform": plain | floating, "multigrid": plain | lakes},
        "define": {},
        "constraints": solves,
        "output": {"series": {"cost": COST}},
    }


def by_halo(transport, blocks):
    """For each of the `KS`: the cost, its slopes by k and along `F_DIRECTION`, and their sum.

    The two slopes come of a gradient, and the sum of a tangent.
    """
    simulation = halo.Simulation(
        halo.Model(**model(1)), transport=transport, blocks=blocks, backend="native"
    )

    def cost(f, k):
        return simulation.evaluate(COST, simulation.initial_state({"f": f}, {"k": k}))

    def derivatives(k):
        value, linear = jax.linearize(cost, F, k)
        by_f, by_k = jax.linear_transpose(linear, F, k)(1.0)
        return [value, by_k, (by_f * F_DIRECTION).sum(), linear(F_DIRECTION, 1.0)]

    return np.transpose(jax.jit(jax.vmap(derivatives))(KS))


def by_numpy(size=1e-6):
    """The same, by differences."""

    def cost(f, k):
        return NumpyModel(model(k)).run({"f": f})["cost"][0]

    def derivatives(k):
        by_k = (cost(F, k + size) - cost(F, k - size)) / (2 * size)
        by_f = (cost(F + size * F_DIRECTION, k) - cost(F - size * F_DIRECTION, k)) / (2 * size)
        return [cost(F, k), by_k, by_f, by_k + by_f]

    return np.array([derivatives(k) for k in KS])
