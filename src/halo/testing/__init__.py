"""Tests exchanges, steps and transports: strategies, a NumPy oracle, and properties."""

from .case import Case
from .conformance import check_transport
from .grid_strategies import grids
from .models import check_model, steps_agree
from .own_code import check_exchange, check_step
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
from .sparse_properties import (
    check_sparse,
    differentiates_like_scipy,
    multiplies_like_scipy,
    reads_only_its_pattern,
)
from .sparse_strategies import SparseCase, sparse_cases, sparse_patterns
from .strategies import cases, conditions, fields, splits, widths

__all__ = [
    "Case",
    "SparseCase",
    "cases",
    "check",
    "check_exchange",
    "check_model",
    "check_sparse",
    "check_step",
    "check_transport",
    "conditions",
    "differentiates_like_scipy",
    "equals_oracle",
    "fields",
    "grids",
    "ignores_old_ghosts",
    "is_exact_for_linear_fields",
    "is_idempotent",
    "is_independent_of_split",
    "leaves_owned_untouched",
    "multiplies_like_scipy",
    "oracle",
    "passes_dot_product_test",
    "reads_only_its_pattern",
    "reduces_like_numpy",
    "sparse_cases",
    "sparse_patterns",
    "splits",
    "steps_agree",
    "widths",
]
