"""Everything that a simulation needs to take its next step."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..interpreter.clock import Clock
from ..jax_support.tracing import is_traced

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
    """How the last solve for each field went, and whether a step had no proper length."""
    points: Arrays
    """The positions of the points that move or were given, and what a scheme keeps of them."""
    weights: dict[str, Any]
    """For each external function, its first argument."""
    windows: Arrays
    """For each input of which only some records are held, the index of the first."""
    timing: tuple[float, float | None] = field(metadata={"static": True})
    """The time at step 0, and the length of a step if that is fixed."""
    layout: str = field(metadata={"static": True})
    """What the arrays are and how they are stored, so that no other simulation misreads them."""

    def __init__(self, step: Array | None = None, **attributes: Any) -> None:
        # Takes `step` too, so that `dataclasses.replace(state, step=...)` sets the clock.
        if step is not None:
            attributes["clock"] = attributes["clock"]._replace(step=step)
        vars(self).update(attributes)

    @property
    def step(self) -> Array:
        """How many steps have been taken since the start."""
        return self.clock.step

    @property
    def time(self) -> Any:
        """The model's time: in float64, or in JAX's own precision if the state is traced."""
        (start, dt), step, words = self.timing, self.clock.step, self.clock.elapsed
        if not is_traced(self.clock):
            return start + (np.asarray(step) * dt if dt else np.asarray(words, float).sum(axis=-1))
        return start + (step * dt if dt else jnp.sum(jnp.asarray(words), axis=-1))

    def __repr__(self) -> str:
        return f"State(step={self.step}, fields={list(self.fields)})"


def with_parameters(state: State, new: Parameters) -> State:
    return replace(
        state,
        parameters=state.parameters | new.values,
        roundings=state.roundings | new.roundings,
    )


def elapsed(state: State) -> float:
    """The time since the start, of a state that is not traced."""
    return float(replace(state, timing=(0.0, state.timing[1])).time)
