"""Everything that a simulation needs to take its next step."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from ..interpreter.clock import Clock

Arrays = dict[str, Array]


class Parameters(NamedTuple):
    """Some parameters' values, in the model's dtype."""

    values: Arrays
    roundings: Arrays
    """For each float32 value, a pair: that value again, and what rounding has taken off it."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, init=False)
class State:
    """A pytree. Its arrays are padded blocks: `Simulation.gather` gives whole ones."""

    fields: Arrays
    history: Arrays
    masks: Arrays
    parameters: Arrays
    clock: Clock
    inputs: Arrays
    """The model's inputs, and the metrics that vary along several axes."""
    roundings: Arrays
    reports: Arrays
    """How the last solve for each field went."""
    layout: str = field(metadata={"static": True})
    """What the arrays are and how they are stored, so that no other simulation misreads them."""

    def __init__(self, step: Array | None = None, **attributes: Any) -> None:
        # Takes `step` too, so that `dataclasses.replace(state, step=...)` sets the clock.
        vars(self).update(attributes if step is None else attributes | {"clock": Clock(step)})

    @property
    def step(self) -> Array:
        """How many steps have been taken since the start."""
        return self.clock.step

    def __repr__(self) -> str:
        return f"State(step={self.step}, fields={list(self.fields)})"


def with_parameters(state: State, new: Parameters) -> State:
    return replace(
        state,
        parameters=state.parameters | new.values,
        roundings=state.roundings | new.roundings,
    )


def at_step(state: State, step: int) -> State:
    """The same arrays, with the clock set to this step. For restoring a checkpoint."""
    number = jax.device_put(np.asarray(step, state.step.dtype), state.step.sharding)
    return replace(state, clock=Clock(number))
