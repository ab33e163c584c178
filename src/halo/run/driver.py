"""The loop of a whole run: step, record, report."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from ..declare.grid import coordinates_at
from ..errors import RunError
from ..exchange.blocks import Blocks
from ..io.collective import together
from ..io.output import OutputStore
from ..model.model import Model
from ..model.settings import step_count
from .progress import Progress
from .state import State
from .stepper import Stepper

# Enough work per call to hide its overhead, and little enough for the bar to move.
_CELL_STEPS_PER_CALL = 50_000_000


def record_steps(model: Model) -> list[int]:
    """Step 0, every multiple of `every`, and the last step, once each."""
    last = step_count(model.time)
    return [*range(0, last, model.output.every or last + 1), last]


def run_to_store(
    model: Model,
    blocks: Blocks,
    stepper: Stepper,
    initial_state: Callable[[], State],
    *,
    path: Path,
    overwrite: bool,
    setup: str | None,
) -> None:
    """`setup` describes the run in the closing line. With None, nothing is printed."""
    records = record_steps(model)
    store = OutputStore(path, model, blocks, records, overwrite)
    state = initial_state()
    advance = jax.jit(stepper.advance, donate_argnums=0)
    diagnose = jax.jit(stepper.diagnose, donate_argnums=0)
    for _ in range(2):  # compile now, so that the rate is that of stepping
        state = jax.block_until_ready(advance(state, 0))
    # The same on every rank, as the calls must be.
    per_call = max(1, _CELL_STEPS_PER_CALL // math.prod(blocks.storage.shape))
    step = 0
    with Progress(model, visible=setup is not None and blocks.transport.process == 0) as progress:
        for record, target in enumerate(records):
            while step < target:
                steps = min(per_call, target - step)
                with progress.stepping(steps):
                    state = jax.block_until_ready(advance(state, steps))
                step += steps
            state, definitions = diagnose(state)
            store.write(record, state.fields | definitions)
            together(
                blocks.transport, partial(_check_finite, model, blocks, state.fields, step), ""
            )
    progress.close(f"({setup}). Wrote {len(records)} record{'s' * (len(records) > 1)} to {path}")


def _check_finite(model: Model, blocks: Blocks, fields: Mapping[str, Array], step: int) -> None:
    for name, placement in model._program.fields.items():
        for _, region, values in blocks.shares(fields[name], placement.location):
            finite = np.isfinite(values)
            if finite.all():
                continue
            index = np.unravel_index(np.argmin(finite), finite.shape)
            along = zip(model.grid.items(), placement.location, region, index, strict=True)
            place = ", ".join(
                f"{axis} = {coordinates_at(line, on_faces, span.start + i):g}"
                for (axis, line), on_faces, span, i in along
            )
            raise RunError(
                f"{name} is {values[index]} by step {step}, at {place}\n  "
                + ("Try a smaller time.dt." if step else "Check its initial value.")
            )


def run_model(
    simulation: Any,
    output: Any = None,
    *,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> Path:
    model = simulation.model
    path = Path(output or model.output.path or f"{model.name}.zarr").expanduser()
    run_to_store(
        model,
        simulation._blocks,
        simulation._stepper,
        simulation.initial_state,
        path=path,
        overwrite=overwrite,
        setup=simulation.backend if progress else None,
    )
    return path
