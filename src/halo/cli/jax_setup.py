"""The settings of JAX that the command makes. A library must leave them to its user."""

from __future__ import annotations

import jax


def set_up_jax(dtype: str) -> None:
    if dtype == "float64":
        jax.config.update("jax_enable_x64", True)
