"""What the examples with open walls are measured against, in the tests and in the manual."""

import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

import halo

EXAMPLES = Path(__file__).parents[2] / "examples"


def simulate(name, overrides=None):
    return halo.Simulation(halo.load(EXAMPLES / f"{name}.yaml", overrides), transport="serial")


def taylors_tide(x, y, modes=100):
    """The exact tide in tidal_bay.yaml: the sea level is the real part of this times exp(iωt).

    The Kelvin wave that comes in, one that leaves, and Poincaré modes that fade away from the head
    add up to no flow through the head.
    """
    g, f, omega, length, width = 9.81, 1.2e-4, 2 * np.pi / 44712, 900e3, 300e3
    c = np.sqrt(g * 40)
    across = np.pi / width * np.arange(1, modes + 1)
    fading = np.sqrt(across**2 - (omega**2 - f**2) / c**2)

    def waves(x, y):
        """The sea level and the velocity along x of each, with the incoming one first."""
        x, y = (each[..., None] for each in np.broadcast_arrays(x, y))
        incoming = np.exp(1j * omega / c * (x - length) + f / c * (y - width))
        outgoing = np.exp(-1j * omega / c * x - f / c * y)
        cos, sin = (np.exp(-fading * x) * wave(across * y) for wave in (np.cos, np.sin))
        level = 1j * omega * across * cos - f * fading * sin
        slope = -across * (1j * omega * across * sin + f * fading * cos)
        u = g * (f * slope - 1j * omega * fading * level) / (omega**2 - f**2)
        return (
            np.concatenate([incoming, outgoing, level], -1),
            np.concatenate([-g / c * incoming, g / c * outgoing, u], -1),
        )

    u = waves(0.0, np.linspace(0, width, modes + 1))[1]
    return waves(x, y)[0] @ [1, *np.linalg.solve(u[:, 1:], -u[:, 0])]


def tide_in_the_bay(rows):
    """halo's last tide on this many rows of cells, in the same form, and the exact one."""
    steps = 8 * rows  # in a period
    sizes = {"grid.y.cells": rows, "grid.x.cells": 3 * rows, "time.dt": 44712 / steps}
    simulation = simulate("tidal_bay", sizes)
    state, found = simulation.advance(simulation.initial_state(), 19 * steps), 0
    for quarter in range(4):  # a Fourier sum over the period
        found += simulation.gather(state)["eta"] * (-1j) ** quarter / 2
        state = simulation.advance(state, steps // 4)
    centres = (np.arange(3 * rows) + 0.5) * 300e3 / rows
    return found, taylors_tide(centres, centres[:rows, None])


def rms(values):
    return np.sqrt(np.mean(abs(values) ** 2))


CLOSED_MAP = {"fields.eta.boundary": {}, "fields.u.boundary": {}, "fields.v.boundary": {}}


def tsunami_gauges(overrides=None):
    simulation = simulate("tsunami", overrides)
    return np.asarray(simulation.record(simulation.initial_state(), 1080)[1]["sea_level"])


def tsunami_gauges_without_echoes():
    """On a closed map whose edges are drawn out so far that no echo is back in three hours."""
    cell, extra = 2430, 270
    elevation = xr.load_dataset(EXAMPLES / "tsunami_bathymetry.nc").elevation.values
    elevation = np.pad(elevation, [(extra, extra), (extra, 0)], mode="edge")
    grid = {
        axis: {"cells": cells, "extent": [-extra * cell, (cells - extra) * cell]}
        for axis, cells in zip("yx", elevation.shape, strict=True)
    }
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "wide.npy"), elevation)
        return tsunami_gauges(CLOSED_MAP | {"grid": grid, "inputs.elevation": {"file": str(file)}})


# Each field is damped by the sum of the PML's two rates.
SPONGE = {
    "define.sigma": "sigma_x + sigma_y",
    "tendencies.p_x": "-c**2 * diff(u, x) - sigma * p_x",
    "tendencies.p_y": "-c**2 * diff(v, y) - sigma * p_y",
    "tendencies.u": "-diff(p, x) - sigma * u",
    "tendencies.v": "-diff(p, y) - sigma * v",
}
# No echo is back from these walls within the run.
OPEN_AIR = {"parameters.echo": 1} | {
    f"grid.{axis}": {"cells": 240, "extent": [-120, 120]} for axis in "xy"
}


def pressures(overrides=None):
    """The pressure of pml.yaml inside its layer, at every other step."""
    simulation = simulate("pml", overrides)
    middle = simulation.model.grid["x"].cells // 2
    inner, state, frames = slice(middle - 40, middle + 40), simulation.initial_state(), []
    for _ in range(200):
        state = simulation.advance(state, 2)
        fields = simulation.gather(state)
        frames.append((fields["p_x"] + fields["p_y"])[inner, inner])
    return np.array(frames)


def echoes(frames, in_open_air):
    """The largest error at each time, over the pulse's height as it reaches the layer."""
    return abs(frames - in_open_air).max(axis=(1, 2)) / in_open_air[:, 0].max()
