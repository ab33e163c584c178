"""Keeps the means and extremes of the steps since each output's last record.

Means are running ones in float64, so that they neither overflow nor lose a constant's last bit.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..grid.grid import Place
from ..interpreter.clock import Clock
from ..jax_support.double import in_double
from ..jax_support.identity import rounded
from ..jax_support.words import from_bits, from_words, to_bits
from ..program.program import Program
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
    program: Program,
    held: Arrays,
    values: Mapping[str, Array],
    before: Clock,
    after: Clock,
    last_records: Sequence[Clock],
) -> Arrays:
    """The accumulators after one more step. The first step after a record starts them anew."""
    new = {}
    for each in accumulators(program):
        old, value, since = held[each.name], values[each.source], last_records[each.output]
        is_first = before.step == since.step
        if each.reduction == "mean":
            times = [c.step if c.elapsed is None else c.elapsed for c in (since, before, after)]
            (new[each.name],) = in_double(_running_mean, old, value, is_first, *times)
        else:
            extreme = jnp.minimum if each.reduction == "min" else jnp.maximum
            new[each.name] = jnp.where(is_first, value, extreme(old, value))
    return new


def _running_mean(bits: Array, value: Array, is_first: Array, *times: Array) -> list[Array]:
    since, before, after = map(_in_float64, times)
    mean, value = from_bits(bits), value.astype(jnp.float64)
    change = rounded((value - mean) * ((after - before) / (after - since)))
    return [to_bits(jnp.where(is_first, value, mean + change))]


def _in_float64(time: Array) -> Array:
    """A step's number, or words."""
    return from_words(time) if time.ndim else time.astype(jnp.float64)
