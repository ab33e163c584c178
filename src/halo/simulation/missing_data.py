"""Refuses data that is missing where it is needed.

A mask or a `where` may keep a gap out, so halo takes one step and looks for NaN in the result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..driver.inputs import Loaded
from ..errors import InputError
from ..grid.grid import describe_point
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..stepping.state import State

Arrays = dict[str, Array]
FirstStep = Callable[[Arrays], tuple[State, State, Arrays]]
"""Takes the inputs, and returns the initial state, the state after one step, and the series."""


class _Missing(NamedTuple):
    """How many values are NaN, and where the first of them is."""

    values: int
    where: str


def refuse_needed_gaps(
    model: Model, blocks: Blocks, loaded: Mapping[str, Loaded], first_step: FirstStep
) -> None:
    """Raises InputError, naming the input, if its missing values reach a field or a series."""
    program = program_of(model)
    gappy = [
        name for name, each in loaded.items() if each.has_gaps and name in program.needed_until
    ]
    if not gappy:
        return
    inputs = {name: each.array for name, each in loaded.items()}
    for name in gappy:
        if program.inputs[name].dimensions.times:  # so that one step meets the gaps of every record
            gaps = jnp.isnan(inputs[name]).any(axis=0)
            inputs[name] = jnp.where(gaps, jnp.nan, inputs[name])
    missing = _missing(model, blocks, *first_step(inputs))
    if not missing.values:
        return
    for name in gappy:  # fill each in turn, to find the one that is to blame
        inputs[name] = jnp.nan_to_num(inputs[name], nan=1.0)
        if _missing(model, blocks, *first_step(inputs)).values < missing.values:
            cause = f"the data has missing values where they are needed: {missing.where}"
            if (record := loaded[name].first_new_gap) is not None:
                when = program.matcher.timeline.describe(
                    program.inputs[name].dimensions.times[record]
                )
                cause += f". The first record with a gap that the run's first lacks is at {when}"
            with model._source.blame():
                raise InputError(
                    cause,
                    "Add `fill: nearest`, or a number as in `fill: 0`. A record that is wholly "
                    "missing has no nearest values, so drop it from the data. "
                    "Or keep the gaps out with a `mask` or with where(a == a, a, 0). "
                    "If a stencil reads them on land, make the data a field with a `coast`. "
                    "Values outside the data's valid_range count as missing too.",
                    path=program.inputs[name].path,
                )


def _missing(model: Model, blocks: Blocks, first: State, second: State, series: Arrays) -> _Missing:
    found = [
        _Missing(int(np.isnan(values).sum()), _first_gap(model, name, region, values))
        for state in (first, second)
        for name, at in program_of(model).fields.items()
        for _, region, values in blocks.shares(state.fields[name], at.place)
    ]
    for name, samples in series.items():
        found.append(_Missing(int(np.isnan(samples).sum()), f"for the series {name}"))
    every = [each for part in blocks.transport.allgather(found) for each in part if each.values]
    return _Missing(sum(each.values for each in every), every[0].where if every else "")


def _first_gap(model: Model, name: str, region: tuple[slice, ...], values: NDArray[Any]) -> str:
    """Names a field, and the first NaN among its values in this region."""
    if not region:
        return f"for {name}"
    local = np.unravel_index(np.argmax(np.isnan(values)), values.shape)
    indices = [span.start + int(i) for span, i in zip(region, local, strict=True)]
    place = program_of(model).fields[name].place
    return f"for {name} at {describe_point(model.grid, place, indices)}"
