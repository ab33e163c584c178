"""The stencils of the NumPy oracle."""

import functools
import operator

import numpy as np

from .numpy_grid import NumpyGrid
from .numpy_values import flip, lift, moved, pointwise, tap

DIFF = {
    2: [1],
    4: [9 / 8, -1 / 24],
    6: [75 / 64, -25 / 384, 3 / 640],
    8: [1225 / 1024, -245 / 3072, 49 / 5120, -5 / 7168],
}
AVG = {
    2: [1 / 2],
    4: [9 / 16, -1 / 16],
    6: [75 / 128, -25 / 256, 3 / 256],
    8: [1225 / 2048, -245 / 2048, 49 / 2048, -5 / 2048],
}
SECOND = {
    2: [-2, 1],
    4: [-5 / 2, 4 / 3, -1 / 12],
    6: [-49 / 18, 3 / 2, -3 / 20, 1 / 90],
    8: [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560],
}
UPWIND = {1: [1], 3: [-1 / 6, 5 / 6, 1 / 3], 5: [1 / 30, -13 / 60, 47 / 60, 9 / 20, -1 / 20]}


def guesses_and_betas(a, b, c, d, e):
    guesses = [(2 * a - 7 * b + 11 * c) / 6, (-b + 5 * c + 2 * d) / 6, (2 * c + 5 * d - e) / 6]
    betas = [
        13 / 12 * (a - 2 * b + c) ** 2 + (a - 4 * b + 3 * c) ** 2 / 4,
        13 / 12 * (b - 2 * c + d) ** 2 + (b - d) ** 2 / 4,
        13 / 12 * (c - 2 * d + e) ** 2 + (3 * c - 4 * d + e) ** 2 / 4,
    ]
    return guesses, betas


def jiang_shu(*values):
    guesses, betas = guesses_and_betas(*values)
    alphas = [w / (1e-6 + beta) ** 2 for w, beta in zip((0.1, 0.6, 0.3), betas, strict=True)]
    return sum(map(operator.mul, alphas, guesses)) / sum(alphas)


def weno_z(values):
    """Borges, Carmona, Costa and Don's weights, with the power 2, on three or five values."""
    if len(values) == 3:
        b, c, d = values
        ideal, guesses = (1 / 3, 2 / 3), [(3 * c - b) / 2, (c + d) / 2]
        betas = [(c - b) ** 2, (d - c) ** 2]
    else:
        ideal, (guesses, betas) = (0.1, 0.6, 0.3), guesses_and_betas(*values)
    tau, epsilon = betas[0] - betas[-1], 1e-4 * (betas[0] + betas[-1]) + 1e-300
    alphas = [w * (1 + (tau / (beta + epsilon)) ** 2) for w, beta in zip(ideal, betas, strict=True)]
    return sum(map(operator.mul, alphas, guesses)) / sum(alphas)


def times(a, metric, *arguments):
    """`a` times a metric, as a part of a stencil."""
    a = lift(a)
    return tap(a, lambda array_at, faces: array_at(faces) * metric(*arguments, faces), a.home)


def over(a, metric, *arguments):
    """`a` divided by a metric, and zero where that is."""

    def reciprocal(faces):
        size = metric(*arguments, faces)
        return 1 / np.where(size, size, np.inf)

    return times(a, reciprocal)


def with_ghosts_on_land(array, wet, sign, axis, steps):
    """The centres below (0) or above (1) each face. A dry one mirrors the other."""
    assert steps in (0, 1), "the oracle knows coasts only at order 2"
    return np.where(wet, array, sign * moved(array, axis, 1 - 2 * steps))


class NumpyStencils(NumpyGrid):
    def tap(self, a, axis, steps, across=False):
        """`a` so many indices away. If `across`, the steps count from the point just below."""

        def take(array_at, faces):
            array = array_at(flip(faces, axis) if across else faces)
            if lift(a).coast and across and faces[axis]:
                array = with_ghosts_on_land(array, *a.coast, axis, steps)
            return moved(np.broadcast_to(array, self.shape), axis, steps - across * faces[axis])

        return tap(lift(a), take, flip(lift(a).home, axis) if across else lift(a).home)

    def staggered(self, a, x, weights, sign):
        return sum(
            w * (self.tap(a, x.axis, k + 1, True) + sign * self.tap(a, x.axis, -k, True))
            for k, w in enumerate(weights)
        )

    def distance(self, a, axis, faces):
        """Between two values of `a`. A ghost on land is as far from the coast as its image."""
        if not (lift(a).coast and faces[axis]):
            return self.length(axis, faces)
        wet, widths = a.coast[0], self.width(axis, flip(faces, axis))
        below, above = (with_ghosts_on_land(widths, wet, 1, axis, steps) for steps in (0, 1))
        mean = (moved(below, axis, -1) + above) / 2
        return mean * self.factor(axis, faces)

    def diff(self, a, x, order=2):
        return over(self.staggered(a, x, DIFF[order], -1), self.distance, a, x.axis)

    def avg(self, a, *axes, order=2):
        return functools.reduce(lambda a, x: self.staggered(a, x, AVG[order], 1), axes, a)

    def shift(self, a, x, n):
        return self.tap(a, x.axis, n)

    def change(self, a, axis):
        return self.tap(a, axis, 1, True) - self.tap(a, axis, 0, True)

    def div(self, **fluxes):
        along = {self.names.index(name): flux for name, flux in fluxes.items()}
        net = sum(self.change(times(flux, self.side_area, n), n) for n, flux in along.items())
        return over(net, self.volume)

    def curl(self, **components):
        (x, a), (y, b) = ((self.names.index(name), each) for name, each in components.items())
        first, second = times(b, self.length, y), times(a, self.length, x)
        return over(self.change(first, x) - self.change(second, y), self.size, (x, y))

    def laplacian(self, a, *named, order=2):
        """Above order 2, it needs metrics that do not vary along the axes."""
        axes = [x.axis for x in named] or self.axes
        if order == 2:
            return self.div(
                **{self.names[n]: over(self.change(a, n), self.distance, a, n) for n in axes}
            )

        def second(axis):
            span = range(-order // 2, order // 2 + 1)
            change = sum(SECOND[order][abs(k)] * self.tap(a, axis, k) for k in span)
            return over(change, lambda faces: self.length(axis, faces) ** 2)

        return sum(map(second, axes))

    def biased(self, a, velocity, x, count, reconstruct):
        span = range(-(count // 2), count // 2 + 1)
        rising = reconstruct(*(self.tap(a, x.axis, k, True) for k in span))
        falling = reconstruct(*(self.tap(a, x.axis, 1 - k, True) for k in span))
        return pointwise(np.where)(velocity >= 0, rising, falling)

    def upwind(self, a, velocity, x, order=1):
        return self.biased(
            a, velocity, x, order, lambda *values: sum(map(operator.mul, UPWIND[order], values))
        )

    def weno(self, a, velocity, x):
        return self.biased(a, velocity, x, 5, jiang_shu)

    def wenoz(self, a, velocity, x):
        return self.biased(a, velocity, x, 5, lambda *values: weno_z(values))
