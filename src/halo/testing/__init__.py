"""Proves exchanges right: strategies, a NumPy oracle, properties, and a suite for transports."""

from .case import Case
from .conformance import check_transport
from .models import check_model, steps_agree
from .properties import (
    equals_oracle,
    ignores_old_ghosts,
    is_exact_for_linear_fields,
    is_idempotent,
    is_independent_of_split,
    leaves_owned_untouched,
    passes_dot_product_test,
    reduces_like_numpy,
)
from .reference import oracle
from .runner import check
from .strategies import cases, conditions, fields, grids, splits, widths

__all__ = [
    "Case",
    "cases",
    "check",
    "check_model",
    "check_transport",
    "conditions",
    "equals_oracle",
    "fields",
    "grids",
    "ignores_old_ghosts",
    "is_exact_for_linear_fields",
    "is_idempotent",
    "is_independent_of_split",
    "leaves_owned_untouched",
    "oracle",
    "passes_dot_product_test",
    "reduces_like_numpy",
    "splits",
    "steps_agree",
    "widths",
]
