"""Keeps the means and extremes of the steps since each output's last record.

Means are running ones in float64, so that they neither overflow nor lose a constant's last bit.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..backends.backend import Backend
from ..backends.native.library import c_source, call_c, real_typedef
from ..grid.grid import Place
from ..interpreter.clock import Clock
from ..jax_support.double import in_double
from ..jax_support.identity import rounded
from ..jax_support.words import from_bits, from_words, to_bits
from ..program.program import Program
from ..schedule.schedule import Schedule
from .state import Arrays


class Accumulator(NamedTuple):
    """The array that holds one variable of one output, between its records."""

    output: int
    variable: str
    reduction: str
    source: str
    place: Place
    dtype: np.dtype[Any]
    """That of its values. A block holds a mean as their bits, since JAX may lack float64."""

    @property
    def name(self) -> str:
        """Checkpoints store it by this name."""
        return f"{self.variable}@output {self.output}"

    def as_held(self, block: NDArray[Any]) -> NDArray[Any]:
        return block.view(np.uint32) if self.reduction == "mean" else block

    def as_values(self, block: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(block).view(self.dtype)


def accumulators(program: Program) -> Iterator[Accumulator]:
    for number, output in enumerate(program.outputs):
        for variable, (reduction, source) in output.statistics.items():
            dtype = np.dtype(np.float64 if reduction == "mean" else program.model.dtype)
            place = program.placements[source].place
            yield Accumulator(number, variable, reduction, source, place, dtype)


def accumulated(
    schedule: Schedule,
    held: Arrays,
    values: Mapping[str, Array],
    before: Clock,
    after: Clock,
    last_records: Sequence[Clock],
) -> Arrays:
    """The accumulators after one more step. The first step after a record starts them anew."""
    new = {}
    for each in accumulators(schedule.program):
        old, value, since = held[each.name], values[each.source], last_records[each.output]
        is_first = before.step == since.step
        if each.reduction == "mean":
            times = [c.step if c.elapsed is None else c.elapsed for c in (since, before, after)]
            (weight,) = in_double(_weight, is_first, *times)
            new[each.name] = _running_mean(old, weight, value, schedule.backend)
        else:
            extreme = jnp.minimum if each.reduction == "min" else jnp.maximum
            new[each.name] = jnp.where(is_first, value, extreme(old, value))
    return new


def _weight(is_first: Array, *times: Array) -> list[Array]:
    """The last step's share of the time since the last record, as bits."""
    since, before, after = map(_in_float64, times)
    return [to_bits(jnp.where(is_first, 1, (after - before) / (after - since))[None])]


def _running_mean(bits: Array, weight: Array, value: Array, backend: Backend) -> Array:
    if backend.name == "native":  # XLA takes several passes to put the bits together
        source = _source(value.dtype == np.float32)
        return call_c(source, "running_mean", [bits, weight, value], [bits], in_place={0: 0})[0]
    return in_double(_in_jax, bits, weight, value)[0]


def _in_jax(bits: Array, weight_bits: Array, value: Array) -> list[Array]:
    mean, weight, value = from_bits(bits), from_bits(weight_bits)[0], value.astype(jnp.float64)
    return [to_bits(jnp.where(weight == 1, value, mean + rounded((value - mean) * weight)))]


@functools.cache
def _source(is_single: bool) -> str:
    return real_typedef(is_single) + c_source(__package__, "statistics.c")


def _in_float64(time: Array) -> Array:
    """A step's number, or words."""
    return from_words(time) if time.ndim else time.astype(jnp.float64)
