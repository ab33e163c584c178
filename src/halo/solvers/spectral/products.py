"""Applies a product of factors along whole lines, which `Pencils` has laid out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...parallel.pencils import Pencils
from .modes import Factor, Fourier, by_rows


class Divide(NamedTuple):
    """A factor that divides each mode by its own part of the eigenvalue plus its line's part.

    An eigenvalue no larger than the line's `rounding` gives NaN. But if that rounding is zero,
    every term of the eigenvalue is zero. The mode is then a free constant, and is left out.
    """

    by_mode: Array
    by_line: Array
    rounding: Array


def apply_in_jax(
    factors: Sequence[Factor], pencils: Pencils, span: tuple[int, int], array: Array
) -> Array:
    """A block's array, with the product applied to the `span` of each whole line."""
    lines, rows = pencils.gather(array), pencils.rows(*span)
    is_in_order = np.array_equal(rows, np.arange(pencils.length))
    x = lines if is_in_order else lines[:, rows]
    for factor in factors:
        if isinstance(factor, Fourier):
            spectrum = jnp.fft.fft(lax.complex(x[:, 0::2], x[:, 1::2]), axis=1)
            x = jnp.stack([spectrum.real, spectrum.imag], 2).reshape(x.shape)
        elif isinstance(factor, Divide):
            eigenvalues = factor.by_mode[:, None] + factor.by_line
            instead = jnp.where(factor.rounding == 0, jnp.inf, jnp.nan).astype(x.dtype)
            x /= jnp.where(abs(eigenvalues) > factor.rounding, eigenvalues, instead)
        elif isinstance(factor, np.ndarray):
            x = jnp.einsum("kj,ojl->okl", factor.astype(x.dtype), x, precision="highest")
        else:
            columns, values = by_rows(factor)
            terms = zip(columns.T, values.T.astype(x.dtype), strict=True)
            x = jnp.asarray(sum(x[:, column] * value[:, None] for column, value in terms))
    return pencils.scatter(x if is_in_order else lines.at[:, rows].set(x, unique_indices=True))
