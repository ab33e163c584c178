"""Turns the step that a state asks for into the one that is taken."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from ..declare.time import SAME_TIME, run_length
from ..errors import RunError
from ..interpreter.clock import Clock
from ..jax_support.double import in_double
from ..jax_support.words import from_words, to_words
from ..program.program import Program

_MOST_STRETCH = 1e-3
# A sliver of a step would magnify rounding in a multistep scheme, and in a projection's pressure.
_SLIVER = 0.01


class ComingStep(NamedTuple):
    asked: Array
    """The value of `time.dt`."""
    length: Array
    """That, shortened if it would pass a landmark. NaN if it cannot move the clock on."""
    end: Array
    """The time since the start at its end, as words."""
    lands: Array
    """Whether it ends on a landmark: a multiple of an interval, or the run's end."""

    def begun(self, clock: Clock) -> Clock:
        """The clock during this step."""
        assert clock.lengths is not None
        return clock._replace(lengths=jnp.concatenate([self.length[None], clock.lengths[:-1]]))

    def ended(self, clock: Clock) -> Clock:
        return self.begun(clock)._replace(step=clock.step + 1, elapsed=self.end)

    def ends_by(self, words: Array) -> Array:
        return (self.end - words).sum() <= 0


def coming_step(program: Program, clock: Clock, asked: Array) -> ComingStep:
    assert clock.elapsed is not None
    shorten = functools.partial(_shortened, program.landmarks, run_length(program.model._time))
    length, end, lands = in_double(shorten, clock.elapsed, asked)
    return ComingStep(asked, length, end, lands > 0)


def _shortened(intervals: Sequence[float], end: float, words: Array, asked: Array) -> list[Array]:
    now, dt, dtype = from_words(words), asked.astype(jnp.float64), asked.dtype
    just_after = now * (1 + SAME_TIME)
    landmark = jnp.where(just_after < end, end, jnp.inf)
    for interval in intervals:
        multiple = (jnp.floor(just_after / interval) + 1) * interval
        landmark = jnp.where(multiple * (1 + SAME_TIME) < landmark, multiple, landmark)

    # Steps that were meant to add up to a landmark may fall short of it by their own rounding.
    left = landmark - now
    lands = left - dt <= jnp.minimum(2 * float(jnp.finfo(dtype).eps) * landmark, _MOST_STRETCH * dt)
    length = jnp.where(lands, left, jnp.where(left < dt * (1 + _SLIVER), left / 2, dt))
    is_proper = jnp.isfinite(dt) & (now + dt > just_after)
    length = jnp.where(is_proper, length, jnp.nan)
    later = jnp.where(lands & is_proper, landmark, now + length)
    return [length.astype(dtype), to_words(later, dtype), lands.astype(dtype)]


def on_landmarks(program: Program, elapsed: ArrayLike) -> NDArray[np.float64]:
    """Times since the start, of which those that have landed get their landmark's exact value."""
    times = np.asarray(elapsed, np.float64)
    landmarks = [np.rint(times / each) * each for each in program.landmarks]
    for landmark in [*landmarks, np.full_like(times, run_length(program.model._time))]:
        times = np.where(abs(landmark - times) <= SAME_TIME * times, landmark, times)
    return times


def is_multiple(elapsed: float, interval: float) -> bool:
    return abs(round(elapsed / interval) * interval - elapsed) <= SAME_TIME * elapsed


def improper_step(asked: float, step: int, time: float) -> RunError:
    """The error for a value of `time.dt` that cannot be the step after number `step`."""
    cause, remedy = "not positive", "Look for a lost sign, and write abs(...) around a speed."
    if math.isnan(asked):
        cause = "not a number"
        remedy = (
            "Look for the root of a negative value, or 0/0. If the run is unstable, shorten it."
        )
    elif asked == math.inf:
        cause, remedy = "not finite", "Bound it, as in min(..., 0.1), for a state at rest."
    elif asked > 0:
        cause, remedy = (
            "too short to move the clock on",
            "The run is probably unstable: shorten it.",
        )
    return RunError(
        f"time.dt is {asked:.6g} for step {step + 1} (from t = {time:.12g}), which is {cause}\n"
        f"  {remedy}"
    )
