"""The `time`, `output`, `checkpoint` and `run` sections of a model."""

from __future__ import annotations

import dataclasses
import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, PlainValidator

from ..backends.registry import backend_names, check_backend_name
from ..errors import InputError
from ..parallel.decomposition import BlockRequest, check_request
from ..validation import (
    Count,
    Declaration,
    Label,
    Name,
    Number,
    PathText,
    Steps,
    Text,
    declaration,
    in_schema,
    validate,
)

_MOST_BLOCKS = 10_000_000


@declaration
class Time(Declaration):
    """The step, and either how many to take or the time at which to end."""

    dt: Number
    """The length of one step."""
    steps: Steps | None = None
    """How many steps to take. Give this or `end`."""
    end: Number | None = None
    """The time at which to stop, a whole number of steps after the start."""
    start: Number = 0.0
    """The time at step 0."""
    scheme: Literal["euler", "ab2", "ab3", "rk3", "rk4"] = "rk3"
    """The method that integrates the tendencies."""
    epsilon: Number = 0.0
    """ab2 weighs the last two tendencies by 1.5 + epsilon and -(0.5 + epsilon)."""
    units: Label | None = None
    """The units of time, such as `s` or `days since 2000-01-01`."""

    def __post_init__(self) -> None:
        if self.dt <= 0:
            raise InputError(f"got {self.dt:g}", "This should be greater than 0.", path=("dt",))
        if (self.steps is None) == (self.end is None):
            raise InputError("the run's length is unclear", "Give exactly one of steps and end.")
        farthest = max(self.start, end_time(self), key=abs)
        if self.dt < math.ulp(farthest):
            raise InputError(
                f"near t = {farthest:.3g}, float64 cannot tell apart steps of {self.dt:.3g}",
                "Count time from nearer to the start, or in larger units.",
            )


def end_time(time: Time) -> float:
    return time.start + step_count(time) * time.dt


def step_count(time: Time) -> int:
    """How many steps the run takes, whether `steps` or `end` says so."""
    if time.end is None:
        return time.steps or 0
    steps = (time.end - time.start) / time.dt
    if not 0 <= steps < 2**31:
        raise InputError(
            f"this is {steps:.6g} steps after the start",
            "End after the start, and within 2**31 steps of it.",
            path=("end",),
        )
    round_off = 1e-14 * max(abs(time.start), abs(time.end)) / time.dt
    if abs(steps - round(steps)) > 1e-9 + round_off:
        nearest = [time.start + time.dt * whole(steps) for whole in (math.floor, math.ceil)]
        raise InputError(
            f"this is {steps:.12g} steps after the start, which is not a whole number",
            f"End at {nearest[0]:.15g} or {nearest[1]:.15g}, or replace end with steps.",
            path=("end",),
        )
    return round(steps)


@declaration
class Output(Declaration):
    """What a run writes, where, and how often."""

    path: PathText | None = None
    """A Zarr store, or a NetCDF file if it ends in .nc. The default is NAME.zarr."""
    every: Count | None = None
    """The steps between records. By default, only the first and the last are written."""
    fields: tuple[Name, ...] | None = None
    """The fields and definitions to record. The default is all the fields."""
    series: dict[Name, Text] = dataclasses.field(default_factory=dict)
    """Named expressions to record at every step."""


@declaration
class Checkpoint(Declaration):
    """How often a run saves its state, so that it can be resumed."""

    every: Count | None = None
    """The steps between checkpoints."""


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
