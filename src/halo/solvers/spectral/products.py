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
    """A factor that divides each mode by its own part of the eigenvalue plus its line's part."""

    by_mode: Array
    by_line: Array
    by_line_alone: Array
    """Takes the place of the sum where the mode's part is zero. Infinity leaves the mode out."""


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
            by_mode = factor.by_mode[:, None]
            x /= jnp.where(by_mode == 0, factor.by_line_alone, by_mode + factor.by_line)
        elif isinstance(factor, np.ndarray):
            x = jnp.einsum("kj,ojl->okl", factor.astype(x.dtype), x, precision="highest")
        else:
            columns, values = by_rows(factor)
            terms = zip(columns.T, values.T.astype(x.dtype), strict=True)
            x = jnp.asarray(sum(x[:, column] * value[:, None] for column, value in terms))
    return pencils.scatter(x if is_in_order else lines.at[:, rows].set(x, unique_indices=True))
