"""The `output` and `checkpoint` sections of a model."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

from ..errors import InputError, KeyPath, under
from ..validation import Count, Declaration, Name, Number, PathText, Text, declaration, validate
from .durations import Duration, in_units
from .time import Time, fixed_step

STATISTICS = ("mean", "min", "max")


def _selection(given: Any) -> float | tuple[float, float]:
    return validate(tuple[Number, Number] if isinstance(given, list | tuple) else Number, given)


_Selection = Annotated[
    float | tuple[float, float],
    PlainValidator(_selection, json_schema_input_type=Number | tuple[Number, Number]),
]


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
    _: dataclasses.KW_ONLY
    interval: Duration | None = None
    """The time between records, instead of `every`."""
    mean: tuple[Name, ...] = ()
    """Fields and definitions whose mean since the last record is recorded, as NAME_mean."""
    min: tuple[Name, ...] = ()
    """Fields and definitions whose least value since the last record is kept, as NAME_min."""
    max: tuple[Name, ...] = ()
    """Fields and definitions whose greatest value since the last record is kept, as NAME_max."""
    at: dict[Name, _Selection] = dataclasses.field(default_factory=dict)
    """For some axes, the coordinate of a slice, or the [low, high] of a window."""

    def __post_init__(self) -> None:
        _refuse_both(self.every, self.interval)


@declaration
class Checkpoint(Declaration):
    """How often a run saves its state, so that it can be resumed."""

    every: Count | None = None
    """The steps between checkpoints."""
    _: dataclasses.KW_ONLY
    interval: Duration | None = None
    """The time between checkpoints, instead of `every`."""

    def __post_init__(self) -> None:
        _refuse_both(self.every, self.interval)


def _refuse_both(every: int | None, interval: float | str | None) -> None:
    if every is not None and interval is not None:
        raise InputError("every and interval both say how often", "Keep one.", path=("interval",))


def _outputs(given: Any) -> Output | tuple[Output, ...]:
    if not isinstance(given, list | tuple):
        return validate(Output, given)
    if not given:
        raise InputError("this list is empty", "List an output, or leave the section out.")
    outputs = validate(tuple[Output, ...], given)
    for number, output in enumerate(outputs[1:], start=1):
        if output.path is None:
            remedy = "Give each output after the first a path of its own."
            raise InputError("this is required", remedy, path=(number, "path"))
    require_apart([[Path(os.path.normpath(each.path))] if each.path else [] for each in outputs])
    return outputs


def require_apart(paths: Sequence[Sequence[Path]]) -> None:
    """Refuse two outputs that write in one place. `paths` has the files and folders of each."""
    for earlier, later in itertools.combinations(range(len(paths)), 2):
        for one, other in itertools.product(paths[earlier], paths[later]):
            if one == other:
                cause = f"an earlier output is written to {one} too"
            elif one in other.parents or other in one.parents:
                cause = f"one of the outputs {one} and {other} lies inside the other"
            else:
                continue
            raise InputError(cause, "Give each output a path of its own.", path=(later, "path"))


Outputs = Annotated[
    Output | tuple[Output, ...],
    PlainValidator(_outputs, json_schema_input_type=Output | list[Output]),
]


def by_place(outputs: Output | tuple[Output, ...]) -> dict[KeyPath, Output]:
    """Each of a model's outputs, by its place in the model."""
    if isinstance(outputs, Output):
        return {("output",): outputs}
    return {("output", number): each for number, each in enumerate(outputs)}


class Interval(NamedTuple):
    """How often something is done: every so many steps, or after each duration, or neither."""

    steps: int | None = None
    duration: float | None = None
    """Given only if the step follows the state. Steps then shorten to land on its multiples."""


def interval_of(declared: Output | Checkpoint, time: Time) -> Interval:
    if declared.interval is None:
        return Interval(declared.every)
    with under("interval"):
        duration, dt = in_units(declared.interval, time.units, time.calendar), fixed_step(time)
        if duration <= 0:
            raise InputError(f"got {declared.interval}", "This should be greater than 0.")
        if dt is None:
            return Interval(duration=duration)
        steps = duration / dt
        if abs(steps - round(steps)) > 1e-9 * steps:
            nearest = max(1, round(steps))
            raise InputError(
                f"this is {steps:.12g} steps, which is not a whole number",
                f"Make it {nearest * dt:.15g}, or set time.dt to {duration / nearest:.15g}.",
            )
        return Interval(round(steps))
