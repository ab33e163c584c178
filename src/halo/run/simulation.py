"""A model on a transport and a back end."""

from __future__ import annotations

import contextlib
import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from ..backends.choice import choose_backend
from ..errors import InputError, suggest
from ..exchange.blocks import Blocks
from ..exchange.decomposition import BlockRequest
from ..exchange.transport import load_transport
from ..model.model import Model
from ..model.placing import split_model, transport_for
from .driver import run_to_store
from .state import State
from .stepper import Stepper

if TYPE_CHECKING:
    import xarray


class Simulation:
    """`transport`, `blocks` and `backend` replace those of the model's `run` section."""

    def __init__(
        self,
        model: Model,
        *,
        transport: str | None = None,
        blocks: BlockRequest | None = None,
        backend: str | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"{model!r} is not a model", "Pass halo.load(path) or a halo.Model.")
        if model.dtype == "float64" and not jax.config.jax_enable_x64:
            raise InputError(
                "the model is float64, and JAX would silently compute it in float32",
                'Call jax.config.update("jax_enable_x64", True) first, or set JAX_ENABLE_X64=1.',
            )
        self.model = model
        self.transport = transport_for(model, transport)
        kind = load_transport(self.transport)
        decomposition = split_model(model, blocks, kind.offered_blocks)
        self.blocks = decomposition.blocks
        self._blocks = Blocks(model._program.storage(decomposition), kind(self.blocks))
        chosen = choose_backend(backend or model.run.backend, self._blocks.transport.process > 0)
        self.backend = chosen.name
        self._stepper = Stepper(model, self._blocks, chosen)
        self._start = jax.jit(self._stepper.start)
        self._advance = jax.jit(self._stepper.advance)
        self._reparameterise = jax.jit(self._stepper.reparameterise)

    def __repr__(self) -> str:
        return (
            f"Simulation({self.model.name!r}, transport={self.transport!r}, "
            f"blocks={self.blocks}, backend={self.backend!r})"
        )

    def run(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        overwrite: bool = False,
        progress: bool = True,
    ) -> xarray.Dataset:
        """Run the whole model, as `halo run` does, and open what it wrote."""
        import xarray  # slow to import, and the command has no use for it

        return xarray.open_dataset(self._run(output, overwrite, progress), engine="zarr")

    def _run(self, output: str | os.PathLike[str] | None, overwrite: bool, progress: bool) -> Path:
        path = Path(output or self.model.output.path or f"{self.model.name}.zarr").expanduser()
        split = " x ".join(map(str, self.blocks.values()))
        run_to_store(
            self.model,
            self._blocks,
            self._stepper,
            self.initial_state,
            path=path,
            overwrite=overwrite,
            setup=f"{self.backend}, {self.transport}, blocks {split}" if progress else None,
        )
        return path

    def initial_state(
        self,
        fields: Mapping[str, ArrayLike] | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
    ) -> State:
        """The state at the start. `fields` holds whole arrays that replace initial expressions."""
        placements, given = self.model._program.fields, {}
        for name, whole in (fields or {}).items():
            if name not in placements:
                raise InputError(f"there is no field '{name}'", suggest(name, placements))
            array = whole if isinstance(whole, Array) else np.asarray(whole)
            if array.ndim > len(self.model.grid):
                raise InputError(
                    f"the array for {name} has shape {array.shape}, with more dimensions than the grid",
                    "Pass one array, and use jax.vmap for an ensemble.",
                )
            array = array.astype(self.model.dtype)
            given[name] = self._blocks.scatter(name, array, placements[name].location)
        values = self._checked({**self.model.parameters, **(parameters or {})})
        return self._start(given, values)

    def advance(
        self, state: State, steps: int, parameters: Mapping[str, ArrayLike] | None = None
    ) -> State:
        """The state `steps` steps later. It keeps any new `parameters`."""
        if not isinstance(steps, Array) and not (
            isinstance(steps, numbers.Integral) and steps >= 0
        ):
            raise InputError(f"cannot advance {steps!r} steps", "Give a whole number, 0 or more.")
        if parameters:
            state = self._reparameterise(state, self._checked(parameters))
        state = self._advance(state, steps)
        if not isinstance(state.step, jax.core.Tracer):
            # A queue of un-awaited calls that hold a ppermute can deadlock.
            jax.block_until_ready(state)
        return state

    def gather(self, state: State) -> dict[str, NDArray[Any]]:
        """Each field as a whole NumPy array, on every process."""
        return {
            name: self._blocks.gather(state.fields[name], placement.location)
            for name, placement in self.model._program.fields.items()
        }

    def _checked(self, parameters: Mapping[str, ArrayLike]) -> dict[str, Array]:
        values = {}
        for name, value in parameters.items():
            if name not in self.model.parameters:
                remedy = suggest(name, self.model.parameters)
                raise InputError(f"there is no parameter '{name}'", remedy)
            with contextlib.suppress(TypeError, ValueError):
                values[name] = jnp.asarray(value, self.model.dtype)
            if name not in values or values[name].ndim:
                raise InputError(
                    f"the parameter {name} is not one number",
                    "Give one, and use jax.vmap for an ensemble.",
                )
        return values
