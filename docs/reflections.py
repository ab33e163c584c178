"""Measures how much each recipe of open-walls.md reflects, and prints the page's tables.

python docs/reflections.py
"""

import re
import tempfile
from pathlib import Path

import jax
import numpy as np
import yaml

import halo

PAGE = Path(__file__).with_name("open-walls.md").read_text(encoding="utf-8")
BLOCKS = {
    title: yaml.safe_load(text)
    for title, text in re.findall(r"```yaml\n# (.*?)\n(.*?)```", PAGE, re.DOTALL)
}
ANGLES = (0, 30, 60)
FLUXES = ("u * upwind(dye, u, x, order=3)", "u * avg(dye, x)")

WAVENUMBER = 2 * np.pi / 20
# What a difference over one cell makes of that wavenumber. The wave has this size at every angle.
SLOPE = 2 * np.sin(WAVENUMBER / 2)
LENGTH = 2400
LONG_AXIS = {"cells": LENGTH, "extent": [-LENGTH, 0]}


def recipes():
    """Each row of the page's first table: the keys that replace the channel's, and overrides."""
    rows = {"a closed wall": ({}, {})}
    rows |= {title: (keys, {}) for title, keys in BLOCKS.items() if not title.endswith(".yaml")}
    lagging = {"fields.h.boundary.east.dirichlet": "sqrt(H/g) * u"}
    return rows | {"Flather, not centred in time": (BLOCKS["Flather under updates"], lagging)}


def simulate(keys, overrides):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "recipe.yaml")
        file.write_text(yaml.safe_dump(keys, sort_keys=False))
        model = halo.load(file, {"dtype": "float64"} | overrides)
    return halo.Simulation(model, transport="serial")


def packet(x, wavenumber):
    return np.exp(-(((x + LENGTH / 4) / 80) ** 2)) * np.cos(wavenumber * x)


def reflections(recipe):
    """The share of a wave that the east wall sends back, at each of the angles."""
    keys, overrides = recipes()[recipe]
    # On six cells of this width, the Fourier modes 0, 1 and 2 of y travel at the three angles.
    across = {"cells": 6, "extent": [0, float(12 / SLOPE)], "periodic": True}
    grid = {"grid": {"y": across, "x": LONG_AXIS}}
    simulation = simulate(BLOCKS["channel.yaml"] | keys | grid, overrides)
    x = np.asarray(simulation.evaluate("x + 0 * h", simulation.initial_state()))[0]
    is_east = x > -LENGTH / 2

    def after(steps, h):
        state = simulation.advance(simulation.initial_state({"h": h}), steps)
        return simulation.gather(state)["h"]

    shares = []
    for mode, cosine in enumerate(np.cos(np.radians(ANGLES))):
        wavenumber = 2 * np.arcsin(SLOPE * cosine / 2)
        start = np.outer(np.cos(2 * np.pi * mode * np.arange(6) / 6), packet(x, wavenumber))
        steps = round(LENGTH / 2 / cosine / simulation.model.time.dt)  # to the wall and back
        h = after(steps, start) - after(steps, 0 * start)  # less what incoming data bring
        waves = h[0] * np.exp(1j * wavenumber * x)
        shares.append(abs(waves[is_east].sum() / waves[~is_east].sum()))
    return shares


def left_behind(flux):
    """The largest value that remains once a packet of dye has flowed out, over its height."""
    keys = BLOCKS["outflow.yaml"] | {"grid": {"x": LONG_AXIS}}
    simulation = simulate(keys, {"tendencies.dye": f"-div(x={flux})"})
    state = simulation.initial_state({"dye": packet(np.arange(-LENGTH, 0) + 0.5, WAVENUMBER)})
    steps = round(LENGTH / 2 / simulation.model.time.dt)
    return abs(simulation.gather(simulation.advance(state, steps))["dye"]).max()


def percent(share):
    """To two digits, or to 0.001% if that is coarser."""
    return f"{round(float(f'{100 * share:.2g}'), 3):g}%"


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for recipe in recipes():
        print("", recipe, *map(percent, reflections(recipe)), "", sep=" | ")
    for flux in FLUXES:
        print("", flux, percent(left_behind(flux)), "", sep=" | ")
