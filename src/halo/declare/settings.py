"""The `time`, `output`, `checkpoint` and `run` sections of a model."""

from __future__ import annotations

import dataclasses
import math
import os
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainValidator

from ..errors import InputError
from ..parallel.decomposition import check_request
from ..validation import Count, Declaration, Name, Number, Steps, Text, declaration, validate


@declaration
class Time(Declaration):
    """The step, and either how many to take or the time at which to end."""

    dt: Number
    steps: Steps | None = None
    end: Number | None = None
    start: Number = 0.0
    scheme: Literal["euler", "ab2", "ab3", "rk3", "rk4"] = "rk3"
    epsilon: Number = 0.0
    units: Text | None = None

    def __post_init__(self) -> None:
        if self.dt <= 0:
            raise InputError(f"got {self.dt:g}", "This should be greater than 0.", path=("dt",))
        if (self.steps is None) == (self.end is None):
            raise InputError("the run's length is unclear", "Give exactly one of steps and end.")
        step_count(self)


def step_count(time: Time) -> int:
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
            f"End at {nearest[0]:.15g} or {nearest[1]:.15g}, or give steps instead.",
            path=("end",),
        )
    return round(steps)


def _path_text(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


@declaration
class Output(Declaration):
    """Where to write, every how many steps, which fields or definitions, and which series."""

    path: Annotated[Text, BeforeValidator(_path_text)] | None = None
    every: Count | None = None
    fields: tuple[Name, ...] | None = None
    series: dict[Name, Text] = dataclasses.field(default_factory=dict)


@declaration
class Checkpoint(Declaration):
    """Every how many steps to save the state, so that the run can be resumed."""

    every: Count | None = None


def _auto_or_count(steps: Any) -> Any:
    if isinstance(steps, str) and steps != "auto" and not steps.isdecimal():
        raise InputError(f"got {steps!r}", "Write auto, or a whole number of steps from 1 up.")
    return steps if steps == "auto" else validate(Count, steps)


@declaration
class Run(Declaration):
    """How to compute, never what."""

    transport: str = "auto"
    blocks: Annotated[int | dict[str, int], PlainValidator(check_request)] | None = None
    backend: Literal["auto", "native", "xla"] = "auto"
    steps_per_exchange: Annotated[int | Literal["auto"], PlainValidator(_auto_or_count)] = "auto"
