"""halo as a contender, through its public interface, and the hand-written JAX version."""

import os
from typing import Any

import jax
import numpy as np
from hand_written import HandWritten
from turns import serve
from workloads import WORKLOADS

import halo


class Halo:
    def __init__(self, workload: str, backend: str, transport: str, blocks: str) -> None:
        model = WORKLOADS[workload].load()
        self.simulation = halo.Simulation(
            model, transport=transport, backend=backend, blocks=int(blocks)
        )
        self.state = self.simulation.initial_state()
        self._advance = jax.jit(self.simulation.advance, donate_argnums=0)  # as `halo run` does
        self._record = jax.jit(self.simulation.record, static_argnums=1, donate_argnums=0)
        self._gradient = jax.jit(jax.grad(self._energy, (0, 1)), static_argnums=2)
        self._series: dict[str, jax.Array] = {}

    def advance(self, steps: int) -> None:
        """A model with receivers records them at every step."""
        if self.simulation.model.points:
            self.state, self._series = jax.block_until_ready(self._record(self.state, steps))
        else:
            self.state = jax.block_until_ready(self._advance(self.state, steps))

    def save(self, path: str) -> None:
        """The fields, and the series at the start of each step of the last call."""
        series = {name: np.asarray(each)[:-1] for name, each in self._series.items()}
        fields = self.simulation.gather(self.state)
        if os.environ.get("PMI_RANK", "0") == "0":
            np.savez(path, **fields, **series)

    def _energy(self, h: jax.Array, nu: float, steps: int) -> jax.Array:
        state = self.simulation.initial_state({"h": h}, {"nu": nu})
        return self.simulation.evaluate("mean(v**2)", self.simulation.advance(state, steps))

    def gradient(self, steps: int) -> None:
        """Of the jet's cross-stream energy, with respect to its first height and its viscosity."""
        h = self.simulation.gather(self.state)["h"]
        jax.block_until_ready(self._gradient(h, 200.0, steps))

    def steps_per_exchange(self) -> int:
        return self.simulation._engine.stepper.schedule.round.steps

    def exchange(self, steps: int) -> None:
        """Only the messages of this many steps, with their packing."""
        if not hasattr(self, "_exchange"):
            self._exchange = jax.jit(self._exchanges, donate_argnums=0)
        arrays = self._exchange(self.state.fields | self.state.history, steps)
        for own in (self.state.fields, self.state.history):
            own.update({name: arrays[name] for name in own})
        jax.block_until_ready(arrays)

    def _exchanges(self, arrays: Any, steps: jax.Array) -> Any:
        from halo.exchange.executor import execute

        blocks, pace = self.simulation._engine.blocks, self.steps_per_exchange()
        (exchange,) = self.simulation._engine.stepper.schedule.round.exchanges

        def on_block(arrays: Any, steps: jax.Array) -> Any:
            def once(_: Any, arrays: Any) -> Any:
                return execute(exchange.plan, blocks, arrays)

            return jax.lax.fori_loop(0, steps // pace, once, arrays), None

        return blocks.transport.map(on_block)(arrays, steps)[0]


def build(workload: str, backend: str, transport: str, blocks: str) -> Any:
    if transport == "shard_map":
        jax.config.update("jax_num_cpu_devices", int(blocks))
    if backend != "hand-written":
        return Halo(workload, backend, transport, blocks)
    start = Halo(workload, "native", "serial", "1")
    return HandWritten(start.simulation.model, start.simulation.gather(start.state))


if __name__ == "__main__":
    serve(build)
