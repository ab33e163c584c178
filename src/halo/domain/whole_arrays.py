"""Refuses a whole array that would change its meaning on the way to becoming a JAX array."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from ..errors import InputError
from ..grid.grid import Grid


def require_faithful(name: str, whole: Any, grid: Grid) -> None:
    if isinstance(whole, jax.Array):
        return
    if np.ma.is_masked(whole):
        raise InputError(
            f"the array for {name} has masked points", "Give them a value, as in array.filled(0)."
        )
    labels = [str(label).removesuffix("_f") for label in getattr(whole, "dims", ())]
    if set(grid) <= set(labels) and tuple(labels[-len(grid) :]) != grid.names:
        raise InputError(
            f"the array for {name} has the dimensions ({', '.join(map(str, whole.dims))})",
            f"Transpose it, so that they end in ({', '.join(grid)}).",
        )
    whole = np.asarray(whole)
    held = jax.dtypes.canonicalize_dtype(whole.dtype) if whole.dtype.kind in "iu" else whole.dtype
    if held != whole.dtype and (whole.astype(held) != whole).any():
        raise InputError(
            f"the array for {name} has integers that do not fit in {held}",
            'Call jax.config.update("jax_enable_x64", True) first.',
        )
