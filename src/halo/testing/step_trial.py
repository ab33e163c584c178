"""The experiments on a user's step: random states, poison, and a comparison of two splits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ..declare.field import Field
from . import reference
from .trial import Stack
from .user_trial import Stacks, UserTrial, first_point

Range = tuple[float, float]
Ranges = Mapping[str, Range]
Wholes = dict[str, NDArray[Any]]

# A root or a quotient needs positive values, and an upwind stencil needs both signs.
_POSITIVE, _SIGNED = (0.5, 1.5), (-1.0, 1.0)
_LARGE = (10.0, 11.0)  # as a total energy must be, beside the other fields
_INTEGER_SCALE = 20
# Poison is finite, since a comparison swallows NaN, and a mask of zeros does not.
_POISON_FACTORS = (1.0, 1e4, -1e4)
_ROUNDINGS = 4
_MARGIN = 4


class Difference(NamedTuple):
    """The points of one field at which two results differ."""

    name: str
    wrong: Stack
    actual: Stack
    expected: Stack


class Sample(NamedTuple):
    """A random state, whole and in blocks, and the step's result."""

    ranges: Ranges
    wholes: Wholes
    start: Stacks
    result: Stacks


class StepTrial(UserTrial):
    def counted(self, name: str) -> Stack:
        """The points that a step must get right. An exchange sets the pinned ones again."""
        return self.spread(self.points[name].owned & ~self.points[name].pinned)

    def samples(self, stated: Ranges) -> Iterator[Sample]:
        """Positive and signed states. While results hold NaN, each field is then large in turn."""
        yield (sample := self._sample(dict.fromkeys(self.dtypes, _POSITIVE), stated, 0))
        yield self._sample(dict.fromkeys(self.dtypes, _SIGNED), stated, 1)
        for name in self.dtypes:
            if all(finite.all() for finite in self._finite(sample.result)):
                return
            usual = dict.fromkeys(self.dtypes, _POSITIVE) | {name: _LARGE}
            yield (sample := self._sample(usual, stated, 2))

    def _sample(self, usual: Ranges, stated: Ranges, draw: int) -> Sample:
        ranges, generator = {}, np.random.default_rng([self.case.seed, draw])
        for name, (low, high) in usual.items():
            scale = _INTEGER_SCALE if self.dtypes[name].kind in "iu" else 1
            ranges[name] = stated.get(name, (low * scale, high * scale))
        # The ghosts beyond a wall are random too.
        shape = (*self.case.leading, *(line.padded for line in self.lines))
        wholes = {name: self._uniform(generator, name, ranges, shape) for name in self.dtypes}
        start = self.split(wholes)
        return Sample(ranges, wholes, start, self.run(start))

    def _uniform(self, generator: Any, name: str, ranges: Ranges, shape: Any) -> NDArray[Any]:
        dtype = self.dtypes[name]
        if dtype.kind == "b":
            return generator.random(shape) < 0.7
        real, imaginary = generator.uniform(*ranges[name], (2, *shape))
        values = real + 1j * imaginary if dtype.kind == "c" else real
        return (values.astype(int) if dtype.kind in "iu" else values).astype(dtype)

    def split(self, wholes: Wholes) -> Stacks:
        """Blocks in which each ghost equals the point that it copies."""
        stacks = {}
        for name, whole in wholes.items():
            field, ghosts = self.case.fields[name], self.points[name].ghosts
            without_walls = Field(at=field.at, scalar=field.scalar)
            filled = reference.filled(self.case.grid, without_walls, whole, ghosts, 0, {})
            stacks[name] = self.windows(filled)
        return stacks

    def joined(self, stacks: Stacks) -> Wholes:
        """Whole arrays from the blocks' own points, and from their ghosts beyond the walls."""
        shape = (*self.case.leading, *(line.padded for line in self.lines))
        places, wholes = self.windows(np.arange(np.prod(shape)).reshape(shape)), {}
        for name, stack in stacks.items():
            is_original = ((self.layers(name) == 0) | self.beyond_ends(name)).all(axis=0)
            taken = self.spread(is_original & ~self.points[name].slack)
            wholes[name] = np.zeros(shape, stack.dtype)
            wholes[name].flat[places[taken]] = stack[taken]
        return wholes

    def stale(self, stacks: Stacks) -> Stacks:
        """Masks of the ghosts that differ from the points that they should copy."""
        masks = {}
        for name, fresh in self.split(self.joined(stacks)).items():
            tolerance = _ROUNDINGS * _epsilon(fresh.dtype)
            same = np.isclose(_wide(stacks[name]), _wide(fresh), tolerance, 0, equal_nan=True)
            masks[name] = self.anywhere_leading(~same) & ~self.points[name].owned
        return masks

    def poisoned(
        self, sample: Sample, masks: Stacks, *, in_exchanges: bool = False
    ) -> Iterator[Stacks]:
        """The results with each kind of poison at `masks`, and perhaps after every exchange too."""
        generator, start = np.random.default_rng(self.case.seed), sample.start
        for factor in _POISON_FACTORS:
            stacks, poison = dict(start), dict(self.no_poison)
            for name, mask in masks.items():
                values = self._uniform(generator, name, sample.ranges, mask.shape)
                with np.errstate(over="ignore"):
                    if factor != 1 and jnp.issubdtype(values.dtype, jnp.inexact):
                        values = (factor * abs(values)).astype(values.dtype)
                stacks[name] = np.where(self.spread(mask), self.spread(values), start[name])
                poison[name] = np.where(mask, values.real.astype(np.float32), poison[name])
            yield self.run(stacks, poison if in_exchanges else None)

    def first_change(self, results: Iterator[Stacks], usual: Stacks) -> Difference | None:
        """The first at points that count. One program made all the results, so bits must agree."""
        for result in results:
            for name, array in result.items():
                if (wrong := changed(array, usual[name]) & self.counted(name)).any():
                    return Difference(name, wrong, array, usual[name])
        return None

    def difference_from(self, other: StepTrial, sample: Sample) -> Difference | None:
        """Where this split's result differs from another's, by more than round-off explains."""
        actual, theirs = sample.result, other.run(other.split(sample.wholes))
        expected = self.split(other.joined(theirs))
        for name, tolerance in other.round_off(sample.wholes, theirs).items():
            got, wanted = _wide(actual[name]), _wide(expected[name])
            with np.errstate(invalid="ignore"):
                wrong = changed(got, wanted) & (abs(got - wanted) > tolerance)
            wrong = (wrong | (np.isfinite(got) != np.isfinite(wanted))) & self.counted(name)
            if wrong.any():
                return Difference(name, wrong, actual[name], expected[name])
        return None

    def round_off(self, wholes: Wholes, result: Stacks) -> dict[str, float]:
        """For each field, a few times what rounding the state differently does to the result."""
        generator, nudged = np.random.default_rng(self.case.seed), {}
        for name, whole in wholes.items():
            noise = generator.uniform(-1, 1, whole.shape) * _ROUNDINGS * _epsilon(whole.dtype)
            nudged[name] = (whole * (1 + noise)).astype(whole.dtype)
        tolerances = {}
        for name, array in self.run(self.split(nudged)).items():
            new, old = _wide(array), _wide(result[name])
            where = self.counted(name) & np.isfinite(new) & np.isfinite(old)
            least = _ROUNDINGS * _epsilon(array.dtype) * abs(old[where]).max(initial=0)
            tolerances[name] = _MARGIN * abs(new[where] - old[where]).max(initial=least)
        return tolerances

    def has_finite(self, result: Stacks) -> bool:
        """Whether each field has a finite value to compare, if it has any value."""
        return all(finite.any() for finite in self._finite(result) if finite.size)

    def _finite(self, result: Stacks) -> list[NDArray[np.bool_]]:
        return [np.isfinite(_wide(array)[self.counted(name)]) for name, array in result.items()]

    def describe(self, difference: Difference, otherwise: str) -> str:
        name, wrong, actual, expected = difference
        point = first_point(wrong)
        return (
            f"{name}{self.global_index(point)}, in block {point[0]}, is {actual[point]!s}, and "
            f"{otherwise} it is {expected[point]!s}. "
            f"{wrong.sum()} of {self.counted(name).sum()} points differ."
        )


def changed(first: Stack, second: Stack) -> Stack:
    """Where two results differ and both are finite. Poison may be outside a function's domain."""
    return (first != second) & np.isfinite(_wide(first)) & np.isfinite(_wide(second))


def _wide(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(complex if array.dtype.kind == "c" else float)


def _epsilon(dtype: Any) -> float:
    return float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.inexact) else 0.0
