"""The `run` section of a model."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, PlainValidator

from ..backends.registry import backend_names, check_backend_name
from ..errors import InputError
from ..parallel.decomposition import BlockRequest, check_request
from ..validation import (
    Count,
    Declaration,
    declaration,
    in_schema,
    validate,
)

_MOST_BLOCKS = 10_000_000


def _auto_or_count(steps: Any) -> Any:
    if isinstance(steps, str) and steps != "auto" and not steps.isdecimal():
        raise InputError(f"got {steps!r}", "Write auto, or a whole number of steps from 1 up.")
    return steps if steps == "auto" else validate(Count, steps)


def check_blocks(blocks: Any) -> BlockRequest:
    """Refuse a split that is no number of blocks, or has more than a plan's tables can list."""
    request = check_request(blocks)
    if request == "auto":
        return request
    total = request if isinstance(request, int) else math.prod(request.values())
    if total > _MOST_BLOCKS:
        raise InputError("these are too many blocks", f"Use at most {_MOST_BLOCKS} in all.")
    return request


_BlockCounts = Annotated[
    int | dict[str, int] | Literal["auto"],
    PlainValidator(check_blocks, json_schema_input_type=Count | dict[str, Count] | Literal["auto"]),
]
_AutoOrCount = Annotated[
    int | Literal["auto"],
    PlainValidator(_auto_or_count, json_schema_input_type=Count | Literal["auto"]),
]


@declaration
class Run(Declaration):
    """How a model is computed. None of these settings changes what it means."""

    transport: Annotated[str, in_schema(examples=["serial", "shard_map", "mpi4jax"])] = "auto"
    """What carries the halos between blocks."""
    blocks: _BlockCounts | None = None
    """How to split the grid: a number of blocks, a number for each axis, or auto, the default."""
    backend: Annotated[str, AfterValidator(check_backend_name), in_schema(enum=backend_names())] = (
        "auto"
    )
    """What compiles the kernels."""
    steps_per_exchange: _AutoOrCount = "auto"
    """The steps between exchanges. More steps mean fewer messages and wider halos."""
