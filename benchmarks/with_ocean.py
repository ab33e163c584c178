"""halo's ocean example as a contender."""

from pathlib import Path

import jax
import numpy as np
from turns import serve

import halo

EXAMPLE = Path(__file__).parents[1] / "examples/ocean.yaml"
AS_IN_VEROS = {"parameters.alpha": 1.67e-4, "parameters.beta": 7.8e-4}


class Ocean:
    def __init__(self, shape: str, dtype: str) -> None:
        jax.config.update("jax_enable_x64", dtype == "float64")
        declared, cells = halo.load(EXAMPLE), dict(zip("zyx", shape.split("x"), strict=True))
        finer = int(cells["x"]) / declared.grid["x"].cells
        overrides = {f"grid.{axis}.cells": int(count) for axis, count in cells.items()}
        overrides |= {"dtype": dtype, "time.dt": declared.time.dt / finer, "time.steps": 1}
        overrides["parameters.viscosity"] = declared.parameters["viscosity"] / finer**2
        model = halo.load(EXAMPLE, overrides | AS_IN_VEROS)
        self.simulation = halo.Simulation(model, transport="serial", backend="native")
        self.state = self.simulation.initial_state()
        self._advance = jax.jit(self.simulation.advance, donate_argnums=0)  # as `halo run` does

    def describe(self, path: str) -> None:
        """Saves what a peer needs to set up the same ocean."""
        model = self.simulation.model

        def values(expression: str) -> np.ndarray:
            return np.asarray(self.simulation.evaluate(expression, self.state))

        def faces(axis: str) -> np.ndarray:
            line = model.grid[axis]
            if axis != "z":
                return np.linspace(*line.extent, line.cells + 1)
            return line.extent[0] + np.cumsum([0, *values("dz")[:, 0, 0]])

        np.savez(
            path,
            **{axis: faces(axis) for axis in model.grid},
            **{name: values(name) for name in ("sea", "T", "S")},
            **{name: values(name)[-1] for name in ("air", "wind_stress")},
            **model.parameters,
            dt=model.time.dt,
        )

    def advance(self, steps: int) -> None:
        self.state = jax.block_until_ready(self._advance(self.state, steps))

    def save(self, path: str) -> None:
        np.savez(path, **self.simulation.gather(self.state))


if __name__ == "__main__":
    serve(Ocean)
