"""When a direct method counts a matrix as singular, although rounding has left it regular."""

from __future__ import annotations

from jax import Array

# Float32 has few digits to spare. Float64 leaves room for the rounding of a long elimination too.
LEAST_SHARE = {"float32": 2e-6, "float64": 1e-12}


def rounding_of(size: Array) -> Array:
    """A sum of terms of this size cannot be told from zero unless it is larger than this."""
    return LEAST_SHARE[size.dtype.name] * abs(size)
