"""Heat spreads through a plate with holes: triangles, implicit steps and conjugate gradients."""

import argparse

import jax
import numpy as np
import scipy.sparse
from jax import lax
from matplotlib.figure import Figure
from scipy.spatial import Delaunay

import halo

HOLES = ((0.0, 0.38, 0.25), (0.05, -0.33, 0.3))  # x, y and radius, in a disc of radius 1


def plate(spacing=0.04, holes=HOLES):
    """Points and triangles. The points are in no useful order, as from many mesh generators."""
    random = np.random.default_rng(0)
    line = np.arange(-1, 1, spacing)
    points = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    points += random.uniform(-0.3, 0.3, points.shape) * spacing

    def depth(at):
        distances = [np.hypot(*(at - (x, y)).T) - radius for x, y, radius in holes]
        return np.min([1 - np.hypot(*at.T), *distances], axis=0)

    parts = [points[depth(points) > spacing / 2]]
    for x, y, radius in ((0, 0, 1), *holes):
        angles = np.linspace(0, 2 * np.pi, int(2 * np.pi * radius / spacing), endpoint=False)
        parts.append(np.stack([x + radius * np.cos(angles), y + radius * np.sin(angles)], axis=1))
    points = random.permutation(np.concatenate(parts))
    triangles = Delaunay(points).simplices
    return points, triangles[depth(points[triangles].mean(axis=1)) > 0]


def linear_elements(points, triangles):
    """Each point's share of the area, and the stiffness matrix. The edges are insulated."""
    corners = points[triangles]
    edges = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    areas = np.abs(np.linalg.det(edges[:, :2])) / 2
    couplings = np.einsum("tik,tjk->tij", edges, edges) / (4 * areas[:, None, None])
    where = np.repeat(triangles, 3, axis=1).ravel(), np.tile(triangles, 3).ravel()
    stiffness = scipy.sparse.coo_array((couplings.ravel(), where))
    return np.bincount(triangles.ravel(), np.repeat(areas / 3, 3)), stiffness


def conjugate_gradients(operator, b, x, tolerance=1e-6, most=1000):
    """Solves `operator @ x = b` from the guess `x`. Also says whether it converged."""
    enough = tolerance**2 * operator.dot(b, b)

    def iterate(state):
        x, residual, direction, square, count = state
        product = operator @ direction
        length = square / operator.dot(direction, product)
        x, residual = x + length * direction, residual - length * product
        new_square = operator.dot(residual, residual)
        return x, residual, residual + new_square / square * direction, new_square, count + 1

    residual = b - operator @ x
    start = x, residual, residual, operator.dot(residual, residual), 0
    x, _, _, square, _ = lax.while_loop(lambda s: (s[3] > enough) & (s[4] < most), iterate, start)
    return x, square <= enough


@jax.jit
def step(operator, mass, temperature):
    return conjugate_gradients(operator, mass * temperature, temperature)


def diffuse(mass, stiffness, temperature, dt, steps, **split):
    """Backward Euler: (M + dt K) new = M old. Returns the operator, and every step's result."""
    matrix = scipy.sparse.diags_array(mass) + dt * stiffness
    operator = halo.SparseOperator(matrix, reorder=True, **split)
    history, mass, state = [temperature], operator.scatter(mass), operator.scatter(temperature)
    for _ in range(steps):
        state, converged = step(operator, mass, state)
        if not converged:
            raise RuntimeError("conjugate gradients did not converge: take a shorter step")
        history.append(operator.gather(state))
    return operator, history


def draw(points, triangles, panels, file):
    figure = Figure(figsize=(10.5, 3.1), layout="constrained")
    for axes, (time, values) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        colours = axes.tripcolor(*points.T, triangles, values, cmap="inferno", vmin=0)
        axes.triplot(*points.T, triangles, color="grey", linewidth=0.25)
        axes.set(title=f"t = {time:g}", aspect="equal", frame_on=False, xticks=[], yticks=[])
        figure.colorbar(colours, shrink=0.7, label="temperature")
    figure.savefig(file, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transport", default="auto")
    parser.add_argument("--blocks", type=int)
    split = vars(parser.parse_args())
    points, triangles = plate()
    mass, stiffness = linear_elements(points, triangles)
    hot_spot, dt = np.exp(-((points - (-0.6, 0.1)) ** 2).sum(axis=1) / 0.15**2), 0.01
    operator, history = diffuse(mass, stiffness, hot_spot, dt, steps=40, **split)
    if operator.process == 0:
        print(operator, operator.describe(), sep="\n")
        print(f"The heat was {mass @ history[0]:.5f}, and is {mass @ history[-1]:.5f}.")
        draw(points, triangles, {n * dt: history[n] for n in (0, 8, 40)}, "mesh_diffusion.png")
        print("Wrote mesh_diffusion.png.")
