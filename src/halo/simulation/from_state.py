"""Sets a whole run up to start from a user's state."""

from __future__ import annotations

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from ..declare.time import SAME_TIME, run_length, step_count
from ..driver.setup import Setup
from ..errors import InputError
from ..jax_support.tracing import is_traced
from ..jax_support.words import sum_of_words
from ..model import Model, program_of, with_program
from ..stepping.state import State, elapsed


def starting_from(state: State, setup: Setup) -> Setup:
    """The run works on a copy. Its model has the state's parameters and points, for the output."""
    if is_traced(state):
        raise InputError("run cannot be under jit, grad or vmap", "Use advance or record there.")
    state = replace(state, timing=setup.stepper.timing)
    if state.step.ndim:
        raise InputError("this is an ensemble of states", "Run each by itself, or use advance.")
    time, last = setup.model._time, step_count(setup.model._time)
    latest = run_length(time) * (1 + SAME_TIME)
    if elapsed(state) > latest or (last is not None and state.step > last):
        raise InputError(
            f"the state is at step {state.step} (t = {state.time:.12g}), after the model's end",
            "Raise time.steps or time.end, which count from step 0.",
        )
    model = _as_in_state(setup.model, state)
    return replace(
        setup,
        model=model,
        initial_state=lambda: jax.tree.map(jnp.copy, state),
        given_step=int(state.step),
    )


def _as_in_state(model: Model, state: State) -> Model:
    program, parameters = program_of(model), dict(model.parameters)
    for name, value in state.parameters.items():
        if np.asarray(value) != np.asarray(parameters[name], model.dtype):
            parameters[name] = float(str(np.asarray(value)))  # the shortest number that gives it
    points = dict(program.points)
    for name, each in program.movable.items():
        positions = {axis: state.points[each.position(axis).name] for axis in sorted(each.axes)}
        points[name] = {program.grid.names[a]: sum_of_words(at) for a, at in positions.items()}
    changed = [("parameters", n) for n in parameters if parameters[n] != model.parameters[n]]
    source = replace(model._source, overridden=(*model._source.overridden, *changed))
    return with_program(
        model, replace(program, points=points), parameters=parameters, _source=source
    )
