"""The eigenvectors of an operator along one axis, as a product of matrices that are quick to apply.

All of this runs on the host, in float64, and imports no JAX.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy  # its subpackages load when they are first used
from numpy.typing import NDArray

from ..system import AxisOperator

# How far from uniform an operator may be by rounding alone.
_ROUNDING = 1e-12


class Fourier(NamedTuple):
    """The discrete Fourier transform. Each complex number is a real part and an imaginary part."""

    length: int


Factor = Any
"""A sparse matrix, a dense one, or `Fourier`. A list of them is applied from first to last."""


class Modes(NamedTuple):
    """An operator's eigenvalues, and the ways from points to modes and back.

    A mode that is constant comes first, and its eigenvalue is exactly zero.
    """

    eigenvalues: NDArray[np.float64]
    forward: list[Factor]
    backward: list[Factor]


class Mirror(NamedTuple):
    """A wall about which the modes of a uniform operator are even or odd."""

    distance: float
    """From the nearest point, in cells."""
    sign: int


# By the link and the row sum of the nearest point.
_MIRRORS = {
    (1, 0): Mirror(0.5, 1),
    (1, -2): Mirror(0.5, -1),
    (2, 0): Mirror(0, 1),
    (1, -1): Mirror(1, -1),
}


class Waves(NamedTuple):
    """Modes that are sinusoids: mode k at point j is Re(phases[k] * signs[j] * e(k, j)), where

    e(k, j) = exp(-2 pi i * (first + k) * places[j] / period).
    """

    period: int
    first: float
    places: NDArray[np.int64]
    signs: NDArray[np.float64]
    phases: NDArray[np.complex128]
    weights: NDArray[np.float64]
    """Of the points, in the product under which the modes are orthogonal."""
    squared_norms: NDArray[np.float64]
    eigenvalues: NDArray[np.float64]


def modes_of(operator: AxisOperator) -> Modes:
    waves = waves_of(operator)
    return _dense_modes(operator) if waves is None else _fast_modes(waves)


def waves_of(operator: AxisOperator) -> Waves | None:
    """The modes, if the operator is the uniform second difference on a ring or between mirrors."""
    rows = np.stack([operator.lower, operator.upper, operator.row_sums], axis=1)
    whole = np.rint(rows)
    if len(rows) < 3 or abs(rows - whole).max() > _ROUNDING or (whole[1:-1] != (1, 1, 0)).any():
        return None
    if (whole == (1, 1, 0)).all():
        return _waves_on_ring(len(rows))
    low = _MIRRORS.get((whole[0, 1], whole[0, 2]))
    high = _MIRRORS.get((whole[-1, 0], whole[-1, 2]))
    if low is None or high is None or whole[0, 0] or whole[-1, 1]:
        return None
    return _waves_between(low, high, len(rows))


def _waves_on_ring(points: int) -> Waves:
    """Hartley's: a cosine plus a sine."""
    index, ones = np.arange(points), np.ones(points)
    eigenvalues = -4 * np.sin(np.pi * np.minimum(index, points - index) / points) ** 2
    return Waves(points, 0, index, ones, np.full(points, 1 + 1j), ones, points * ones, eigenvalues)


