"""The jet of examples/shallow_water.yaml in plain NumPy. It shares no code with halo.

h and u have shape (ny, nx). v and the corner values have (ny + 1, nx), the walls included.
Face i is the low face of cell i.
"""

import math

import numpy as np

LENGTH_Y, LENGTH_X = 900e3, 1800e3
G, DEPTH, F0, BETA, NU = 9.81, 100.0, 2e-4, 2e-11, 200.0
SPEED, CENTRE, WIDTH = 10.0, 450e3, 36e3
EPSILON = 0.1


def west(a):
    return np.roll(a, 1, axis=1)


def east(a):
    return np.roll(a, -1, axis=1)


def mirrored(a):
    """A centred array with one row beyond each wall, where its slope is zero."""
    return np.vstack([a[:1], a, a[-1:]])


def initial(ny, nx):
    y = (np.arange(ny)[:, None] + 0.5) * LENGTH_Y / ny
    x = (np.arange(nx) + 0.5) * LENGTH_X / nx
    s = (y - CENTRE) / WIDTH
    erf = np.vectorize(math.erf)(s)
    profile = (F0 + BETA * CENTRE) * np.sqrt(np.pi) * erf - BETA * WIDTH * np.exp(-(s**2))
    ripple = 0.2 * np.sin(10 * np.pi * x / LENGTH_X) * np.cos(8 * np.pi * y / LENGTH_Y)
    return {
        "h": DEPTH - SPEED * WIDTH / (2 * G) * profile + ripple,
        "u": SPEED * np.exp(-(s**2)) * np.ones(nx),
        "v": np.zeros((ny + 1, nx)),
    }


def vorticity(u, v):
    dy, dx = LENGTH_Y / u.shape[0], LENGTH_X / u.shape[1]
    return (v - west(v)) / dx - np.diff(mirrored(u), axis=0) / dy


def tendencies(h, u, v):
    ny, nx = h.shape
    dy, dx = LENGTH_Y / ny, LENGTH_X / nx

    def between_rows(a):
        return (a[1:] + a[:-1]) / 2

    def laplacian(a):
        """Of all rows but the first and the last."""
        along_x = (east(a) - 2 * a + west(a))[1:-1] / dx**2
        return along_x + np.diff(a, 2, axis=0) / dy**2

    h_at_v = between_rows(mirrored(h))
    flux_x, flux_y = (h + west(h)) / 2 * u, h_at_v * v
    coriolis = F0 + BETA * dy * np.arange(ny + 1)[:, None]
    q = (coriolis + vorticity(u, v)) / ((h_at_v + west(h_at_v)) / 2)
    bernoulli = G * h + ((u**2 + east(u) ** 2) / 2 + between_rows(v**2)) / 2

    dh = -(east(flux_x) - flux_x) / dx - np.diff(flux_y, axis=0) / dy
    du = (
        -(bernoulli - west(bernoulli)) / dx
        + between_rows(q * (flux_y + west(flux_y)) / 2)
        + NU * laplacian(mirrored(u))
    )
    turning = q[1:-1] * between_rows(flux_x)
    dv = np.zeros_like(v)  # nothing flows through the walls
    dv[1:-1] = -np.diff(bernoulli, axis=0) / dy - (turning + east(turning)) / 2 + NU * laplacian(v)
    return {"h": dh, "u": du, "v": dv}


def run(ny, nx, dt, steps):
    """The fields after one Euler step and then Adams-Bashforth steps."""
    fields, before = initial(ny, nx), None
    for _ in range(steps):
        now = tendencies(**fields)
        for name in fields:
            slope = now[name]
            if before:
                slope = (1.5 + EPSILON) * slope - (0.5 + EPSILON) * before[name]
            fields[name] = fields[name] + dt * slope
        before = now
    return fields
