"""Small models on curved grids and with coasts, and a way to evaluate expressions on them."""

import numpy as np

import halo

FREE = "free_slip"


def simulation(grid, fields, *, run=None, dt=1.0, **sections):
    """A float64 model of one step, on `xla` and one block unless `run` says otherwise."""
    sections = {"dtype": "float64", "time": {"dt": dt, "steps": 1}} | sections
    model = halo.Model(grid=grid, fields=fields, **sections)
    return halo.Simulation(model, **({"transport": "serial", "backend": "xla"} | (run or {})))


def evaluator(*arguments, **sections):
    """A function from an expression to its value on the initial state."""
    sim = simulation(*arguments, **sections)
    state = sim.initial_state()
    return lambda text: np.asarray(sim.evaluate(text, state))


def after(sim, steps):
    return sim.gather(sim.advance(sim.initial_state(), steps))


def c_grid(walls, **initial):
    """h, u, v and q, free-slip on these axes."""
    boundary = dict.fromkeys(walls, FREE)
    return {at: {"at": at, "initial": initial.get(at, 0), "boundary": boundary} for at in "huvq"}
