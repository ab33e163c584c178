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


def _auto_or_count_of(things: str) -> PlainValidator:
    def checked(count: Any) -> Any:
        if isinstance(count, str) and count != "auto" and not count.isdecimal():
            remedy = f"Write auto, or a whole number of {things} from 1 up."
            raise InputError(f"got {count!r}", remedy)
        return count if count == "auto" else validate(Count, count)

    return PlainValidator(checked, json_schema_input_type=Count | Literal["auto"])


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
    steps_per_exchange: Annotated[int | Literal["auto"], _auto_or_count_of("steps")] = "auto"
    """The steps between exchanges. More steps mean fewer messages and wider halos."""
    gradient_memory: Annotated[int | Literal["auto"], _auto_or_count_of("megabytes")] = "auto"
    """The megabytes of states that a gradient may keep on each block, to save recomputing them."""
