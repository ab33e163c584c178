"""Applies a product of factors with compiled.c, for which it writes them as a list of steps."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy  # its subpackages load when they are first used
from jax import Array
from numpy.typing import NDArray

from ...backends import native
from ...backends.native.library import c_source, call_c
from ...backends.native.toolchain import vector_bytes
from ...parallel.pencils import Pencils
from .modes import Factor, Fourier, by_rows, conjugation, turns
from .products import Divide

_LARGEST_RADIX = 31
_DENSE_ROWS = 8
_TILE_BYTES = 256


class Kind(enum.IntEnum):
    SPARSE, DENSE, BUTTERFLIES, DIVIDE = range(4)


class Butterflies(NamedTuple):
    """One pass of a Fourier transform, which parts each `span` into `radix` shorter ones."""

    length: int
    span: int
    radix: int


def apply_in_c(
    factors: Sequence[Factor], pencils: Pencils, span: tuple[int, int], array: Array
) -> Array:
    """As `apply_in_jax`, but a line's bits do not depend on the other lines or on its place."""
    counts, line_steps, offsets = pencils.layout(*span)
    # JAX may have no 64-bit integers, so each travels as a pair.
    layout = np.array([*counts, *line_steps, *offsets], np.int64)[:, None].view(np.int32)

    steps = [_step(factor, len(offsets)) for factor in _merged(factors)]
    longest = max(step[0][1] for step in steps) + _DENSE_ROWS
    indices = np.concatenate([[len(steps), longest], *(step[0] for step in steps)]).astype(np.int32)
    values = np.concatenate([step[1] for step in steps]).astype(array.dtype)
    eigenvalues: list[Any] = [np.zeros(0, array.dtype)] * 3
    for factor in factors:
        if isinstance(factor, Divide):
            shape = (pencils.lines[0], 1, pencils.lines[1])
            eigenvalues = [factor.by_mode, *(jnp.broadcast_to(each, shape) for each in factor[1:])]

    lines = pencils.swap_in(array)
    scratch = (len(offsets) + 3) * _TILE_BYTES + (2 * longest + 1) * vector_bytes()
    lines, _ = call_c(
        _source(array.dtype.itemsize),
        "apply",
        [lines, layout, indices, values, *eigenvalues],
        [lines, jax.ShapeDtypeStruct((scratch,), np.uint8)],
        in_place={0: 0},
    )
    return pencils.swap_out(lines)


def radices(length: int) -> list[int] | None:
    """The passes of a Fourier transform, or None if the length has a large prime factor."""
    found = []
    for radix in (4, *range(2, _LARGEST_RADIX + 1)):
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found[::-1] if length == 1 else None


@functools.cache
def _source(itemsize: int) -> str:
    settings = {
        "SINGLE": int(itemsize == 4),
        "LANES": vector_bytes() // itemsize,
        "BUNDLES": _TILE_BYTES // vector_bytes(),
        "LARGEST_RADIX": _LARGEST_RADIX,
        "DENSE_ROWS": _DENSE_ROWS,
    } | {kind.name: kind.value for kind in Kind}
    header = "".join(f"#define {name} {value}\n" for name, value in settings.items())
    return header + c_source(native.__name__, "vectors.c") + c_source(__package__, "compiled.c")


def _merged(factors: Sequence[Factor]) -> list[Factor]:
    """The factors with each Fourier transform as passes, and neighbouring sparse ones as one."""
    merged: list[Factor] = []
    for factor in factors:
        for part in _passes(factor.length) if isinstance(factor, Fourier) else [factor]:
            if merged and scipy.sparse.issparse(part) and scipy.sparse.issparse(merged[-1]):
                part = part @ merged.pop()
            merged.append(part)
    return merged


def _passes(length: int) -> Iterator[Factor]:
    chosen = radices(length)
    if chosen is None:
        yield from _as_convolution(length)
        return
    span, digits, places = length, np.arange(length), np.zeros(length, int)
    for radix in chosen:
        yield Butterflies(length, span, radix)
        span //= radix
        digits, digit = np.divmod(digits, radix)
        places += digit * span
    yield scipy.sparse.kron(scipy.sparse.eye_array(length, format="csr")[places], np.eye(2), "csr")


def _as_convolution(length: int) -> Iterator[Factor]:
    """Bluestein's method: a convolution with a chirp, by two transforms of a convenient length."""
    longer, index = scipy.fft.next_fast_len(2 * length - 1, real=True), np.arange(length)
    chirp, response = turns(-(index**2 % (2 * length)) / (2 * length)), np.zeros(longer, complex)
    response[index] = response[-index] = chirp.conj()
    padding = scipy.sparse.eye_array(2 * longer, 2 * length)
    yield padding @ _times(chirp)
    yield from _passes(longer)
    yield conjugation(longer) @ _times(scipy.fft.fft(response) / longer)
    yield from _passes(longer)
    yield _times(chirp) @ padding.T @ conjugation(longer)


def _times(numbers: NDArray[np.complex128]) -> Any:
    """The real matrix that multiplies each complex number by one of these."""
    real, imaginary = scipy.sparse.diags_array(numbers.real), scipy.sparse.diags_array(numbers.imag)
    return scipy.sparse.kron(real, np.eye(2), "csr") + scipy.sparse.kron(
        imaginary, [[0, -1], [1, 0]], "csr"
    )


def _step(factor: Factor, points: int) -> tuple[Any, Any]:
    """The integers and the reals of a step. It starts with its kind and the size of its result."""
    if isinstance(factor, Divide):
        return [Kind.DIVIDE, points], []
    if isinstance(factor, Butterflies):
        length, span, radix = factor
        twiddles = np.outer(np.arange(span // radix), np.arange(1, radix)).ravel() / span
        roots = turns(-np.concatenate([np.arange(radix) / radix, twiddles]))
        return [Kind.BUTTERFLIES, 2 * length, span, radix], roots.view(np.float64)
    if isinstance(factor, np.ndarray):
        padded = np.pad(factor, [(0, -points % _DENSE_ROWS), (0, 0)])
        return [Kind.DENSE, points], padded.reshape(-1, _DENSE_ROWS, points).swapaxes(1, 2).ravel()
    columns, values = by_rows(factor)
    return np.concatenate([[Kind.SPARSE, *columns.shape], columns.ravel()]), values.ravel()
