"""halo as a contender in an inversion: the traces of a shot, and the gradient of their misfit."""

import jax
import jax.numpy as jnp
import numpy as np
from turns import serve
from workloads import WORKLOADS, coordinates

import halo


class Shot:
    def __init__(self, workload: str) -> None:
        self.model = WORKLOADS[workload].load()
        self.simulation = halo.Simulation(self.model, transport="serial", backend="native")
        self.velocity = self.simulation.evaluate("c", self.simulation.initial_state())
        self._forward = jax.jit(self._traces, static_argnums=1)
        self._gradient = jax.jit(jax.grad(self._misfit), static_argnums=2)
        self.observed = self._forward(1.02 * self.velocity, self.model.time.steps)

    def _traces(self, velocity: jax.Array, steps: int) -> jax.Array:
        state = self.simulation.initial_state({"c": velocity})
        return self.simulation.record(state, steps)[1]["traces"][:-1]

    def _misfit(self, velocity: jax.Array, observed: jax.Array, steps: int) -> jax.Array:
        return jnp.sum((self._traces(velocity, steps) - observed) ** 2)

    def forward(self, steps: int) -> None:
        self.traces = jax.block_until_ready(self._forward(self.velocity, steps))

    def gradient(self, steps: int) -> None:
        self.slope = jax.block_until_ready(self._gradient(self.velocity, self.observed, steps))

    def describe(self, path: str) -> None:
        """Saves what a peer needs to set up the same shot."""
        spacing, parameters = self.model.grid["x"].spacing, self.model.parameters
        np.savez(
            path,
            **parameters,
            **coordinates(self.model),
            velocity=self.velocity,
            observed=self.observed,
            spacing=spacing,
            layer=round(parameters["thickness"] / spacing),
            dt=self.model.time.dt,
        )

    def save(self, path: str) -> None:
        np.savez(path, traces=self.traces, gradient=self.slope)


if __name__ == "__main__":
    serve(Shot)
