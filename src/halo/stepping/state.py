"""Everything that a simulation needs to take its next step."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from ..interpreter.clock import Clock


class Parameters(NamedTuple):
    """Some parameters' values, in the model's dtype."""

    values: dict[str, Array]
    remainders: dict[str, Array]
    """What rounding to float32 has taken off each. Work in float64 adds it back."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """A pytree. Its arrays are padded blocks: `Simulation.gather` gives whole ones."""

    fields: dict[str, Array]
    history: dict[str, Array]
    parameters: dict[str, Array]
    clock: Clock
    inputs: dict[str, Array] = field(default_factory=dict)
    remainders: dict[str, Array] = field(default_factory=dict)
    layout: str = field(default="", metadata={"static": True})
    """What the arrays are and how they are stored, so that no other simulation misreads them."""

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
        remainders=state.remainders | new.remainders,
    )


def at_step(state: State, step: int) -> State:
    """The same arrays, with the clock set to this step. For restoring a checkpoint."""
    number = jax.device_put(np.asarray(step, state.step.dtype), state.step.sharding)
    return replace(state, clock=replace(state.clock, step=number))