def _waves_between(low: Mirror, high: Mirror, points: int) -> Waves:
    """Cosines or sines, of half as many waves between the walls as their number."""
    index, width = np.arange(points), points - 1 + low.distance + high.distance
    first = (2 - low.sign - high.sign) / 4
    angles = np.pi * (first + index) / width
    phases = np.exp(-1j * angles * low.distance) * (1 if low.sign > 0 else 1j)
    weights = np.ones(points)
    weights[[0, -1]] = [1 if each.distance else 0.5 for each in (low, high)]
    squared_norms = np.where(np.isin(first + index, (0, width)), width, width / 2)
    period, places, signs = round(2 * width), index, np.ones(points)
    if low.distance == high.distance == 0.5:
        # The even points, and then the images of the odd ones in the high wall, are evenly spaced.
        is_odd = index % 2 == 1
        period, places = points, np.where(is_odd, points - 1 - index // 2, index // 2)
        signs = np.where(is_odd, high.sign, 1.0)
    eigenvalues = -4 * np.sin(angles / 2) ** 2
    return Waves(period, first, places, signs, phases, weights, squared_norms, eigenvalues)


def fourier_length(waves: Waves) -> int:
    """With an even period, two neighbouring real numbers travel as one complex number."""
    return waves.period if waves.period % 2 else waves.period // 2


def _fast_modes(waves: Waves) -> Modes:
    length, points = fourier_length(waves), len(waves.places)
    index = np.arange(points)
    numbers, fraction = waves.first + index, waves.first % 1

    def picks(values: Any, columns: Any) -> Any:
        """A matrix that takes the real part of one complex number times a value, for each row."""
        columns = 2 * (np.rint(columns).astype(int) % length)
        entries = np.concatenate([values.real, -values.imag])
        places = np.tile(index, 2), np.concatenate([columns, columns + 1])
        return scipy.sparse.csr_array((entries, places), shape=(points, 2 * length))

    slots, is_imaginary = np.divmod(waves.places, waves.period // length)
    packing = waves.signs * np.where(is_imaginary, 1j, 1) * turns(-fraction * slots / length)
    before = picks(packing.conj(), slots).T
    if length == waves.period:
        after = picks(waves.phases, numbers - fraction)
    else:
        # The spectra of the real and the imaginary parts follow from two opposite frequencies.
        delay = 1j * turns(-numbers / waves.period)
        after = picks(waves.phases * (1 - delay) / 2, numbers - fraction)
        after += picks((waves.phases * (1 + delay) / 2).conj(), -numbers - fraction)

    # The way back is the transpose, which for the Fourier transform is its conjugate.
    conjugate = conjugation(length)
    weights = scipy.sparse.diags_array(waves.weights)
    scales = scipy.sparse.diags_array(1 / waves.squared_norms)
    forward = [before @ weights, Fourier(length), scales @ after]
    backward = [conjugate @ after.T, Fourier(length), before.T @ conjugate]
    return Modes(waves.eigenvalues, forward, backward)


def _dense_modes(operator: AxisOperator) -> Modes:
    lower, upper, row_sums, _ = operator
    index, following = np.arange(len(upper)), np.roll(np.arange(len(upper)), -1)
    ratios = np.divide(upper, lower[following], out=np.ones(len(upper)), where=upper != 0)
    # A ring with a gap is an open line that starts after the gap.
    start = following[np.argmin(upper != 0)]
    weights = np.roll(np.cumprod([1, *np.roll(ratios, -start)[:-1]]), start)
    roots = np.sqrt(weights / weights.mean())
    links, diagonal = upper * roots / roots[following], row_sums - lower - upper
    graph = scipy.sparse.coo_array((links, (index, following)), shape=(len(index),) * 2).toarray()
    if upper[-1]:
        _, vectors = scipy.linalg.eigh(graph + graph.T + np.diag(diagonal))
    else:
        _, vectors = scipy.linalg.eigh_tridiagonal(diagonal, links[:-1])

    # From differences, the small eigenvalues have more digits than LAPACK gives them.
    shapes = vectors / roots[:, None]
    eigenvalues = row_sums @ vectors**2 - (upper * roots**2) @ (shapes[following] - shapes) ** 2
    order = np.argsort(abs(eigenvalues), kind="stable")
    eigenvalues, vectors = eigenvalues[order], vectors[:, order]
    count, labels = scipy.sparse.csgraph.connected_components(graph != 0, directed=False)
    free = [label for label in range(count) if not row_sums[labels == label].any()]
    for mode, label in enumerate(free):
        constant = roots * (labels == label)
        eigenvalues[mode], vectors[:, mode] = 0, constant / np.linalg.norm(constant)
    forward = [scipy.sparse.diags_array(roots), vectors.T]
    return Modes(eigenvalues, forward, [vectors, scipy.sparse.diags_array(1 / roots)])


def turns(fractions: Any) -> NDArray[np.complex128]:
    """The points of the unit circle at these fractions of a turn."""
    return np.exp(2j * np.pi * fractions)


def conjugation(length: int) -> Any:
    return scipy.sparse.diags_array(np.tile([1.0, -1.0], length))


def by_rows(matrix: Any) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The columns and the values of a sparse matrix, with as many in every row."""
    matrix = scipy.sparse.csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    counts = np.diff(matrix.indptr)
    is_used = np.arange(counts.max()) < counts[:, None]
    columns, values = np.zeros(is_used.shape, np.int32), np.zeros(is_used.shape)
    columns[is_used], values[is_used] = matrix.indices, matrix.data
    return columns, values
